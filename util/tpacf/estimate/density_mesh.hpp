#pragma once

#include "util/tpacf/estimate/arrays.hpp"
#include "util/tpacf/estimate/box_grid.hpp"

namespace softhfi::tpacf {

// A catalogue's weight less its mean, in a periodic box, assigned to a mesh by cloud-in-cell. Each
// patch has its own nodes, those on its faces included.
class DensityMesh {
public:
    // A separation, in whole steps of the mesh along each axis, rounded down.
    using Steps = std::array<uint32_t, 3>;

    // The excess weight whose partner at some separation lies in a patch: that of the patch's own
    // points, and that of all points.
    struct Excess {
        double own = 0, all = 0;
    };

    DensityMesh(const BoxGrid &grid, const Arrays &points);

    [[nodiscard]] double step(size_t axis) const noexcept {
        return grid_.box()[axis] / static_cast<double>(grid_.shape()[axis] * steps_[axis]);
    }
    [[nodiscard]] const std::vector<double> &patch_weights() const noexcept { return weights_; }

    // Each patch's, as the mean over the eight signs of a separation of at most half the box.
    [[nodiscard]] std::vector<Excess> excess_at(const Steps &separation) const;

private:
    // The nodes from `first` to before `end` along an axis. If `end` is the lesser, they wrap.
    struct Range {
        size_t first, end;
    };

    [[nodiscard]] size_t nodes(size_t axis) const noexcept {
        return grid_.shape()[axis] * (steps_[axis] + 1);
    }
    [[nodiscard]] size_t index(size_t x, size_t y, size_t z) const noexcept {
        return (x * (nodes(1) + 1) + y) * (nodes(2) + 1) + z;
    }
    void assign(const Point &point, double weight);
    void integrate(double mean_per_cell);
    [[nodiscard]] double sum(const std::array<Range, 3> &ranges) const noexcept;

    BoxGrid grid_;
    std::array<size_t, 3> steps_{}; // across a patch
    std::vector<double> weights_;
    std::vector<double> below_; // a summed-volume table: the nodes before each index on every axis
};

} // namespace softhfi::tpacf
