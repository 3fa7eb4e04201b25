#pragma once

#include "util/fabric/engine/events.hpp"
#include "util/fabric/link/slots.hpp"

#include <vector>

namespace softhfi::fabric {

// Four consecutive LTPs are a frame, and their credit bits make one message: three bits of VL and
// five of count. This class holds the schedule of the messages that are on their way to one port.
class Sideband {
public:
    static constexpr unsigned frame_ltps = 4;
    static constexpr Slot frame_slots = Slot{frame_ltps} * ltp_flits;
    static constexpr unsigned vls = 8;
    static constexpr uint32_t max_count = 31;
    static constexpr int64_t max_backlog = 16; // frames

    struct Message {
        int64_t frame;
        Ticks arrival; // never, for one that travels as bits
        uint8_t vl;
        uint8_t count;
    };

    // Books what fits in frames that start at `from` or later, and returns what does not.
    // arrival(slot) says when the peer has a message whose frame ends with that slot.
    uint32_t book(uint8_t vl, uint32_t count, Slot from, auto &&arrival) {
        if (vl >= vls)
            return count;
        const int64_t first = (from + frame_slots - 1) / frame_slots;
        const auto fill = [&count](Message &message) {
            const uint32_t part = std::min(count, max_count - message.count);
            message.count += static_cast<uint8_t>(part);
            count -= part;
        };
        for (auto at = booked_.rbegin(); at != booked_.rend() && at->frame >= first; ++at)
            if (at->vl == vl)
                fill(*at);
        for (next_ = std::max(next_, first); count > 0 && next_ < first + max_backlog; ++next_)
            fill(booked_.emplace_back(
                Message{next_, arrival((next_ + 1) * frame_slots - 1), vl, 0}));
        return count;
    }

    // On a clean link no bits are built, and the port reads this schedule directly.
    [[nodiscard]] Ticks next_arrival() const noexcept {
        return booked_.empty() ? never : booked_.front().arrival;
    }
    void collect(Ticks now, auto &&regain) {
        auto message = booked_.begin();
        for (; message != booked_.end() && message->arrival <= now; ++message)
            regain(message->vl, message->count);
        booked_.erase(booked_.begin(), message);
    }

    // The credit bits for an LTP. Each must be asked for once, in order.
    unsigned take_bits(int64_t ltp) {
        const auto found = std::ranges::find(booked_, never, &Message::arrival);
        if (found == booked_.end() || found->frame != ltp / frame_ltps)
            return 0;
        const unsigned message = found->vl | found->count * vls;
        if (ltp % frame_ltps == frame_ltps - 1)
            booked_.erase(found);
        return message >> 2 * (ltp % frame_ltps) & 3;
    }

    void prefetch() const noexcept { prefetch_lines(booked_.data(), 2); }
    void clear() noexcept { booked_.clear(); }

private:
    std::vector<Message> booked_;
    int64_t next_ = 0; // the first free frame
};

} // namespace softhfi::fabric
