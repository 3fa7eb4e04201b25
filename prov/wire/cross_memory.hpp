#pragma once

#include "prov/base/clock.hpp"
#include "prov/base/io_list.hpp"

#include <sys/types.h>

namespace softhfi::wire {

// A number at an address, by which a process shows that a pid is its own.
struct Cookie {
    uint64_t address;
    uint64_t value;
};

// Lets this user's other processes copy to and from this one, as they may where the kernel has no
// Yama. Yama's default lets only a process's ancestors do so, and ranks are siblings.
void allow_copies_by_peers() noexcept;

// Copies to and from another process's memory, where the kernel allows it. A pid can be reused,
// so its cookie is read before the first copy, and again whenever that proof has aged.
class CrossMemory {
public:
    CrossMemory() noexcept = default; // refuses everything
    CrossMemory(pid_t pid, Cookie cookie) noexcept
        : pid_(pid), cookie_(cookie), can_pull_(pid > 0), can_push_(pid > 0) {}

    // Each turns false for good at its first failure.
    [[nodiscard]] bool can_pull() noexcept { return can_pull_ && (ever_proved_ || prove()); }
    [[nodiscard]] bool can_push() noexcept { return can_push_ && (ever_proved_ || prove()); }

    bool pull(const IoList &to, const IoList &from) noexcept;
    bool push(const IoList &from, const IoList &to) noexcept;

private:
    bool prove() noexcept;

    pid_t pid_ = 0;
    Cookie cookie_{};
    Time proved_at_{};
    bool ever_proved_ = false;
    bool can_pull_ = false;
    bool can_push_ = false;
};

} // namespace softhfi::wire
