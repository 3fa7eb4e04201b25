#include "util/cxl/model/rig.hpp"

namespace softhfi::cxl {

struct Rig::Attachment final : Receiver, IoReceiver {
    Attachment(Rig &owner, unsigned index, const LinkSettings &link)
        : rig(owner), cache(owner.shape_.cache), port(owner.home_, index),
          host(Direction::h2d, link, owner.home_.outbox(index), lanes[0], lanes[1]),
          device(Direction::d2h, link, cache.outbox(), lanes[1], lanes[0]) {}
    virtual ~Attachment() = default;

    // The host's end in modelled time, where requests take a while.
    void receive(Message message) override {
        if (message.channel() == Channel::request)
            requests.emplace_back(rig.now_ns_ + rig.shape_.latencies.memory_ns, message);
        else
            port.receive(message);
    }
    void receive(Message message, Data data) override { port.receive(message, data); }
    void receive(const IoPacket & /*packet*/) override {}

    // Counts off the flits that have arrived by now.
    uint32_t arrived(std::deque<double> &arrivals) const noexcept {
        uint32_t count = 0;
        for (; !arrivals.empty() && arrivals.front() <= rig.now_ns_; arrivals.pop_front())
            ++count;
        return count;
    }

    std::array<Lane, 2> lanes{};
    Rig &rig;
    Cache cache;
    HomePort port;
    Link host;
    Link device;
    std::deque<double> to_device;
    std::deque<double> to_host;
    std::deque<std::pair<double, Message>> requests;
};

Rig::Rig(const RigShape &shape)
    : shape_(shape), memory_(shape.lines * line_bytes),
      home_(memory_.data(), shape.lines, claims_, shape.devices, shape.rules), rng_(shape.seed) {
    LinkSettings link = shape.link;
    link.validate();
    for (unsigned index = 0; index < shape.devices; ++index) {
        link.seed = rng_.next();
        devices_.push_back(std::make_unique<Attachment>(*this, index, link));
    }
}

Rig::~Rig() = default;

Cache &Rig::cache(unsigned device) noexcept {
    return devices_[device]->cache;
}

Link &Rig::host_link(unsigned device) noexcept {
    return devices_[device]->host;
}

bool Rig::host_access(Piece piece, bool store, void *bytes) {
    const Lines line{piece.line, piece.line + 1};
    const Access access = store ? Access::write : Access::read;
    if (claim_ == nullptr)
        claim_ = &claims_.acquire(line, access);
    claims_.progress(home_);
    if (!claim_->granted)
        return false;
    std::byte *at = memory() + piece.line * line_bytes + piece.offset;
    std::memcpy(store ? at : bytes, store ? bytes : at, piece.size);
    std::exchange(claim_, nullptr)->seen = true;
    claims_.release(home_, line, access);
    return true;
}

void Rig::tick() {
    const double flit_ns = shape_.link.flit_ns();
    const double arrival_ns =
        now_ns_ + flit_ns + shape_.latencies.port_ns + shape_.latencies.wire_ns / 2;
    for (const auto &end : devices_) {
        if (end->host.transmit(1) != 0)
            end->to_device.push_back(arrival_ns);
        if (end->device.transmit(1) != 0)
            end->to_host.push_back(arrival_ns);
    }
    now_ns_ += flit_ns;
    for (const auto &end : devices_) {
        end->device.receive(end->arrived(end->to_device), end->cache, *end);
        end->host.receive(end->arrived(end->to_host), *end, *end);
        for (; !end->requests.empty() && end->requests.front().first <= now_ns_;
             end->requests.pop_front())
            end->port.receive(end->requests.front().second);
    }
}

void Rig::shuffle() {
    Attachment &end = *devices_[rng_.below(devices_.size())];
    const auto flits = static_cast<uint32_t>(1 + rng_.below(4));
    switch (rng_.below(4)) {
    case 0:
        end.host.transmit(flits);
        break;
    case 1:
        end.device.transmit(flits);
        break;
    case 2:
        end.host.receive(flits, end.port, end);
        break;
    default:
        end.device.receive(flits, end.cache, end);
    }
}

Tally Rig::count() const {
    Tally tally;
    for (const auto &end : devices_) {
        tally.add(end->host, shape_.link);
        tally.add("crc_errors", end->device.crc_errors());
        tally.add("replays", end->device.replays());
        tally.add("credit_stalls", end->device.packing().credit_stalls);
        tally.add("device_evictions", end->cache.counts().evictions);
    }
    tally.add_efficiency();
    tally.add(home_);
    return tally;
}

} // namespace softhfi::cxl
