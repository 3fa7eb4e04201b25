#pragma once

#include "prov/base/clock.hpp"

namespace softhfi::psm {

// Counts the round trips in a row in which a peer answered but no data got through. A long streak
// means that the path drops large packets in silence.
class LossStreak {
public:
    void end() noexcept { rounds_ = 0; }

    // Counts one more round trip. True each time that the streak has grown by more than chance or a
    // full queue would explain.
    bool extend(Time now) noexcept {
        if (rounds_++ == 0) {
            began_ = signalled_at_ = now;
            signalled_rounds_ = 0;
        }
        if (rounds_ - signalled_rounds_ < least_rounds || now - signalled_at_ < least_time)
            return false;
        signalled_rounds_ = rounds_;
        signalled_at_ = now;
        return true;
    }

    // True if it has outlasted the timeout, and there has been time to try every smaller MTU.
    [[nodiscard]] bool hopeless(Time now, Time timeout) const noexcept {
        return now - began_ > timeout && now - began_ > 5 * least_time;
    }

private:
    static constexpr uint64_t least_rounds = 16;
    static constexpr Time least_time = std::chrono::milliseconds(200);

    uint64_t rounds_ = 0;
    uint64_t signalled_rounds_ = 0;
    Time began_{};
    Time signalled_at_{};
};

} // namespace softhfi::psm
