#pragma once

#include <cinttypes>
#include <criterion/criterion.h>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace softhfi::test {

// One run of a simulation. It returns a digest of the run, or throws what was wrong.
using Simulate = uint64_t(uint64_t seed);

// SOFTHFI_SEEDS=N replays one seed, and SOFTHFI_SEEDS=N-M runs a range.
inline void expect_seeds_to_pass(Simulate &simulate) {
    const char *text = std::getenv("SOFTHFI_SEEDS");
#ifdef __SANITIZE_ADDRESS__
    text = text != nullptr ? text : "1001-1200";
#else
    text = text != nullptr ? text : "1-1000";
#endif
    char *end = nullptr;
    const uint64_t first = std::strtoull(text, &end, 10);
    const uint64_t last = *end == '-' ? std::strtoull(end + 1, nullptr, 10) : first;
    cr_assert_leq(first, last);
    unsigned failures = 0;
    for (uint64_t seed = first; seed <= last && failures < 10; ++seed) {
        try {
            simulate(seed);
        } catch (const std::runtime_error &wrong) {
            ++failures;
            cr_expect_fail("%s; replay it with SOFTHFI_SEEDS=%" PRIu64, wrong.what(), seed);
        }
    }
}

inline void expect_seeds_to_replay(Simulate &simulate, uint64_t seeds) {
    uint64_t previous = 0;
    for (uint64_t seed = 1; seed <= seeds; ++seed) {
        const uint64_t once = simulate(seed);
        const uint64_t again = simulate(seed);
        cr_expect_eq(once, again, "seed %" PRIu64, seed);
        cr_expect_neq(once, std::exchange(previous, once));
    }
}

} // namespace softhfi::test
