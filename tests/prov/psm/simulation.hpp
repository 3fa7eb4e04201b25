#pragma once

#include <cstdint>
#include <string>

namespace softhfi::test {

// Runs a few endpoints through random operations, faults and shortages, all drawn from the seed,
// and checks what happened against a plain model of MPI's matching. Returns what was wrong, or
// nothing. `digest` is set from every counter and the final time.
std::string simulate(uint64_t seed, uint64_t *digest = nullptr);

} // namespace softhfi::test
