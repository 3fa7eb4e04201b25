#include "tests/prov/psm/simulation.hpp"

#include <cinttypes>
#include <criterion/criterion.h>
#include <cstdlib>
#include <utility>

namespace {

// SOFTHFI_SEEDS=N replays one seed, and SOFTHFI_SEEDS=N-M runs a range.
std::pair<uint64_t, uint64_t> chosen_seeds() {
    const char *text = std::getenv("SOFTHFI_SEEDS");
#ifdef __SANITIZE_ADDRESS__
    text = text != nullptr ? text : "1001-1200";
#else
    text = text != nullptr ? text : "1-1000";
#endif
    char *end = nullptr;
    const uint64_t first = std::strtoull(text, &end, 10);
    return {first, *end == '-' ? std::strtoull(end + 1, nullptr, 10) : first};
}

} // namespace

Test(simulation, random_runs_agree_with_the_model_of_matching) {
    const auto [first, last] = chosen_seeds();
    cr_assert_leq(first, last);
    unsigned failures = 0;
    for (uint64_t seed = first; seed <= last && failures < 10; ++seed) {
        const std::string wrong = softhfi::test::simulate(seed);
        failures += wrong.empty() ? 0 : 1;
        if (!wrong.empty())
            cr_expect_fail("%s; replay it with SOFTHFI_SEEDS=%" PRIu64, wrong.c_str(), seed);
    }
    cr_assert_eq(failures, 0U);
}

Test(simulation, a_seed_replays_exactly) {
    uint64_t previous = 0;
    for (uint64_t seed = 1; seed <= 10; ++seed) {
        uint64_t once = 0;
        uint64_t again = 1;
        softhfi::test::simulate(seed, &once);
        softhfi::test::simulate(seed, &again);
        cr_expect_eq(once, again);
        cr_expect_neq(once, std::exchange(previous, once));
    }
}
