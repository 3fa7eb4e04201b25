#pragma once

#include "prov/base/descriptor.hpp"

#include <string>
#include <sys/types.h>
#include <vector>

namespace softhfi::accel {

// Where `softhfi accel` is: beside this library's installation or build, or else where it was
// configured to go. Throws if it is in none of those places.
std::string accelerator_program();

// A program that we started. It ends, at the latest, with this object.
class Process {
public:
    // It gets `fd` as its descriptor `as`, no input, and no others but its output and errors.
    Process(const std::vector<std::string> &arguments, const Descriptor &fd, int as);
    Process(const Process &) = delete;
    Process &operator=(const Process &) = delete;
    ~Process();

    [[nodiscard]] pid_t pid() const noexcept { return pid_; }
    // Waits up to that long for it to end by itself.
    void await_exit(int timeout_ms) const noexcept;

private:
    pid_t pid_ = 0;
    Descriptor handle_; // a pidfd, since the application may reap it and its number be reused
};

} // namespace softhfi::accel
