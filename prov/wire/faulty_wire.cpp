#include "prov/wire/faulty_wire.hpp"

namespace softhfi::wire {
namespace {
constexpr uint64_t longest_delay_turns = 8;
}

FaultyWire::FaultyWire(std::unique_ptr<PacketWire> inner, const FaultRates &rates, uint64_t salt,
                       Counters &counters)
    : inner_(std::move(inner)), rates_(rates), random_(Rng(rates.seed).next() + salt),
      counters_(counters) {}

bool FaultyWire::happens(double chance) noexcept {
    if (chance == 0 || !random_.chance(chance))
        return false;
    ++counters_.faults_injected;
    return true;
}

size_t FaultyWire::send(const Path &path, Frames frames) noexcept try {
    survivors_.clear();
    damaged_.clear();
    for (packet::Frame frame : frames) {
        if (happens(rates_.drop))
            continue;
        if (happens(rates_.duplicate))
            survivors_.push_back(frame);
        if (happens(rates_.corrupt)) {
            std::vector<std::byte> &copy = damaged_.emplace_back();
            frame.append_to(copy);
            const uint64_t bit = random_.next() % (copy.size() * 8);
            copy[bit / 8] ^= std::byte{1} << bit % 8;
            frame = {{copy}};
        }
        if (happens(rates_.reorder))
            frame.append_to(
                delayed_.emplace_back(Delayed{path, {}, random_.next() % longest_delay_turns})
                    .bytes);
        else
            survivors_.push_back(frame);
    }
    inner_->send(path, survivors_); // what it refuses is one more loss
    release_delayed();
    return frames.size();
} catch (const std::bad_alloc &) {
    return frames.size(); // one more loss
}

bool FaultyWire::receive(Listener &listener) noexcept {
    release_delayed();
    return inner_->receive(listener);
}

void FaultyWire::release_delayed() noexcept {
    for (auto late = delayed_.begin(); late != delayed_.end();) {
        if (late->turns-- > 0) {
            ++late;
            continue;
        }
        const packet::Frame frame{{late->bytes}};
        inner_->send(late->path, {&frame, 1});
        late = delayed_.erase(late);
    }
}

} // namespace softhfi::wire
