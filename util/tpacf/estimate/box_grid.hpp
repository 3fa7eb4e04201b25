#pragma once

#include "util/tpacf/io/catalogue.hpp"
#include "util/tpacf/pairs/binning.hpp"

namespace softhfi::tpacf {

// Jackknife patches of a periodic box: equal cuboids, as near to cubes as their count allows. They
// start at the origin, and are numbered with z changing fastest.
class BoxGrid {
public:
    // This throws Failure.
    BoxGrid(const pairs::Vector &box, unsigned count);

    [[nodiscard]] size_t size() const noexcept { return shape_[0] * shape_[1] * shape_[2]; }
    [[nodiscard]] const pairs::Vector &box() const noexcept { return box_; }
    // The number of cuboids along each axis.
    [[nodiscard]] const std::array<size_t, 3> &shape() const noexcept { return shape_; }

    // Any finite point is wrapped into the box.
    [[nodiscard]] uint16_t of(const Point &point) const noexcept;
    // The same in lengths of a cuboid: each coordinate is at least 0, and below shape()'s.
    [[nodiscard]] pairs::Vector place_of(const Point &point) const noexcept;

private:
    pairs::Vector box_;
    std::array<size_t, 3> shape_{};
};

} // namespace softhfi::tpacf
