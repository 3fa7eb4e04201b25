#include "prov/wire/cross_memory.hpp"

#include <sys/prctl.h>

namespace softhfi::wire {
namespace {

// Far less than the kernel needs to come round to a pid again.
constexpr Time proof_lifetime = std::chrono::milliseconds(10);

bool copy(decltype(process_vm_readv) call, pid_t pid, const IoList &local,
          const IoList &remote) noexcept {
    return call(pid, local.pieces().data(), local.pieces().size(), remote.pieces().data(),
                remote.pieces().size(), 0) == static_cast<ssize_t>(local.size());
}

} // namespace

void allow_copies_by_peers() noexcept {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // it fails only where there is no Yama to ask
}

bool CrossMemory::prove() noexcept {
    const Time now = SteadyClock().now();
    if (ever_proved_ && now - proved_at_ < proof_lifetime)
        return true;
    uint64_t value = 0;
    const IoList remote(reinterpret_cast<void *>(cookie_.address), sizeof value);
    if (!copy(process_vm_readv, pid_, {&value, sizeof value}, remote) || value != cookie_.value)
        return can_pull_ = can_push_ = false;
    proved_at_ = now;
    return ever_proved_ = true;
}

bool CrossMemory::pull(const IoList &to, const IoList &from) noexcept {
    return can_pull_ = can_pull_ && prove() && copy(process_vm_readv, pid_, to, from);
}

bool CrossMemory::push(const IoList &from, const IoList &to) noexcept {
    return can_push_ = can_push_ && prove() && copy(process_vm_writev, pid_, from, to);
}

} // namespace softhfi::wire
