#pragma once

#include "util/fabric/driver/process.hpp"

namespace softhfi::fabric {

// Keeps a live fabric slow enough for a person to act on it. It only ever makes the driver wait, so
// it changes no modelled time.
class Pace {
public:
    static constexpr auto pause = 1ms; // after which allowance() gives something again

    explicit Pace(double slowdown) noexcept : slowdown_(slowdown) {}

    // How far the model may go now. Time in which the fabric carries nothing passes as the wall's.
    [[nodiscard]] Ticks allowance(bool carrying) noexcept {
        const auto now = WallClock::now();
        paid_until_ = std::max(paid_until_, now - most_saved);
        const std::chrono::duration<double> saved = now - paid_until_;
        return saved < pause ? Ticks{} : from_seconds(saved.count() / rate(carrying));
    }

    void pay(Ticks passed, bool carrying) noexcept {
        paid_until_ += std::chrono::round<WallClock::duration>(
            std::chrono::duration<double>(seconds(passed) * rate(carrying)));
    }

private:
    static constexpr auto most_saved = 4ms;

    [[nodiscard]] double rate(bool carrying) const noexcept { return carrying ? slowdown_ : 1; }

    double slowdown_;
    WallClock::time_point paid_until_;
};

} // namespace softhfi::fabric
