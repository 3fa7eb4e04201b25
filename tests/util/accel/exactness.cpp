// Every engine against a brute force, on skies made to be awkward.

#include "tests/util/accel/fixture.hpp"

#include <criterion/criterion.h>
#include <hwy/targets.h>

namespace softhfi::pairs_test {
namespace {

enum class Shape {
    uniform,
    poles,
    seam,
    coincident,
    antipodes,
    smallest_edge,
    grid,
    clumps,
    count
};

void scatter(Sky &sky, Shape shape, Rng &rng) {
    const double ra = rng.between(0, 360 * degree);
    const double dec = std::asin(rng.between(-1, 1));
    const double sign = dec < 0 ? -1 : 1;
    const auto step = [&](size_t count) { return static_cast<double>(rng.below(count)); };
    switch (shape) {
    case Shape::poles:
        return sky.add(ra, sign * (90 - (step(8) == 0 ? 0 : rng.between(0, 0.5))) * degree);
    case Shape::seam:
        return sky.add((dec < 0 ? 360 : 0) * degree + sign * rng.between(0, arcmin), ra * arcmin);
    case Shape::coincident:
        return sky.add(1 + step(3) * arcmin, 0.5 + step(2) * degree);
    case Shape::antipodes: {
        const double spread = std::pow(10, -step(10));
        sky.add(1 + spread * ra / 7, 0.3 + spread * dec / 2);
        const Vector point = sky.points.back();
        return sky.points.push_back({-point[0], -point[1], -point[2]});
    }
    case Shape::smallest_edge:
        sky.add(ra * arcmin, dec * arcmin);
        return sky.add(ra * arcmin, dec * arcmin + 0.01 * arcmin * (1 + (step(5) - 2) * 1e-13));
    case Shape::grid:
        return sky.add(step(40) * degree, step(20) * degree);
    case Shape::clumps: {
        const double size = std::pow(10, -2 * step(5));
        return sky.add(2 + size * ra / 7, -0.7 + size * dec / 2);
    }
    default:
        return sky.add(ra, dec);
    }
}

Sky awkward_sky(Shape shape, Rng &rng, bool weights, uint64_t patches) {
    Sky sky;
    const size_t size = rng.below(6) == 0 ? 1 + rng.below(70) : 300 + rng.below(900);
    while (sky.points.size() < size)
        scatter(sky, shape, rng);
    const size_t masking = rng.below(3); // of nothing, of one side, or of nearly all
    for (const Vector &point : sky.points) {
        const bool masked =
            masking == 1 ? point[1] > sky.points[0][1] : masking == 2 && rng.below(8) != 0;
        if (weights)
            sky.weights.push_back(masked ? 0 : rng.between(-0.5, 2));
        if (patches > 0) // two that touch, one that lies all over them, and empty ones
            sky.patches.push_back(rng.below(9) == 0 ? 4 : point[2] > sky.points[0][2] ? 0 : 2);
    }
    return sky;
}

// Edges at the very separation of some pairs, and one ulp to either side.
std::vector<double> awkward_edges(const PairsJob &job, Rng &rng) {
    std::vector<double> edges = log_edges(0.01 * arcmin, 10000 * arcmin, rng.below(2) ? 30 : 3);
    const auto &others = (job.has(SOFTHFI_PAIRS_CROSS) ? job.b : job.a).points;
    for (int pair = 0; pair < 6; ++pair) {
        const double at = separation(job.a.points[rng.below(job.a.points.size())],
                                     others[rng.below(others.size())]);
        edges.insert(edges.end(), {std::nextafter(at, 0), at, std::nextafter(at, 5)});
    }
    if (rng.below(2) == 0)
        edges.insert(edges.end(), {0, edge_at(degree), 4, INFINITY});
    for (int crowd = rng.below(5) == 0 ? 300 : 0; crowd > 0; --crowd)
        edges.push_back(edge_at(crowd * arcmin));
    std::ranges::sort(edges);
    edges.erase(std::ranges::unique(edges).begin(), edges.end());
    if (rng.below(4) == 0)
        edges.resize(edges.size() / 2);
    return edges;
}

PairsJob awkward_job(unsigned seed) {
    Rng rng(seed);
    const auto shape = static_cast<Shape>(seed % static_cast<unsigned>(Shape::count));
    PairsJob job;
    const uint64_t patches = job.values[SOFTHFI_PAIRS_REGION_COUNT] = rng.below(3) == 0 ? 6 : 0;
    job.values[SOFTHFI_PAIRS_FLAGS] = rng.below(2) == 0 ? SOFTHFI_PAIRS_CROSS : 0;
    job.values[SOFTHFI_PAIRS_FLAGS] |= rng.below(6) == 0 ? SOFTHFI_PAIRS_ANGLES : 0;
    job.a = awkward_sky(shape, rng, rng.below(3) == 0, patches);
    job.b = awkward_sky(shape, rng, rng.below(3) == 0, patches);
    job.edges = awkward_edges(job, rng);
    return job;
}

// PAIRS_SEEDS asks for a longer search.
void hold_to_brute_force(const char *engine, unsigned seeds, const std::vector<int64_t> &targets) {
    const auto kernel = accel::make_pairs({engine, 3});
    for (unsigned seed = 0; seed < seed_count(seeds); ++seed) {
        PairsJob job = awkward_job(seed);
        const Bins expected = job.brute_force();
        for (const int64_t target : targets) {
            hwy::SetSupportedTargetsForTest(target);
            const std::string wrong = difference(job.run_on(*kernel), expected);
            cr_assert(wrong.empty(), "seed %u, %s: %s", seed, hwy::TargetName(target),
                      wrong.c_str());
        }
    }
}

void count_past_32_bits(const char *engine) {
    Rng rng(1);
    PairsJob job;
    constexpr uint64_t each = 66'000;
    for (uint64_t i = 0; i < 2 * each; ++i)
        job.a.add(static_cast<double>(i % 2) + rng.between(0, 1e-3), rng.between(0, 1e-3));
    job.edges = {0, edge_at(0.5), edge_at(2)};
    const Bins bins = job.run_on(*accel::make_pairs({engine, 2}));
    static_assert(each * (each - 1) > uint64_t{1} << 32);
    cr_expect_eq(bins[0].pairs, each * (each - 1));
    cr_expect_eq(bins[1].pairs, each * each);
}

Test(exactness, cpu_equals_brute_force_on_every_instruction_set) {
    hold_to_brute_force("cpu", 40, every_target());
}

Test(exactness, reference_equals_brute_force) {
    hold_to_brute_force("reference", 16, {0});
}

Test(exactness, opencl_equals_brute_force) {
    need_opencl();
    hold_to_brute_force("opencl:0", 40, {0});
}

// Enough leaves and edges for several batches on each thread, and then nothing at all.
Test(exactness, opencl_equals_cpu_over_many_batches_and_none) {
    need_opencl();
    Rng rng(5);
    PairsJob job;
    while (job.a.points.size() < 60'000)
        scatter(job.a, Shape::uniform, rng);
    job.edges = log_edges(arcmin, 60 * arcmin, 150);
    const auto opencl = accel::make_pairs({"opencl:0", 2});
    const auto cpu = accel::make_pairs({"cpu", 2});
    for (const uint64_t flags : {uint64_t{0}, uint64_t{SOFTHFI_PAIRS_CROSS}}) {
        job.values[SOFTHFI_PAIRS_FLAGS] = flags;
        const Bins expected = job.run_on(*cpu);
        cr_expect_eq(expected.back().pairs > 0, flags == 0);
        const std::string wrong = difference(job.run_on(*opencl), expected);
        cr_expect_str_empty(wrong.c_str());
    }
}

Test(exactness, cpu_counts_past_32_bits) {
    count_past_32_bits("cpu");
}

Test(exactness, opencl_counts_past_32_bits) {
    need_opencl();
    count_past_32_bits("opencl:0");
}

// It takes the reference a minute, so it runs only in a longer search.
Test(exactness, reference_counts_past_32_bits) {
    if (seed_count(0) == 0)
        cr_skip_test("set PAIRS_SEEDS to run this");
    count_past_32_bits("reference");
}

// Ties are where instruction sets could sort differently, and slices would then overlap.
Test(exactness, slices_from_unlike_accelerators_add_up) {
    Rng rng(7);
    PairsJob job;
    while (job.a.points.size() < 5000)
        scatter(job.a, rng.below(2) == 0 ? Shape::grid : Shape::uniform, rng);
    job.edges = log_edges(degree, 100 * degree, 4);

    const std::vector<int64_t> targets = every_target();
    Bins total(job.cells());
    unsigned busy = 0;
    for (unsigned part = 0; part < 8; ++part) {
        hwy::SetSupportedTargetsForTest(targets[part % targets.size()]);
        job.values[SOFTHFI_PAIRS_FIRST_SLICE] = part * SOFTHFI_PAIRS_SLICES / 8;
        job.values[SOFTHFI_PAIRS_SLICE_COUNT] = SOFTHFI_PAIRS_SLICES / 8;
        const Bins bins = job.run_on(*accel::make_pairs({"cpu", 1 + part % 3}));
        busy += bins.back().pairs > 0 ? 1 : 0;
        for (size_t i = 0; i < total.size(); ++i)
            total[i] = {total[i].pairs + bins[i].pairs, total[i].weight + bins[i].weight, 0};
    }
    cr_expect_eq(busy, 8U);
    const std::string wrong = difference(total, job.brute_force());
    cr_expect_str_empty(wrong.c_str());
}

} // namespace
} // namespace softhfi::pairs_test
