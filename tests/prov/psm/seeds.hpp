#pragma once

#include <cinttypes>
#include <criterion/criterion.h>
#include <cstdlib>
#include <string>
#include <utility>

namespace softhfi::test {

// One run of a simulation. It returns what was wrong, or nothing, and may give a digest of the run.
using Simulate = std::string(uint64_t seed, uint64_t *digest);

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
        const std::string wrong = simulate(seed, nullptr);
        failures += wrong.empty() ? 0 : 1;
        if (!wrong.empty())
            cr_expect_fail("%s; replay it with SOFTHFI_SEEDS=%" PRIu64, wrong.c_str(), seed);
    }
}

inline void expect_seeds_to_replay(Simulate &simulate, uint64_t seeds) {
    uint64_t previous = 0;
    for (uint64_t seed = 1; seed <= seeds; ++seed) {
        uint64_t once = 0;
        uint64_t again = 1;
        simulate(seed, &once);
        simulate(seed, &again);
        cr_expect_eq(once, again, "seed %" PRIu64, seed);
        cr_expect_neq(once, std::exchange(previous, once));
    }
}

} // namespace softhfi::test
