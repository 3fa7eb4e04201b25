#pragma once

#include "prov/base/io_list.hpp"

#include <atomic>

namespace softhfi {

// Memory that is kept coherent by page faults must be pinned while the kernel copies it, since a
// system call gets EFAULT where a load would wait. Whoever makes such memory installs these.
struct PinHooks {
    void (*pin)(const void *base, size_t size, bool write) noexcept;
    void (*unpin)(const void *base, size_t size, bool write) noexcept;
};
inline constinit std::atomic<const PinHooks *> pin_hooks{nullptr};

// Memory whose pages come and go installs this, which says if a buffer overlaps it. No peer may
// push there, since a cross-memory copy goes on writing to a page that has gone.
inline constinit std::atomic<bool (*)(iovec buffer) noexcept> paged_memory_hook{nullptr};

inline bool allows_push(iovec buffer) noexcept {
    const auto is_paged = paged_memory_hook.load(std::memory_order_acquire);
    return is_paged == nullptr || !is_paged(buffer);
}

// Pins a buffer, which must outlive this.
class Pin {
public:
    Pin(const IoList &buffer, bool write) noexcept
        : hooks_(pin_hooks.load(std::memory_order_acquire)), buffer_(buffer), write_(write) {
        if (hooks_ != nullptr)
            for (const iovec &piece : buffer_.pieces())
                hooks_->pin(piece.iov_base, piece.iov_len, write_);
    }
    Pin(const Pin &) = delete;
    Pin &operator=(const Pin &) = delete;
    ~Pin() {
        if (hooks_ != nullptr)
            for (const iovec &piece : buffer_.pieces())
                hooks_->unpin(piece.iov_base, piece.iov_len, write_);
    }

private:
    const PinHooks *hooks_;
    const IoList &buffer_;
    bool write_;
};

} // namespace softhfi
