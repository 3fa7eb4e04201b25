#pragma once

#include <cstdint>
#include <optional>

namespace softhfi::command {

struct TopOptions {
    double interval = 1;           // seconds
    std::optional<uint64_t> count; // unset: until interrupted on a terminal, and otherwise one
    bool json = false;
};

// `softhfi top`.
void top(const TopOptions &options);

} // namespace softhfi::command
