#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <vector>

namespace softhfi {

using Arguments = std::vector<std::string>;

// Raises the limit on open files as far as this process may.
void allow_all_descriptors() noexcept;

// Replaces this process with the command. If that fails it says why and exits as a shell would:
// 127 if there is no such program, else 126.
[[noreturn]] void become(Arguments command);

// Starts the command as a child with this signal mask. The child calls `prepare` first, and is sent
// SIGTERM if we die.
pid_t start_child(const Arguments &command, const sigset_t &mask,
                  const std::function<void()> &prepare);

// True for a signal from the keyboard. That reaches the child too, and must not be relayed: mpirun
// takes a second one as an order to quit without cleaning up.
bool was_typed(int number, int code) noexcept;

// The word as a shell must be given it, in quotes if it needs them.
std::string shell_word(const std::string &word);

// Runs the command as a child, passes it the signals that we are sent, and gives its wait status.
// Those signals stay blocked afterwards, so that none cuts short what remains to be done.
int supervise(const Arguments &command);

// Ends this process as a child with this wait status ended: by the same code or the same signal.
[[noreturn]] void end_as(int wait_status);

} // namespace softhfi
