// Counts in three dimensions against a brute force, on points and edges made to be awkward.

#include "tests/util/accel/fixture.hpp"
#include "util/tpacf/pairs/space_engine.hpp"
#include "util/tpacf/pairs/tally.hpp"

#include <criterion/criterion.h>

namespace softhfi::pairs_test::space {
namespace {

using pairs::LineOfSight;
using pairs::Mode;

double dot(const Vector &a, const Vector &b) {
    return (a[0] * b[0] + a[1] * b[1]) + a[2] * b[2];
}

Vector plus(const Vector &a, double times, const Vector &b) {
    return {a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]};
}

Vector unit(const Vector &a) {
    return dot(a, a) > 0 ? plus({}, 1 / std::sqrt(dot(a, a)), a) : Vector{1, 0, 0};
}

pairs::PointSet point_set(const Sky &sky) {
    pairs::PointSet set{pairs::Array<pairs::Point>(sky.points.size()),
                        pairs::Array<double>(sky.weights.size()),
                        pairs::Array<uint16_t>(sky.patches.size())};
    for (size_t i = 0; i < set.size(); ++i)
        set.points[i] = {sky.points[i][0], sky.points[i][1], sky.points[i][2]};
    std::ranges::copy(sky.weights, set.weights.data());
    std::ranges::copy(sky.patches, set.patches.data());
    return set;
}

struct Case {
    Mode mode = Mode::s;
    LineOfSight los = LineOfSight::z;
    std::optional<Vector> box;
    std::vector<double> edges, edges2;
    Sky a, b;
    bool cross = false;
    size_t patches = 0;

    [[nodiscard]] std::vector<pairs::Sum> count(unsigned threads = 2) const {
        const pairs::PointSet one = point_set(a), two = point_set(b);
        return count_in_space(one, cross ? two : one, {{mode, edges, edges2, los, box}, patches},
                              pairs::ThreadPool(threads));
    }

    [[nodiscard]] PairsJob as_job() const {
        PairsJob job;
        job.in_space = true;
        std::tie(job.a, job.b, job.edges, job.edges2) = std::tie(a, b, edges, edges2);
        if (box)
            job.box.assign(box->begin(), box->end());
        job.values[SOFTHFI_PAIRS_FLAGS] = cross ? SOFTHFI_PAIRS_CROSS : 0;
        job.values[SOFTHFI_PAIRS_REGION_COUNT] = patches;
        job.values[SOFTHFI_PAIRS3D_MODE] = static_cast<uint64_t>(mode);
        job.values[SOFTHFI_PAIRS3D_LINE_OF_SIGHT] = static_cast<uint64_t>(los);
        return job;
    }

    [[nodiscard]] size_t columns() const { return std::max<size_t>(edges2.size(), 2) - 1; }

    // The definition in tpacf(3). This gives -1 for a pair that is in no bin.
    [[nodiscard]] ptrdiff_t bin_of(const Vector &one, const Vector &two) const {
        Vector s = plus(one, -1, two);
        for (size_t k = 0; box && k < 3; ++k)
            s[k] = std::min(std::abs(s[k]), (*box)[k] - std::abs(s[k]));
        const double s2 = dot(s, s);
        double pi2 = 0, rp2 = 0;
        if (los == LineOfSight::midpoint) {
            const Vector l = plus(one, 1, two);
            pi2 = dot(l, l) == 0 ? 0 : std::min(s2, dot(s, l) * dot(s, l) / dot(l, l));
            rp2 = s2 - pi2;
        } else {
            for (size_t k = 0; k < 3; ++k)
                (k == static_cast<size_t>(los) ? pi2 : rp2) += s[k] * s[k];
        }
        const auto place = [](const std::vector<double> &among, double squared) {
            const auto above =
                std::ranges::upper_bound(among, squared, {}, [](double e) { return e * e; });
            return above == among.end() ? -1 : above - among.begin() - 1;
        };
        const ptrdiff_t row = place(edges, mode == Mode::rppi ? rp2 : s2);
        if (mode == Mode::s || row < 0)
            return row;
        const auto width = static_cast<ptrdiff_t>(columns());
        const double mu2 = s2 == 0 ? 0 : pi2 / s2;
        const ptrdiff_t column = mode == Mode::rppi               ? place(edges2, pi2)
                                 : mu2 == 1 && edges2.back() == 1 ? width - 1
                                                                  : place(edges2, mu2);
        return column < 0 ? -1 : row * width + column;
    }

    [[nodiscard]] std::vector<pairs::Sum> brute_force() const {
        const size_t bins = (edges.size() - 1) * columns();
        std::vector<pairs::Sum> sums(bins * (1 + 2 * patches));
        const Sky &other = cross ? b : a;
        const auto weight = [](const Sky &sky, size_t i) {
            return sky.weights.empty() ? 1 : sky.weights[i];
        };
        for (size_t i = 0; i < a.points.size(); ++i) {
            for (size_t j = 0; j < (cross ? b.points.size() : i); ++j) {
                const ptrdiff_t bin = bin_of(a.points[i], other.points[j]);
                if (bin < 0)
                    continue;
                const auto add = [&](size_t row) {
                    sums[row * bins + bin] += {1, weight(a, i) * weight(other, j)};
                };
                add(0);
                if (patches > 0 && a.patches[i] == other.patches[j]) {
                    add(1 + 2 * a.patches[i]);
                } else if (patches > 0) {
                    add(2 + 2 * a.patches[i]);
                    add(2 + 2 * other.patches[j]);
                }
            }
        }
        return sums;
    }
};

// Even, logarithmic, uneven, nearly even or crowded edges, of which the last is `high`.
std::vector<double> awkward_edges(Rng &rng, double high) {
    const size_t kind = rng.below(6);
    const size_t bins = 1 + rng.below(rng.below(3) == 0 ? 100 : 12);
    const double low = kind == 1           ? std::pow(10, -rng.between(0.2, 7))
                       : kind == 4         ? 1 - std::pow(10, -rng.between(2, 9))
                       : rng.below(2) == 0 ? 0
                                           : rng.between(0, 0.5);
    std::vector<double> edges{low * high};
    for (size_t i = 1; i < bins; ++i) {
        const double jitter = kind == 2 ? 0.45 : kind == 3 ? 1e-3 : 0;
        const double share = (1.0 * i + rng.between(-jitter, jitter)) / bins;
        edges.push_back(high * (kind == 1 ? std::pow(low, 1 - share) : low + (1 - low) * share));
    }
    edges.push_back(high);
    return edges;
}

class Scatter {
public:
    Scatter(Case &job, Rng &rng, double reach) : job_(job), rng_(rng), reach_(reach) {
        // From far denser than the reach to so sparse that floats are not used.
        const double side = reach * std::array{0.3, 1.0, 2.0, 2.0, 4.0, 9.0, 30.0}[rng.below(7)];
        for (size_t k = 0; k < 3; ++k)
            sides_[k] = std::max(side * (1 + rng.below(3) / 2.0), job.box ? 2 * reach : 0);
        if (job.box)
            job.box = sides_;
        const double away = std::array{0.0, 0.0, 1.0, 10.0, 1e4, 3e6, 1e10}[rng.below(7)];
        corner_ = plus(plus({}, away * reach, any_direction()), -0.5 * rng.below(2), sides_);
    }

    void fill(Sky &sky, size_t size) {
        while (sky.points.size() < size) {
            const Sky &old = job_.a.points.empty() || rng_.below(2) == 0 ? sky : job_.a;
            Vector point = old.points.empty() ? anywhere()
                                              : next_to(old.points[rng_.below(old.points.size())]);
            for (size_t k = 0; job_.box && k < 3; ++k) {
                point[k] -= std::floor((point[k] - corner_[k]) / sides_[k]) * sides_[k];
                if (point[k] < corner_[k] || point[k] - corner_[k] > sides_[k])
                    point[k] = corner_[k];
            }
            sky.points.push_back(point);
        }
    }

private:
    Vector any_direction() {
        return unit({rng_.between(-1, 1), rng_.between(-1, 1), rng_.between(-1, 1)});
    }

    // Half of these are on a lattice, which has the box's faces, its middle and often the origin.
    Vector anywhere() {
        const bool lattice = rng_.below(2) == 0;
        Vector point = corner_;
        for (size_t k = 0; k < 3; ++k)
            point[k] += sides_[k] * (lattice ? rng_.below(5) / 4.0 : rng_.between(0, 1));
        return point;
    }

    // An edge, give or take anything from an ulp of a double to many of a float. Some values are
    // far from any, since doubt on one axis would hide a wrong bin on the other.
    double near_edge(const std::vector<double> &edges) {
        const double edge = edges[rng_.below(edges.size())];
        if (rng_.below(3) == 0)
            return edge * std::pow(10, -rng_.between(0, 3));
        const double size = rng_.below(2) == 0 ? 0x1p-52 : std::pow(10, -rng_.between(4, 9));
        return edge * (1 + size * (1.0 * rng_.below(5) - 2));
    }

    Vector next_to(const Vector &old) {
        const size_t kind = rng_.below(12);
        if (kind < 3)
            return anywhere();
        if (kind == 3)
            return rng_.below(2) == 0 ? old : plus(old, 1e-7 * reach_, any_direction());
        if (kind == 4 && !job_.box && dot(old, old) < reach_ * reach_) // about the observer
            return plus(plus({}, -1, old), rng_.below(3) * 1e-3 * reach_, any_direction());

        const double first = near_edge(job_.edges);
        const double second = job_.mode == Mode::s ? rng_.between(0, 1) : near_edge(job_.edges2);
        const double mu = kind == 5 ? 1 : std::min(second, 1.0);
        const double pi = job_.mode == Mode::rppi ? second : first * mu;
        const double rp = job_.mode == Mode::rppi ? first : first * std::sqrt(1 - mu * mu);
        Vector sight = unit(old);
        if (job_.los != LineOfSight::midpoint)
            (sight = {})[static_cast<size_t>(job_.los)] = 1;
        const Vector any = any_direction();
        Vector across = unit(plus(any, -dot(any, sight), sight));
        if (job_.los == LineOfSight::midpoint && rp < 2 * std::sqrt(dot(old, old))) {
            // Turn both, so that the line of sight runs through the middle of the pair.
            const double sine = rp / 2 / std::sqrt(dot(old, old));
            const double cosine = std::sqrt(1 - sine * sine);
            const Vector turned = plus(plus({}, cosine, sight), sine, across);
            across = plus(plus({}, cosine, across), -sine, sight);
            sight = turned;
        }
        return plus(plus(old, rng_.below(2) == 0 ? pi : -pi, sight), rp, across);
    }

    Case &job_;
    Rng &rng_;
    double reach_;
    Vector sides_{}, corner_{};
};

Case awkward_case(unsigned seed) {
    Rng rng(seed);
    Case job{.mode = static_cast<Mode>(seed % 3), .cross = rng.below(2) == 0};
    job.los = seed / 3 % 3 == 0 ? LineOfSight::midpoint : static_cast<LineOfSight>(rng.below(3));
    if (seed / 3 % 3 == 1)
        job.box.emplace();
    const double reach = std::array{1.0, 150.0, 0.37, 1e-15, 1e18}[rng.below(5)];
    const auto part = [&] { return rng.below(2) == 0 ? 1 : rng.between(0.05, 1); };
    job.edges = awkward_edges(rng, reach * (job.mode == Mode::rppi ? part() : 1));
    if (job.mode != Mode::s)
        job.edges2 = awkward_edges(rng, part() * (job.mode == Mode::rppi ? reach : 1));
    job.patches = rng.below(3) == 0 ? 4 : 0;

    Scatter scatter(job, rng, reach);
    for (Sky *sky : {&job.a, &job.b}) {
        scatter.fill(*sky, rng.below(8) == 0 ? rng.below(70) : 200 + rng.below(1000));
        const bool weighted = rng.below(3) == 0;
        for (const Vector &point : sky->points) {
            // Sums of products of eighths are exact, in whatever order.
            if (weighted)
                sky->weights.push_back((1.0 * rng.below(20) - 3) / 8);
            if (job.patches > 0) // two that touch, one that lies all over them, and an empty one
                sky->patches.push_back(rng.below(9) == 0 ? 3 : point[0] > sky->points[0][0]);
        }
    }
    return job;
}

std::string refusal(const Case &job) {
    try {
        static_cast<void>(job.count());
    } catch (const std::invalid_argument &error) {
        return error.what();
    }
    return "none";
}

Test(space, equals_brute_force_on_every_instruction_set) {
    const std::vector<int64_t> targets = every_target();
    const unsigned seeds = seed_count(270);
    unsigned busy = 0;
    for (unsigned seed = 0; seed < seeds; ++seed) {
        const Case job = awkward_case(seed);
        const std::vector<pairs::Sum> expected = job.brute_force();
        busy += std::ranges::any_of(expected, &pairs::Sum::pairs) ? 1 : 0;
        for (const int64_t target : targets) {
            hwy::SetSupportedTargetsForTest(target);
            const std::vector<pairs::Sum> found = job.count(1 + seed % 2);
            cr_assert_eq(found.size(), expected.size());
            for (size_t i = 0; i < found.size(); ++i)
                if (found[i].pairs != expected[i].pairs || found[i].weight != expected[i].weight)
                    cr_assert_fail(
                        "seed %u, %s: cell %zu has %lu pairs of weight %g, not %lu of %g", seed,
                        hwy::TargetName(target & -target), i, found[i].pairs, found[i].weight,
                        expected[i].pairs, expected[i].weight);
        }
    }
    cr_assert_geq(busy, seeds * 8 / 10, "only %u of the cases have pairs", busy);
}

// Counts a case in a few uneven ranges of slices, which the kernels take in turn.
void add_up_slices(unsigned seed, const std::vector<std::unique_ptr<accel::Kernel>> &kernels) {
    static const std::vector<int64_t> targets = every_target();
    const Case awkward = awkward_case(seed);
    std::vector<pairs::Sum> left = awkward.brute_force();
    PairsJob job = awkward.as_job();
    job.values[SOFTHFI_PAIRS_KEY_A] = 2 * seed + 1;
    job.values[SOFTHFI_PAIRS_KEY_B] = 2 * seed + 2;
    Rng rng(seed);
    for (size_t first = 0, turn = seed; first < SOFTHFI_PAIRS_SLICES; ++turn) {
        const size_t count = std::min(1 + rng.below(3000), SOFTHFI_PAIRS_SLICES - first);
        job.values[SOFTHFI_PAIRS_FIRST_SLICE] = std::exchange(first, first + count);
        job.values[SOFTHFI_PAIRS_SLICE_COUNT] = count;
        hwy::SetSupportedTargetsForTest(targets[rng.below(targets.size())]);
        const Bins bins = job.run_on(*kernels[turn % kernels.size()]);
        for (size_t i = 0; i < left.size(); ++i)
            left[i] += -pairs::Sum{bins.at(i).pairs, bins[i].weight, bins[i].angle};
    }
    for (size_t i = 0; i < left.size(); ++i)
        if (left[i].pairs != 0 || left[i].weight != 0 || left[i].angle != 0)
            cr_assert_fail("seed %u: cell %zu lacks %ld pairs of weight %g", seed, i,
                           static_cast<long>(left[i].pairs), left[i].weight);
}

void hold_kernels_to_brute_force(std::initializer_list<accel::Settings> accelerators,
                                 unsigned seeds) {
    std::vector<std::unique_ptr<accel::Kernel>> kernels;
    for (const accel::Settings &settings : accelerators)
        kernels.push_back(accel::make_pairs3d(settings));
    for (unsigned seed = 0; seed < seed_count(seeds); ++seed)
        add_up_slices(1000 + seed, kernels);
}

Test(space, slices_from_unlike_cpu_accelerators_add_up_to_brute_force) {
    hold_kernels_to_brute_force({{"cpu", 1}, {"cpu", 3}}, 54);
}

Test(space, slices_from_the_reference_add_up_to_brute_force) {
    hold_kernels_to_brute_force({{"reference", 1}, {"reference", 2}}, 54);
}

Test(space, opencl_equals_brute_force) {
    need_opencl();
    hold_kernels_to_brute_force({{"opencl:0", 1}}, 108);
}

Test(space, slices_from_opencl_and_the_cpu_add_up_to_brute_force) {
    need_opencl();
    hold_kernels_to_brute_force({{"opencl:0", 2}, {"cpu", 1}}, 27);
}

// The cells' numbers are then the largest that floats must hold, and no device has the local
// memory.
void count_in_the_most_bins(const char *engine) {
    Case job{.mode = Mode::smu};
    for (int i = 0; i <= 10'000; ++i)
        job.edges.push_back(i / 1e4);
    for (int i = 0; i <= 100; ++i)
        job.edges2.push_back(i / 1e2);
    Rng rng(1);
    for (int i = 0; i < 500; ++i) {
        job.a.points.push_back({rng.between(0, 1), rng.between(0, 1), rng.between(0, 1)});
        job.a.weights.push_back(i % 8 / 8.0);
    }
    const Bins found = job.as_job().run_on(*accel::make_pairs3d({engine, 1}));
    const auto equal = [](const softhfi_pairs_bin &bin, const pairs::Sum &sum) {
        return bin.pairs == sum.pairs && bin.weight == sum.weight;
    };
    cr_assert(std::ranges::equal(found, job.brute_force(), equal));
}

Test(space, the_cpu_counts_in_the_most_bins) {
    count_in_the_most_bins("cpu");
}

Test(space, opencl_counts_in_the_most_bins) {
    need_opencl();
    count_in_the_most_bins("opencl:0");
}

Test(space, a_leaf_may_have_more_neighbours_than_are_binned_at_once) {
    Case job{.edges = {0, 0.5, 2}, .cross = true};
    Rng rng(1);
    // One leaf of the first set reaches all of the second.
    for (Sky *sky : {&job.a, &job.b})
        for (size_t i = 0; i < 140'000; ++i)
            sky->points.push_back({rng.between(0, 1), 0, sky == &job.a && i >= 32 ? 100.0 : 0});
    const std::vector<pairs::Sum> found = job.count();
    job.a.points.resize(32);
    const std::vector<pairs::Sum> expected = job.brute_force();
    cr_assert_eq(found[0].pairs, expected[0].pairs);
    cr_assert_eq(found[0].pairs + found[1].pairs, 32 * 140'000U);
}

Test(space, a_tally_holds_more_pairs_than_a_cell_can) {
    pairs::Tally tally({Mode::s, {0, 1}, {}, LineOfSight::z, {}}, false);
    std::array<pairs::Sum, 1> one, two;
    for (int round = 0; round < 10; ++round) {
        tally.counts()[tally.row_stride()] += 1U << 30;
        tally.note_added(1U << 30);
        if (tally.full())
            tally.move_to(one, two);
    }
    cr_assert(tally.empty());
    cr_assert_eq(one[0].pairs, uint64_t{10} << 30);
    cr_assert_eq(two[0].pairs, uint64_t{10} << 30);
}

Test(space, refuses_points_that_have_no_right_count) {
    Case job{.box = Vector{4, 4, 4}, .edges = {0, 2}, .a = {{{0, 0, 0}, {1, 4, 1}}}};
    const auto says = [&](const char *words) {
        cr_expect(refusal(job).find(words) != std::string::npos, "%s", refusal(job).c_str());
    };
    says("none");
    job.a.points[1][1] = std::nextafter(4.0, 5.0);
    says("do not fit in the box: y runs");
    job.a.points[1][1] = NAN;
    says("point 1 has a coordinate or weight of nan");
    job.a.points[1][1] = 1;
    job.a.patches = {0, 2};
    job.patches = 2;
    says("point 1 is in region 2");
}

} // namespace
} // namespace softhfi::pairs_test::space
