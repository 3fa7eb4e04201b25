// An exhaustive search of the protocol: the home agent and the caches that we ship, on one line,
// with every order of accesses and of deliveries that the channels allow.
#pragma once

#include "prov/cxl/link/protocol.hpp"

#include <map>
#include <vector>

namespace softhfi::cxl {

struct SearchScope {
    static constexpr unsigned max_devices = 3;

    unsigned devices = 2;
    bool all_requests = true; // or else only loads, atomic swaps and evictions
    bool deaths = false;      // a device may die at any point
    Rules rules;
};

struct SearchResult {
    size_t states = 0;
    size_t steps = 0;
    // Each kind of violation, such as "M and S", "stale read" or "deadlock", and a shortest way to
    // it.
    std::map<std::string, std::vector<std::string>> violations;
};

SearchResult search(const SearchScope &scope);

} // namespace softhfi::cxl
