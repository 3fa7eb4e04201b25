#pragma once

#include <string>
#include <vector>

namespace softhfi {

using Arguments = std::vector<std::string>;

// Raises the limit on open files as far as this process may.
void allow_all_descriptors() noexcept;

// Replaces this process with the command. If that fails it says why and exits as a shell would:
// 127 if there is no such program, else 126.
[[noreturn]] void become(Arguments command);

// Runs the command as a child, passes it the signals that we are sent, and gives its wait status.
// Those signals stay blocked afterwards, so that none cuts short what remains to be done.
int supervise(const Arguments &command);

// Ends this process as a child with this wait status ended: by the same code or the same signal.
[[noreturn]] void end_as(int wait_status);

} // namespace softhfi
