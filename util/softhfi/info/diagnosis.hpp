#pragma once

#include "util/common/installation.hpp"

#include <string>

namespace softhfi::command {

struct Finding {
    bool good;
    std::string text; // what was found and, if it is not good, why
};

// Whether the libfabric that a program would load is there, and which it is.
Finding diagnose_libfabric();

// Whether that libfabric offers the provider under `softhfi run`. It changes the environment.
Finding diagnose_provider(const Installation &installation);

// Whether one of this user's processes may copy another's memory, found by trying.
Finding diagnose_cross_memory_copy();

} // namespace softhfi::command
