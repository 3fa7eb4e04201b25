#include "util/tpacf/estimate/uniform.hpp"

#include "util/tpacf/estimate/density_mesh.hpp"

#include <algorithm>
#include <numeric>

namespace softhfi::tpacf {
namespace {

// A bin's edges. In mode s, the second axis is the whole of mu.
struct BinShape {
    BinShape(const pairs::Binning &binning, size_t bin)
        : is_tube(binning.mode() == pairs::Mode::rppi), los(static_cast<size_t>(binning.los())),
          low(binning.edges()[bin / binning.columns()]),
          high(binning.edges()[bin / binning.columns() + 1]) {
        if (binning.mode() != pairs::Mode::s) {
            low2 = binning.edges2()[bin % binning.columns()];
            high2 = binning.edges2()[bin % binning.columns() + 1];
        }
    }

    // It covers both signs of mu or pi.
    [[nodiscard]] double volume() const noexcept {
        return std::numbers::pi * (high - low) * (high2 - low2) *
               (is_tube ? 2 * (high + low) : (high * high + high * low + low * low) * 4 / 3);
    }

    // One of `count` separations that are spread evenly over the bin's first octant.
    [[nodiscard]] pairs::Vector separation(size_t number, size_t count) const noexcept {
        const double place = static_cast<double>(number) + 0.5;
        // Multiples of the plastic number's inverse powers fill a square evenly.
        const auto spread = [&](double stride) {
            return place * stride - std::floor(place * stride);
        };
        const double outward = place / static_cast<double>(count);
        const double second = std::lerp(low2, high2, spread(0.7548776662466927));
        const double turn = spread(0.5698402909980532) * std::numbers::pi / 2;
        const double radius =
            is_tube ? std::sqrt(std::lerp(low * low, high * high, outward))
                    : std::cbrt(std::lerp(low * low * low, high * high * high, outward));
        const double across = is_tube ? radius : radius * std::sqrt(1 - second * second);
        pairs::Vector vector{};
        vector[los] = is_tube ? second : radius * second;
        vector[(los + 1) % 3] = across * std::cos(turn);
        vector[(los + 2) % 3] = across * std::sin(turn);
        return vector;
    }

    bool is_tube;
    size_t los;
    double low, high;
    double low2 = 0, high2 = 1;
};

// The share of a patch that is still in it when moved by `separation`.
double share_that_stays(const BoxGrid &grid, const pairs::Vector &separation) noexcept {
    double share = 1;
    for (size_t axis = 0; axis < 3; ++axis)
        if (const auto patches = static_cast<double>(grid.shape()[axis]); patches > 1)
            share *= std::max(0.0, 1 - separation[axis] * patches / grid.box()[axis]);
    return share;
}

// The bins, cut up by the cells of a mesh.
struct Quadrature {
    struct Piece {
        uint32_t bin;
        double volume;
    };

    Quadrature(const pairs::Binning &binning, const BoxGrid &grid, const DensityMesh &mesh,
               const std::function<void()> &throw_if_cancelled) {
        const pairs::Vector step{mesh.step(0), mesh.step(1), mesh.step(2)};
        for (uint32_t bin = 0; bin < binning.size(); ++bin) {
            throw_if_cancelled();
            const BinShape shape(binning, bin);
            const size_t count =
                64 + static_cast<size_t>(2 * shape.volume() / (step[0] * step[1] * step[2]));
            const double volume = shape.volume() / static_cast<double>(count);
            double &stays = staying.emplace_back();
            for (size_t number = 0; number < count; ++number) {
                const pairs::Vector separation = shape.separation(number, count);
                stays += volume * share_that_stays(grid, separation);
                DensityMesh::Steps steps;
                for (size_t axis = 0; axis < 3; ++axis)
                    steps[axis] = static_cast<uint32_t>(separation[axis] / step[axis]);
                std::vector<Piece> &cell = pieces[steps];
                if (cell.empty() || cell.back().bin != bin)
                    cell.push_back({bin, 0});
                cell.back().volume += volume;
            }
        }
    }

    std::map<DensityMesh::Steps, std::vector<Piece>> pieces;
    std::vector<double> staying; // the mean volume of each bin that is in its centre's patch
};

// The pairs of a uniform density with points that have these weights in the patches. `excess` has a
// row of patches for each bin, and is empty if the points are uniform too.
Total pairs_with_uniform(const pairs::Binning &binning, const std::vector<double> &staying,
                         const std::vector<double> &weights,
                         const std::vector<DensityMesh::Excess> &excess) {
    const Total unit = uniform_pairs(binning);
    const double weight = std::reduce(weights.begin(), weights.end());
    const double mean = weight / static_cast<double>(weights.size());
    const double patch_volume = unit.norms[0] / static_cast<double>(weights.size());
    Total total{.norms = {weight * unit.norms[0]}};
    // A bin whose patches hold all its pairs counts as empty without them, so each has one more.
    for (const softhfi_pairs_bin &bin : unit.counts)
        total.counts.push_back({.pairs = 1, .weight = weight * bin.weight});
    for (size_t patch = 0; patch < weights.size(); ++patch) {
        const double own = weights[patch];
        total.norms.push_back(own * patch_volume);
        total.norms.push_back(own * (unit.norms[0] - patch_volume) + (weight - own) * patch_volume);
        Counts crossing;
        for (size_t bin = 0; bin < binning.size(); ++bin) {
            const DensityMesh::Excess more =
                excess.empty() ? DensityMesh::Excess{} : excess[bin * weights.size() + patch];
            const double inside = mean * staying[bin] + more.own;
            total.counts.push_back({.weight = inside});
            crossing.push_back(
                {.weight = (own + mean) * unit.counts[bin].weight + more.all - 2 * inside});
        }
        total.counts.insert(total.counts.end(), crossing.begin(), crossing.end());
    }
    return total;
}

} // namespace

Total uniform_pairs(const pairs::Binning &binning) {
    const auto [x, y, z] = binning.box().value();
    Total total{.norms = {x * y * z}};
    for (size_t bin = 0; bin < binning.size(); ++bin)
        total.counts.push_back({.weight = BinShape(binning, bin).volume()});
    return total;
}

void add_uniform_pairs(Totals &totals, const pairs::Binning &binning, const BoxGrid &grid,
                       const Arrays &data, const Arrays *data2,
                       const std::function<void()> &throw_if_cancelled) {
    const std::function<void()> poll = throw_if_cancelled ? throw_if_cancelled : [] {};
    const size_t patches = grid.size();
    for (const auto &[pairing, points] : {std::pair(Pairing::dr, &data), {Pairing::rd, data2}}) {
        if (points == nullptr)
            continue;
        const DensityMesh mesh(grid, *points);
        const Quadrature quadrature(binning, grid, mesh, poll);
        std::vector<DensityMesh::Excess> excess(binning.size() * patches);
        for (const auto &[steps, pieces] : quadrature.pieces) {
            poll();
            const std::vector<DensityMesh::Excess> here = mesh.excess_at(steps);
            for (const auto &[bin, volume] : pieces) {
                for (size_t patch = 0; patch < patches; ++patch) {
                    excess[bin * patches + patch].own += volume * here[patch].own;
                    excess[bin * patches + patch].all += volume * here[patch].all;
                }
            }
        }
        totals[pairing] =
            pairs_with_uniform(binning, quadrature.staying, mesh.patch_weights(), excess);
        if (pairing == Pairing::dr)
            totals[Pairing::rr] =
                pairs_with_uniform(binning, quadrature.staying, std::vector(patches, 1.0), {});
    }
}

} // namespace softhfi::tpacf
