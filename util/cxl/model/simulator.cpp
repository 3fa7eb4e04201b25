#include "util/cxl/model/simulator.hpp"

namespace softhfi::cxl {

struct Simulator::Attachment final : IoReceiver {
    Attachment(Simulator &owner, unsigned index, const LinkSettings &link)
        : cache(owner.shape_.cache), port(owner.home_, index),
          host(Direction::h2d, link, owner.home_.outbox(index), rings[0], rings[1]),
          device(Direction::d2h, link, cache.outbox(), rings[1], rings[0]) {
        cache.outbox().share(snoop_notes);
        owner.home_.outbox(index).share(snoop_notes);
    }
    virtual ~Attachment() = default;

    void receive(const IoPacket & /*packet*/) override {}

    std::array<FlitRing, 2> rings{};
    SnoopNotes snoop_notes{};
    Cache cache;
    HomePort port;
    Link host;
    Link device;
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

void Simulator::settle() {
    constexpr uint32_t all = FlitRing::capacity;
    for (uint32_t moved = 1; moved != 0;) {
        moved = 0;
        for (const auto &end : devices_) {
            moved += end->device.transmit(all);
            moved += end->host.receive(all, end->port, *end);
            moved += end->host.transmit(all);
            moved += end->device.receive(all, end->cache, *end);
        }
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
