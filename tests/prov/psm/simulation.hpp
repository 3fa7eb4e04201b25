#pragma once

#include <cstdint>

namespace softhfi::test {

// Runs a few endpoints through random operations, faults and shortages, all drawn from the seed,
// and checks what happened against a plain model of MPI's matching. Throws std::runtime_error if
// something was wrong, and otherwise returns a digest of every counter and the final time.
uint64_t simulate(uint64_t seed);

} // namespace softhfi::test
