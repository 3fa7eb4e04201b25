// Litmus tests: a few loads and stores on each of several agents, and an outcome that coherent,
// ordered memory never gives.
#pragma once

#include "util/cxl/verify/testbed.hpp"

#include <set>

namespace softhfi::cxl {

struct LitmusResult {
    const char *name;
    unsigned forbidden_seen = 0; // rounds
    std::set<unsigned> outcomes; // the others that were seen
    unsigned allowed = 0;        // how many others there are
};

// Message passing, store buffering, read-read and IRIW. Each runs once with the host in each part,
// and once with devices in them all.
std::vector<LitmusResult> litmus_seeded(uint64_t seed, unsigned rounds, Rules rules);
std::vector<LitmusResult> litmus_in_processes(Region::Mode mode, unsigned rounds, Rules rules);
// The same tests on two hosts and two devices, which draw their parts anew in each round.
std::vector<LitmusResult> litmus_across_hosts(Region::Mode mode, unsigned rounds, Rules rules);

} // namespace softhfi::cxl
