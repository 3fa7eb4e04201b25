#include "util/cxl/model/simulator.hpp"

namespace softhfi::cxl {

struct Simulator::Attachment final : Receiver, IoReceiver {
    Attachment(Simulator &owner, unsigned index, const LinkSettings &link)
        : simulator(owner), cache(owner.shape_.cache), port(owner.home_, index),
          host(Direction::h2d, link, owner.home_.outbox(index), rings[0], rings[1]),
          device(Direction::d2h, link, cache.outbox(), rings[1], rings[0]) {}
    virtual ~Attachment() = default;

    // The host's end in modelled time, where requests take a while.
    void receive(Message message) override {
        if (message.channel() == Channel::request)
            requests.emplace_back(simulator.now_ns_ + simulator.shape_.latencies.memory_ns,
                                  message);
        else
            port.receive(message);
    }
    void receive(Message message, Data data) override { port.receive(message, data); }
    void receive(const IoPacket & /*packet*/) override {}

    // Counts off the flits that have arrived by now.
    uint32_t arrived(std::deque<double> &arrivals) const noexcept {
        uint32_t count = 0;
        for (; !arrivals.empty() && arrivals.front() <= simulator.now_ns_; arrivals.pop_front())
            ++count;
        return count;
    }

    std::array<FlitRing, 2> rings{};
    Simulator &simulator;
    Cache cache;
    HomePort port;
    Link host;
    Link device;
    std::deque<double> to_device;
    std::deque<double> to_host;
    std::deque<std::pair<double, Message>> requests;
};

Simulator::Simulator(const SimulatorShape &shape)
    : shape_(shape), memory_(shape.lines * line_bytes),
      home_(memory_.data(), shape.lines, holds_, shape.devices, shape.rules), rng_(shape.seed) {
    LinkSettings link = shape.link;
    link.validate();
    for (unsigned index = 0; index < shape.devices; ++index) {
        link.seed = rng_.next();
        devices_.push_back(std::make_unique<Attachment>(*this, index, link));
    }
}

Simulator::~Simulator() = default;

Cache &Simulator::cache(unsigned device) noexcept {
    return devices_[device]->cache;
}

Link &Simulator::host_link(unsigned device) noexcept {
    return devices_[device]->host;
}

bool Simulator::host_access(Piece piece, bool store, void *bytes) {
    const Lines line{piece.line, piece.line + 1};
    const Access access = store ? Access::write : Access::read;
    if (hold_ == nullptr)
        hold_ = &holds_.acquire(line, access);
    holds_.progress(home_);
    if (!hold_->granted)
        return false;
    std::byte *at = memory() + piece.line * line_bytes + piece.offset;
    std::memcpy(store ? at : bytes, store ? bytes : at, piece.size);
    std::exchange(hold_, nullptr)->seen = true;
    holds_.release(home_, line, access);
    return true;
}

void Simulator::tick() {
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

void Simulator::shuffle() {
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

CounterSet Simulator::count() const {
    CounterSet totals;
    for (const auto &end : devices_) {
        totals.add(end->host, shape_.link);
        totals.add("crc_errors", end->device.crc_errors());
        totals.add("replays", end->device.replays());
        totals.add("credit_stalls", end->device.packing().credit_stalls);
        totals.add("device_evictions", end->cache.counts().evictions);
    }
    totals.add_efficiency();
    totals.add(home_);
    return totals;
}

} // namespace softhfi::cxl
