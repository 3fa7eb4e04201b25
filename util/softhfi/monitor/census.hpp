#pragma once

#include "util/common/json.hpp"

#include <chrono>
#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

namespace softhfi::command {

// What one domain of a live process has said.
struct DomainReport {
    std::string name; // of its socket, which no other domain ever has
    pid_t pid;        // 0 if it is in a PID namespace that we cannot see
    std::string command;
    Json said; // null if it did not answer
};

// Asks all of this user's domains in this network namespace, or only those of one process. A
// process that is stopped cannot answer, and the rest have `patience` to. The result is in order of
// pid.
std::vector<DomainReport> take_census(std::chrono::milliseconds patience,
                                      std::optional<pid_t> only = std::nullopt);

bool is_stopped(pid_t pid);

} // namespace softhfi::command
