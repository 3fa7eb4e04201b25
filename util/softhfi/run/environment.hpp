#pragma once

#include "util/common/installation.hpp"

#include <map>
#include <string>

namespace softhfi::command {

using Environment = std::map<std::string, std::string>;

// A variable of this process, or "" if it is not set.
std::string variable(const char *name);

// What makes libfabric load our provider and offer no other.
Environment provider_environment(const Installation &installation);

// The same and the user's `choices` of FI_SOFTHFI_* variables, with a job key, and with what makes
// every MPI either use that provider on every host or fail.
Environment job_environment(const Installation &installation, Environment choices);

void apply(const Environment &environment);

// Commands with which a POSIX shell would apply it.
std::string shell_commands(const Environment &environment);

} // namespace softhfi::command
