#include "tests/util/accel/fixture.hpp"
#include "util/tpacf/pairs/thread_pool.hpp"

#include <criterion/criterion.h>
#include <functional>
#include <latch>
#include <sched.h>
#include <set>

namespace softhfi::pairs_test {
namespace {

// Pairs at 1, 2 and 3 degrees.
PairsJob three_points() {
    PairsJob job;
    for (const double ra : {0, 1, 3})
        job.a.add(ra * degree, 0);
    job.edges = {0, edge_at(1.5 * degree), edge_at(5 * degree)};
    return job;
}

int error_of(PairsJob &job, accel::Kernel &kernel) {
    try {
        job.run_on(kernel);
    } catch (const Error &error) {
        return error.code();
    }
    return 0;
}

// Programs that were built with the released header have these numbers in them.
Test(kernel, a_job_in_the_released_numbers_still_runs) {
    static_assert(std::string_view(SOFTHFI_PAIRS_KERNEL) == "pairs" && SOFTHFI_PAIRS_PLACES == 4 &&
                  SOFTHFI_PAIRS_BUFFERS == 8 && SOFTHFI_PAIRS_PARAMETERS == 7);
    PairsJob job = three_points();
    job.a.weights = {1, 2, 4};
    job.a.patches = {0, 0, 1};
    job.b.add(0.25 * degree, 0);
    job.b.patches = {1};
    // Cross, angles and pinning; 2 regions; all the slices; two keys; the first CPU.
    job.values = {7, 2, 0, 4096, 1, 2, 0};
    const softhfi_pairs_bin near{2, 3, degree}, far{1, 4, 2.75 * degree};
    const Bins expected{near, far, {}, {}, near, {}, {}, far, near, {}};
    for (const char *engine : {"cpu", "reference"}) {
        const std::string fault = difference(job.run_on(*accel::make_pairs({engine, 1})), expected);
        cr_expect(fault.empty(), "%s: %s", engine, fault.c_str());
    }
}

Test(kernel, a_set_with_a_key_is_read_once) {
    const auto kernel = accel::make_pairs({"cpu", 2});
    PairsJob job = three_points();
    job.values[SOFTHFI_PAIRS_FLAGS] = SOFTHFI_PAIRS_PIN;
    for (const uint64_t key : {1, 2, 1, 2}) {
        job.values[SOFTHFI_PAIRS_KEY_A] = key;
        cr_expect_eq(job.run_on(*kernel)[1].pairs, 2U);
    }
    cr_expect_eq(job.point_bytes_read, 2 * 3 * sizeof(Vector));

    job.a.points.pop_back();
    cr_expect_eq(error_of(job, *kernel), EINVAL, "key 2 stands for three points");
    job.values[SOFTHFI_PAIRS_KEY_A] = 2 + SOFTHFI_PAIRS_PLACES;
    cr_expect_eq(job.run_on(*kernel)[1].pairs, 0U);
}

// Within a set, later points have more partners, so a share that followed the stripe would be
// unfair.
Test(kernel, equal_ranges_of_slices_share_a_thin_stripe_evenly) {
    Rng rng(3);
    PairsJob job;
    constexpr uint64_t points = 100'000;
    constexpr unsigned parts = 8;
    while (job.a.points.size() < points)
        job.a.add(rng.between(0, 120 * degree), rng.between(0, arcmin));
    job.edges = {0, INFINITY};
    job.values[SOFTHFI_PAIRS_KEY_A] = 1;
    job.values[SOFTHFI_PAIRS_SLICE_COUNT] = SOFTHFI_PAIRS_SLICES / parts;
    const auto kernel = accel::make_pairs({"cpu", 1});
    for (unsigned part = 0; part < parts; ++part) {
        job.values[SOFTHFI_PAIRS_FIRST_SLICE] = part * SOFTHFI_PAIRS_SLICES / parts;
        const auto pairs = static_cast<double>(job.run_on(*kernel)[0].pairs);
        cr_expect_float_eq(pairs / (0.5 * points * (points - 1)), 1.0 / parts, 0.1 / parts,
                           "part %u has %.0f pairs", part, pairs);
    }
}

std::set<int> cpus_of_this_thread() {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    std::set<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
        if (CPU_ISSET(cpu, &mask))
            cpus.insert(cpu);
    return cpus;
}

// Each step waits for the others to start, so that every thread takes one.
std::vector<std::set<int>> cpus_of_members(const pairs::ThreadPool &pool) {
    std::vector<std::set<int>> cpus(pool.size());
    std::latch started(pool.size());
    pool.for_each(pool.size() + 1, [&](size_t index, unsigned thread) {
        cpus[thread] = cpus_of_this_thread();
        if (index < pool.size())
            started.arrive_and_wait();
    });
    return cpus;
}

Test(pool, threads_are_pinned_to_cpus_of_their_own_even_in_pools_of_one, .timeout = 240) {
    const std::set<int> all = cpus_of_this_thread();
    if (all.size() < 2)
        cr_skip_test("there is only one CPU");
    const auto pinned = cpus_of_members(pairs::ThreadPool(2, 0));
    cr_expect(pinned[0].size() == 1 && pinned[1].size() == 1 && pinned[0] != pinned[1]);
    for (const unsigned place : {0, 1})
        cr_expect(cpus_of_members(pairs::ThreadPool(1, place))[0] == pinned[place]);
    cr_expect(cpus_of_members(pairs::ThreadPool(2)) == (std::vector{all, all}));
    cr_expect(cpus_of_this_thread() == all);
}

Test(kernel, an_empty_set_has_no_pairs) {
    PairsJob job = three_points();
    job.values[SOFTHFI_PAIRS_FLAGS] = SOFTHFI_PAIRS_CROSS;
    for (const char *engine : {"cpu", "reference"}) {
        const auto kernel = accel::make_pairs({engine, 2});
        const std::string wrong = difference(job.run_on(*kernel), Bins(2));
        cr_expect_str_empty(wrong.c_str());
        std::swap(job.a, job.b);
    }
}

Test(kernel, a_cancelled_job_stops) {
    const auto kernel = accel::make_pairs({"cpu", 2});
    PairsJob job = three_points();
    job.values[SOFTHFI_PAIRS_KEY_A] = 1;
    job.run_on(*kernel);
    job.cancel = true;
    cr_expect_eq(error_of(job, *kernel), ECANCELED);
}

Test(kernel, bad_jobs_are_refused_and_the_next_one_runs) {
    const std::vector<std::function<void(PairsJob &)>> faults{
        [](PairsJob &job) { job.a.points[1][0] = NAN; },
        [](PairsJob &job) { job.a.points[1] = {1.0001, 0, 0}; },
        [](PairsJob &job) { job.a.weights.assign(2, 1); },
        [](PairsJob &job) { job.a.weights.assign(4, 1); },
        [](PairsJob &job) { job.a.weights.assign(3, INFINITY); },
        [](PairsJob &job) { job.edges.resize(1); },
        [](PairsJob &job) { job.edges[0] = -1; },
        [](PairsJob &job) { job.edges[1] = NAN; },
        [](PairsJob &job) { job.edges[2] = job.edges[1]; },
        [](PairsJob &job) { job.values[SOFTHFI_PAIRS_FLAGS] = 64; },
        [](PairsJob &job) { job.values[SOFTHFI_PAIRS_FIRST_SLICE] = SOFTHFI_PAIRS_SLICES; },
        [](PairsJob &job) { job.values[SOFTHFI_PAIRS_SLICE_COUNT] = ~uint64_t{0}; },
        [](PairsJob &job) { job.values[SOFTHFI_PAIRS_REGION_COUNT] = 10001; },
        [](PairsJob &job) {
            job.values[SOFTHFI_PAIRS_REGION_COUNT] = 2;
            job.a.patches = {0, 1, 2};
        },
    };
    const auto kernel = accel::make_pairs({"cpu", 1});
    for (size_t fault = 0; fault < faults.size(); ++fault) {
        PairsJob job = three_points();
        cr_expect_eq(job.run_on(*kernel)[0].pairs, 1U);
        faults[fault](job);
        cr_expect_eq(error_of(job, *kernel), EINVAL, "fault %zu", fault);
    }
}

} // namespace
} // namespace softhfi::pairs_test
