#pragma once

#include "util/fabric/link/hardware.hpp"
#include "util/fabric/link/ltp.hpp"

#include <algorithm>

namespace softhfi::fabric {

constexpr unsigned full_width = 4; // lanes

// A link's rate counts the 64 bits of data in each flit. At 100 Gb/s, a lane signals at 25.78125.
constexpr Ticks flit_time(unsigned link_gbps, unsigned lanes = full_width) noexcept {
    return Ticks(64ns) * full_width / (link_gbps * lanes);
}
static_assert(flit_time(400, 3) * 12 == flit_time(100, 1), "a flit takes whole ticks");

// A place for one new flit in a port's output.
using Slot = int64_t;

// Says when each slot leaves. Replays and retraining take no slots, but delay all later ones.
class SlotClock {
public:
    explicit SlotClock(unsigned link_gbps) noexcept
        : flit_(flit_time(link_gbps)), link_gbps_(link_gbps) {}

    [[nodiscard]] Ticks flit() const noexcept { return flit_; }
    [[nodiscard]] Ticks ltp() const noexcept { return flit_ * ltp_flits; }
    [[nodiscard]] Ticks trained() const noexcept { return trained_; }

    [[nodiscard]] Ticks start_of(Slot slot) const noexcept { return origin_ + slot * flit_; }
    [[nodiscard]] Ticks end_of_ltp_with(Slot slot) const noexcept {
        return start_of((slot | (ltp_flits - 1)) + 1);
    }
    [[nodiscard]] Slot first_from(Ticks time) const noexcept {
        return std::max(floor_, (time - origin_ + flit_ - Ticks(1)) / flit_);
    }

    // Makes room for one LTP before the one that starts at `boundary`, which is now.
    void insert_ltp(Slot boundary) noexcept {
        origin_ += ltp();
        floor_ = std::max(floor_, boundary);
    }

    // The LTP that is leaving starts again at `resume`, on this many lanes.
    void retrain(Ticks now, Ticks resume, unsigned lanes) noexcept {
        floor_ = first_from(now);
        flit_ = flit_time(link_gbps_, lanes);
        origin_ = resume - floor_ / ltp_flits * ltp_flits * flit_;
        trained_ = resume;
    }

private:
    Ticks origin_{};
    Ticks flit_;
    Slot floor_ = 0; // those before it are past
    Ticks trained_{};
    unsigned link_gbps_;
};

} // namespace softhfi::fabric
