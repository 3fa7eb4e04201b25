#pragma once

#include <chrono>
#include <optional>
#include <sys/types.h>
#include <vector>

// What the kernel says that real processes are doing. A thread that only lacks a CPU counts as
// busy, so none of this depends on the machine's load.
namespace softhfi::fabric {

enum class Activity : uint8_t {
    unknown, // it has ended, or we cannot see it
    asleep,  // all its threads wait for something other than a disk
    busy,
    stopped, // by a signal or a debugger
};

Activity activity_of(pid_t pid);
std::optional<std::chrono::nanoseconds> cpu_time_of(pid_t pid) noexcept;
std::vector<pid_t> own_descendants();

} // namespace softhfi::fabric
