#include "util/fabric/switch/path_chooser.hpp"

namespace softhfi::fabric {

uint8_t PathChooser::choose(const BufferedPacket &buffered, uint8_t minimal,
                            std::span<const uint8_t> allowed) {
    const Ticks now = simulator_.now();
    const Ticks until = now + node_.settings().adaptive_interval;
    if (now >= next_purge_) {
        std::erase_if(choices_, [&](const auto &each) { return each.second.until <= now; });
        next_purge_ = until;
    }
    Choice &choice = choices_[buffered.packet->route.destination << 8 | buffered.port->number()];
    if (choice.until <= now || load(choice.port, buffered.vl) == unusable)
        choice = {compare(minimal, allowed, buffered.vl), until};
    return choice.port;
}

uint32_t PathChooser::load(uint8_t number, uint8_t vl) const noexcept {
    const Port *port = node_.port(number);
    return port != nullptr && port->state() == PortState::active ? port->transmitter.load(vl)
                                                                 : unusable;
}

// A longer path takes about twice the links, so its port's load counts double. The margin keeps
// packets on the minimal path through the short queues that any traffic makes.
uint8_t PathChooser::compare(uint8_t minimal, std::span<const uint8_t> allowed, uint8_t vl) {
    const bool may_stay = std::ranges::find(allowed, minimal) != allowed.end();
    const uint32_t direct = may_stay ? load(minimal, vl) : unusable;
    const uint32_t margin = simulator_.hardware.buffer_credits / 4;
    if (direct <= margin)
        return minimal;
    uint8_t best = minimal;
    uint32_t least = direct == unusable ? unusable : (direct - margin) / 2;
    const size_t start = simulator_.rng.below(allowed.size()); // so that ties fall evenly
    for (size_t index = 0; index < allowed.size(); ++index) {
        const uint8_t candidate = allowed[(start + index) % allowed.size()];
        if (const uint32_t other = load(candidate, vl); other < least) {
            best = candidate;
            least = other;
        }
    }
    if (best != minimal && direct != unusable)
        ++node_.port(minimal)->counters[Counter::AdaptiveReroutes];
    return best;
}

} // namespace softhfi::fabric
