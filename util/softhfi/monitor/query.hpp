#pragma once

#include "util/common/json.hpp"

#include <chrono>
#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

namespace softhfi::command {

// The answer of one domain of a live process.
struct DomainReport {
    std::string name; // of its socket, which no other domain ever has
    pid_t pid;        // 0 if it is in a PID namespace that we cannot see
    std::string command;
    Json answer; // null if it did not answer
};

// Asks all of this user's domains in this network namespace, or only those of one process and its
// descendants. A process that is stopped cannot answer, and the others must answer within
// `timeout`. The result is in order of pid.
std::vector<DomainReport> query_domains(std::chrono::milliseconds timeout,
                                        std::optional<pid_t> ancestor = std::nullopt);

bool is_stopped(pid_t pid);

} // namespace softhfi::command
