#pragma once

#include "util/common/installation.hpp"

#include <map>
#include <string>

namespace softhfi::command {

using Environment = std::map<std::string, std::string>;

// A variable of this process, or "" if it is not set.
std::string variable(const char *name);

// The variables that make libfabric load our provider and offer no other.
Environment provider_environment(const Installation &installation);

// Those variables, the user's `choices` of FI_SOFTHFI_* variables, a job key, and the settings that
// make every MPI either use our provider on every host or fail. With `verbs`, the job
// also gets the device softhfi0.
Environment job_environment(const Installation &installation, Environment choices, bool verbs);

void apply(const Environment &environment);

// Commands with which a POSIX shell would apply it.
std::string shell_commands(const Environment &environment);

} // namespace softhfi::command
