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

    // The greatest share of the randoms that lies in a gap between these points. Without randoms,
    // it is the share of these points' range.
    [[nodiscard]] double widest_gap(const Extent *randoms) const {
        constexpr size_t cells = 16'384;
        if (!(high > low))
            return 0;
        const auto cell_of = [&](double value) {
            return std::min(static_cast<size_t>((value - low) / (high - low) * cells), cells - 1);
        };
        std::vector<bool> occupied(cells);
        for_each([&](double value) { occupied[cell_of(value)] = true; });
        std::vector<double> shares(cells, randoms != nullptr ? 0 : 1.0 / cells);
        if (randoms != nullptr)
            randoms->for_each([&](double value) {
                if (value >= low && value <= high)
                    shares[cell_of(value)] += 1 / randoms->points_;
            });
        // A gap may reach through the occupied cell at each of its ends.
        double widest = 0;
        double gap = 0;
        for (size_t cell = 0; cell < cells; ++cell) {
            gap += shares[cell];
            widest = std::max(widest, gap);
            if (occupied[cell])
                gap = shares[cell];
        }
        return widest;
    }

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

// Randoms that were drawn from a smooth n(z) have tails, so this share may always lie beyond.
constexpr double tail_share = 0.01;

// True if more of the volume lies beyond the data than voids at the rim explain. Those are like the
// voids within, which leave almost no gap across a large catalogue.
bool leaves_rim_empty(double share_beyond, const Extent &galaxies, const Extent *randoms) {
    constexpr double most_in_voids = 0.05;
    const double excess = share_beyond - galaxies.by_chance();
    return excess > (randoms != nullptr ? tail_share : 0) &&
           excess > std::min(most_in_voids, 4 * galaxies.widest_gap(randoms));
}

} // namespace

void check_extents(const Arrays &galaxies, const std::string &galaxies_name, const Arrays &set,
                   const std::string &set_name, bool on_sky) {
    for (size_t axis = on_sky ? radial_axis : 0; axis < (on_sky ? 4 : 3); ++axis) {
        const Extent of_data(galaxies, axis);
        const Extent of_randoms(set, axis);
        if (of_data.share_beyond(of_randoms) > tail_share + of_randoms.by_chance() ||
            leaves_rim_empty(of_randoms.share_beyond(of_data), of_data, &of_randoms))
            fail("{} runs from {:.6g} to {:.6g} in {}, but from {:.6g} to {:.6g} in {}. Check "
                 "their units and cuts",
                 extent_axes[axis], of_data.low, of_data.high, galaxies_name, of_randoms.low,
                 of_randoms.high, set_name);
    }
}

void check_fills_box(const Arrays &galaxies, const std::string &name, const pairs::Vector &box) {
    for (size_t axis = 0; axis < 3; ++axis) {
        const Extent extent(galaxies, axis);
        if (leaves_rim_empty(1 - (extent.high - extent.low) / box[axis], extent, nullptr))
            fail("{} does not fill the box: {} runs from {:.6g} to {:.6g}, and the side is {}. "
                 "Check the side and the units",
                 name, extent_axes[axis], extent.low, extent.high, box[axis]);
    }
}

} // namespace softhfi::tpacf
