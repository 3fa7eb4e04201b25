#pragma once

#include "util/tpacf/io/catalogue.hpp"

#include <span>

namespace softhfi::tpacf {

// Jackknife patches: compact, and each with an equal share of the randoms. The sky is cut across
// its longest direction, and each side again. The same points give the same patches.
class Patches {
public:
    struct Plane {
        Point normal;
        double offset;
    };

    Patches(std::span<const Point> randoms, unsigned count);
    explicit Patches(std::vector<Plane> planes) : planes_(std::move(planes)) {}

    [[nodiscard]] size_t size() const noexcept { return planes_.size() + 1; }
    [[nodiscard]] const std::vector<Plane> &planes() const noexcept { return planes_; }
    [[nodiscard]] uint16_t of(const Point &point) const noexcept;

private:
    void cut(std::span<Point> points, unsigned first, unsigned end);

    std::vector<Plane> planes_; // plane i separates patch i from patch i + 1
};

} // namespace softhfi::tpacf
