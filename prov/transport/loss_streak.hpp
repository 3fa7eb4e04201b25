#pragma once

#include "prov/base/clock.hpp"

#include <algorithm>

namespace softhfi::transport {

// Counts the round trips in a row in which a peer answered but no data got through. A long streak
// means that the path drops large packets in silence.
class LossStreak {
public:
    void end() noexcept { rounds_ = 0; }

    // Counts one more round trip. True each time that the streak has grown by more than chance or a
    // full queue would explain.
    bool extend(Time now) noexcept {
        if (rounds_++ == 0) {
            lasted_ = signalled_after_ = {};
            signalled_rounds_ = 0;
        } else {
            lasted_ += std::min(now - extended_at_, longest_round);
        }
        extended_at_ = now;
        if (rounds_ - signalled_rounds_ < least_rounds || lasted_ - signalled_after_ < least_time)
            return false;
        signalled_rounds_ = rounds_;
        signalled_after_ = lasted_;
        return true;
    }

    // True if it has outlasted the timeout, and there has been time to try every smaller MTU.
    [[nodiscard]] bool hopeless(Time timeout) const noexcept {
        return lasted_ > timeout && lasted_ > 5 * least_time;
    }

private:
    static constexpr uint64_t least_rounds = 16;
    static constexpr Time least_time = std::chrono::milliseconds(200);
    // A longer round means that one side was stopped, which says nothing of the path.
    static constexpr Time longest_round = std::chrono::milliseconds(250);

    uint64_t rounds_ = 0;
    uint64_t signalled_rounds_ = 0;
    Time lasted_{};
    Time signalled_after_{};
    Time extended_at_{};
};

} // namespace softhfi::transport
