#pragma once

#include "prov/base/clock.hpp"

#include <utility>

namespace softhfi::transport {

// Lets polls leave the packet wire alone while an endpoint talks only to peers on its own host.
// Reading the wire takes a system call, which costs as much as several local messages.
//
// A streak is a run of polls that found local packets, with none sent or received on the wire
// between them. During one, the wire is still read every so often, and in every poll once the local
// peers have fallen silent. A process that exchanges messages with both kinds of peer has no
// streak.
class LocalStreak {
public:
    static constexpr unsigned least_length = 4;
    static constexpr Time longest_neglect = std::chrono::microseconds(20); // of the wire
    static constexpr Time longest_silence = std::chrono::microseconds(3);  // of the local peers
    // Even the clock is too slow for every poll, so quick polls are trusted in runs of this many.
    static constexpr unsigned polls_on_trust = 31;

    void end() noexcept { length_ = trusted_ = 0; }

    // Counts a poll that did or did not find a local packet. True if it may skip the wire.
    bool spares_wire(bool found_packet, const Clock &clock) noexcept {
        found_packet_ |= found_packet;
        if (trusted_ > 0) {
            --trusted_;
            return true;
        }
        if (length_ < least_length) {
            length_ += found_packet ? 1 : 0;
            return false;
        }
        return review(clock.now());
    }

private:
    bool review(Time now) noexcept {
        const bool quick = now - std::exchange(reviewed_at_, now) < longest_silence;
        if (std::exchange(found_packet_, false))
            found_at_ = now;
        if (quick && now - found_at_ < longest_silence && now - wire_read_at_ < longest_neglect) {
            trusted_ = polls_on_trust;
            return true;
        }
        wire_read_at_ = now;
        return false;
    }

    unsigned length_ = 0;
    unsigned trusted_ = 0;      // polls left before the next review
    bool found_packet_ = false; // since the last review
    Time reviewed_at_{};
    Time found_at_{};
    Time wire_read_at_{};
};

} // namespace softhfi::transport
