#include "util/tpacf/estimate/density_mesh.hpp"

#include <algorithm>
#include <numeric>

namespace softhfi::tpacf {

DensityMesh::DensityMesh(const BoxGrid &grid, const Arrays &points)
    : grid_(grid), weights_(grid.size()) {
    // With a few cells for each point, the mesh's errors are well below the points' shot noise.
    const double cells = std::clamp(3 * static_cast<double>(points.points.size()), 0x1p12, 0x1p24);
    double left = std::max(1.0, cells / static_cast<double>(grid.size()));
    const auto side = [&](size_t axis) {
        return grid.box()[axis] / static_cast<double>(grid.shape()[axis]);
    };
    // The shortest side comes first, since it gets a whole step however thin it is.
    std::array<size_t, 3> axes{0, 1, 2};
    std::ranges::sort(axes, {}, side);
    for (size_t rank = 0; rank < 3; ++rank) {
        double share = left;
        for (size_t other = rank + 1; other < 3; ++other)
            share *= side(axes[rank]) / side(axes[other]);
        const double steps = std::ceil(std::pow(share, 1 / static_cast<double>(3 - rank)));
        steps_[axes[rank]] = static_cast<size_t>(steps);
        left /= steps;
    }

    below_.resize(index(nodes(0) + 1, 0, 0));
    for (size_t row = 0; row < points.points.size(); ++row)
        assign(points.points[row], points.weight(row));
    integrate(std::reduce(weights_.begin(), weights_.end()) /
              static_cast<double>(grid.size() * steps_[0] * steps_[1] * steps_[2]));
}

void DensityMesh::assign(const Point &point, double weight) {
    weights_[grid_.of(point)] += weight;
    const pairs::Vector place = grid_.place_of(point);
    std::array<size_t, 3> node{};
    std::array<std::array<double, 2>, 3> share{};
    for (size_t axis = 0; axis < 3; ++axis) {
        const double patch = std::floor(place[axis]);
        const double within = (place[axis] - patch) * static_cast<double>(steps_[axis]);
        const size_t step = std::min(static_cast<size_t>(within), steps_[axis] - 1);
        node[axis] = 1 + static_cast<size_t>(patch) * (steps_[axis] + 1) + step;
        share[axis][1] = within - static_cast<double>(step);
        share[axis][0] = 1 - share[axis][1];
    }
    for (size_t x = 0; x < 2; ++x)
        for (size_t y = 0; y < 2; ++y)
            for (size_t z = 0; z < 2; ++z)
                below_[index(node[0] + x, node[1] + y, node[2] + z)] +=
                    weight * share[0][x] * share[1][y] * share[2][z];
}

void DensityMesh::integrate(double mean_per_cell) {
    // A node on a face gathers from half as much of its patch.
    const auto extent = [&](size_t axis, size_t node) {
        return (node - 1) % (steps_[axis] + 1) % steps_[axis] == 0 ? 0.5 : 1.0;
    };
    for (size_t x = 1; x <= nodes(0); ++x) {
        for (size_t y = 1; y <= nodes(1); ++y) {
            const double mean = mean_per_cell * extent(0, x) * extent(1, y);
            double line = 0;
            for (size_t z = 1; z <= nodes(2); ++z) {
                double &node = below_[index(x, y, z)];
                line += node - mean * extent(2, z);
                node = line + below_[index(x - 1, y, z)] + below_[index(x, y - 1, z)] -
                       below_[index(x - 1, y - 1, z)];
            }
        }
    }
}

double DensityMesh::sum(const std::array<Range, 3> &ranges) const noexcept {
    const auto along = [&](size_t axis, auto &&below) {
        const auto [first, end] = ranges[axis];
        return below(end) - below(first) + (end < first ? below(nodes(axis)) : 0);
    };
    return along(0, [&](size_t x) {
        return along(1, [&](size_t y) {
            return along(2, [&](size_t z) { return below_[index(x, y, z)]; });
        });
    });
}

std::vector<DensityMesh::Excess> DensityMesh::excess_at(const Steps &separation) const {
    // For each axis, each patch along it, and each sign: the nodes whose partners are in the patch.
    struct Partners {
        Range own, all;
    };
    std::array<std::vector<std::array<Partners, 2>>, 3> partners;
    for (size_t axis = 0; axis < 3; ++axis) {
        const size_t width = steps_[axis] + 1;
        const size_t count = nodes(axis);
        // Each face on the way has two nodes.
        const size_t shift = separation[axis] + separation[axis] / steps_[axis] + 1;
        const size_t lost = std::min(shift, width);
        for (size_t first = 0; first < count; first += width) {
            const auto shifted = [&](size_t by) {
                return Range{(first + by) % count, (first + by + width) % count};
            };
            const Partners whole{{0, count}, {0, count}};
            const Partners up{{first + lost, first + width}, shifted(shift)};
            const Partners down{{first, first + width - lost}, shifted(count - shift)};
            partners[axis].push_back(width == count ? std::array{whole, whole}
                                                    : std::array{up, down});
        }
    }

    std::vector<Excess> patches;
    patches.reserve(grid_.size());
    for (const auto &xs : partners[0]) {
        for (const auto &ys : partners[1]) {
            for (const auto &zs : partners[2]) {
                Excess &excess = patches.emplace_back();
                for (size_t signs = 0; signs < 8; ++signs) {
                    const Partners &x = xs[signs / 4], &y = ys[signs / 2 % 2], &z = zs[signs % 2];
                    excess.own += sum({x.own, y.own, z.own}) / 8;
                    excess.all += sum({x.all, y.all, z.all}) / 8;
                }
            }
        }
    }
    return patches;
}

} // namespace softhfi::tpacf
