// Stress tests whose results are all known beforehand. Each throws an Error at the first wrong
// result. Otherwise it returns its counters, which show what it exercised.
#pragma once

#include "util/cxl/verify/testbed.hpp"

namespace softhfi::cxl {

// The host and three devices with tiny caches and bad links make random accesses of every kind,
// many at once, and each is compared with a flat memory.
CounterSet random_run(uint64_t seed, unsigned accesses, Rules rules = {});

// Two host threads and three device processes add to one counter, and each to its own byte of the
// same line.
CounterSet contention(Region::Mode mode, unsigned rounds);

} // namespace softhfi::cxl
