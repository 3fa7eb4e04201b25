#include "util/tpacf/estimate/uniform.hpp"

#include <criterion/criterion.h>
#include <random>

namespace softhfi::tpacf {
namespace {

Test(box_grid, its_cuboids_are_as_near_to_cubes_as_their_count_allows) {
    using Shape = std::array<size_t, 3>;
    cr_expect(BoxGrid({9, 9, 9}, 64).shape() == Shape({4, 4, 4}));
    cr_expect(BoxGrid({9, 9, 9}, 100).shape() == Shape({4, 5, 5}));
    cr_expect(BoxGrid({40, 10, 20}, 64).shape() == Shape({8, 2, 4}));
    cr_expect(BoxGrid({1, 2, 1}, 7).shape() == Shape({1, 7, 1}));
}

Test(box_grid, wraps_any_point) {
    const BoxGrid grid({30, 30, 30}, 27);
    cr_expect_eq(grid.of({5, 15, 25}), 5);
    cr_expect_eq(grid.of({-25, 45, -5}), 5);
    cr_expect_eq(grid.of({30, 0, -0.0}), 0);
    cr_expect_eq(grid.of({-1e-300, -1e-300, -1e-300}), 26);
    cr_expect_lt(grid.of({1e30, -1e30, 0}), 27);
}

// DR, from the pairs of the points with a fine lattice.
Counts pairs_with_lattice(const pairs::Binning &binning, const BoxGrid &grid,
                          const Arrays &points) {
    constexpr size_t across = 60;
    const pairs::Vector &box = grid.box();
    const double cell = box[0] * box[1] * box[2] / (across * across * across);
    Counts counts(binning.size() * (1 + 2 * grid.size()));
    for (size_t row = 0; row < points.points.size(); ++row) {
        const pairs::Vector from{points.points[row].x, points.points[row].y, points.points[row].z};
        const size_t own = grid.of(points.points[row]);
        for (size_t node = 0; node < across * across * across; ++node) {
            pairs::Vector to{}, shift{};
            for (size_t axis = 0, left = node; axis < 3; ++axis, left /= across) {
                to[axis] = (static_cast<double>(left % across) + 0.5) * box[axis] / across;
                shift[axis] = std::round((from[axis] - to[axis]) / box[axis]) * box[axis];
            }
            const std::optional<size_t> bin = binning.bin_of(from, to, shift);
            if (!bin)
                continue;
            const auto add_to = [&](size_t line) {
                counts[line * binning.size() + *bin].weight += cell * points.weight(row);
            };
            const size_t other = grid.of({to[0], to[1], to[2]});
            add_to(0);
            add_to((own == other ? 1 : 2) + 2 * own);
            if (own != other)
                add_to(2 + 2 * other);
        }
    }
    return counts;
}

// There are few points, so the rows differ far more from patch to patch than the tolerance.
void expect_the_lattices_dr(const pairs::Binning &binning, unsigned patches) {
    const BoxGrid grid(binning.box().value(), patches);
    std::mt19937_64 rng(patches);
    const auto draw = [&] { return std::ldexp(static_cast<double>(rng() >> 11), -53); };
    std::vector<Point> points;
    std::vector<double> weights;
    for (int row = 0; row < 8; ++row) {
        points.push_back({200 * draw() - 100, 200 * draw(), 200 * draw()});
        weights.push_back(0.5 + draw());
    }
    const Counts expected = pairs_with_lattice(binning, grid, {points, weights});
    // Points without weight make the mesh finer.
    points.resize(10'000);
    weights.resize(10'000);
    Totals totals;
    add_uniform_pairs(totals, binning, grid, {points, weights}, nullptr);
    const Counts &found = totals.at(Pairing::dr).counts;
    cr_assert_eq(found.size(), expected.size());
    for (size_t cell = 0; cell < found.size(); ++cell)
        cr_expect_float_eq(found[cell].weight, expected[cell].weight,
                           0.015 * expected[cell % binning.size()].weight,
                           "%u patches, cell %zu: %g is not %g", patches, cell, found[cell].weight,
                           expected[cell].weight);
}

Test(uniform, dr_in_each_patch_is_that_of_a_fine_lattice) {
    using enum pairs::Mode;
    const pairs::Vector box{100, 80, 120};
    const auto along_x = pairs::LineOfSight::x;
    expect_the_lattices_dr({s, {0, 25, 40}, {}, along_x, box}, 60);
    expect_the_lattices_dr({smu, {15, 40}, {0, 0.4, 1}, along_x, box}, 12);
    expect_the_lattices_dr({rppi, {10, 30, 40}, {0, 20, 50}, along_x, box}, 3);
}

} // namespace
} // namespace softhfi::tpacf
