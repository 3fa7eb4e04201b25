#pragma once

#include <cstdint>

namespace softhfi::cxl {

struct CheckSettings {
    enum class Depth : uint8_t { quick, normal, thorough };

    Depth depth = Depth::normal;
    uint64_t seed = 1;
    bool verbose = false; // print the steps that lead to each violation
};

// Prints a line for each check. True if all passed.
bool check(const CheckSettings &settings);

} // namespace softhfi::cxl
