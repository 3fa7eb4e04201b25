#include "util/tpacf/estimate/extent.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

constexpr size_t radial_axis = 3;
constexpr std::array extent_axes{"x", "y", "z", "distance"};

// One coordinate of a catalogue's points of some weight.
class Extent {
public:
    Extent(const Arrays &arrays, size_t axis) : arrays_(arrays), axis_(axis) {
        for_each([&](double value) {
            low = std::min(low, value);
            high = std::max(high, value);
            ++points_;
        });
    }

    [[nodiscard]] double share_beyond(const Extent &other) const {
        double count = 0;
        for_each([&](double value) { count += value < other.low || value > other.high ? 1 : 0; });
        return count / points_;
    }

    // About 2 / n of a distribution lies beyond n points of it. More than 30 / n does so less than
    // once in 10^11 times, if they are not clustered.
    [[nodiscard]] double by_chance() const noexcept { return 30 / points_; }

    double low = HUGE_VAL;
    double high = -HUGE_VAL;

private:
    void for_each(auto &&step) const {
        for (size_t row = 0; row < arrays_.points.size(); ++row) {
            const auto [x, y, z] = arrays_.points[row];
            if (arrays_.weight(row) != 0)
                step(axis_ == radial_axis ? std::sqrt(x * x + y * y + z * z)
                                          : std::array{x, y, z}[axis_]);
        }
    }

    const Arrays &arrays_;
    size_t axis_;
    double points_ = 0;
};

// Voids at the rim can leave this much more of a volume beyond clustered data.
constexpr double void_share = 0.05;

} // namespace

void check_extents(const Arrays &galaxies, const std::string &galaxies_name, const Arrays &set,
                   const std::string &set_name, bool on_sky) {
    for (size_t axis = on_sky ? radial_axis : 0; axis < (on_sky ? 4 : 3); ++axis) {
        const Extent of_data(galaxies, axis);
        const Extent of_randoms(set, axis);
        if (of_data.share_beyond(of_randoms) > 0.01 + of_randoms.by_chance() ||
            of_randoms.share_beyond(of_data) > void_share + of_data.by_chance())
            fail("{} runs from {:.6g} to {:.6g} in {}, but from {:.6g} to {:.6g} in {}. Check "
                 "their units and cuts",
                 extent_axes[axis], of_data.low, of_data.high, galaxies_name, of_randoms.low,
                 of_randoms.high, set_name);
    }
}

void check_fills_box(const Arrays &galaxies, const std::string &name, const pairs::Vector &box) {
    for (size_t axis = 0; axis < 3; ++axis) {
        const Extent extent(galaxies, axis);
        if (extent.high - extent.low < box[axis] * (1 - void_share - extent.by_chance()))
            fail("{} does not fill the box: {} runs from {:.6g} to {:.6g}, and the side is {}. "
                 "Check their units",
                 name, extent_axes[axis], extent.low, extent.high, box[axis]);
    }
}

} // namespace softhfi::tpacf
