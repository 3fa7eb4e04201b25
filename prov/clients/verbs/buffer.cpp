#include "prov/clients/verbs/buffer.hpp"

#include <atomic>

namespace softhfi::verbs {
namespace {

// memcpy() may store in any order, and may store a byte twice, which would undo the program's own
// reset of a flag. A copy of a constant size of up to 8 bytes is one store.
template <size_t Size>
bool store_last(std::byte *to, const std::byte *from, size_t length) noexcept {
    if (length < Size)
        return false;
    const size_t rest = length - Size;
    if (rest > 0)
        std::memcpy(to, from, rest);
    // This pairs with the program's own load of the last bytes.
    std::atomic_thread_fence(std::memory_order_release);
    std::memcpy(to + rest, from + rest, Size);
    return true;
}

} // namespace

void Buffer::read(size_t offset, std::span<std::byte> to) const noexcept {
    std::byte *next = to.data();
    for_range(offset, to.size(), [&](const std::byte *from, size_t length) {
        std::memcpy(next, from, length);
        next += length;
    });
}

void Buffer::write(size_t offset, Bytes from) const noexcept {
    const std::byte *next = from.data();
    for_range(offset, from.size(), [&](std::byte *to, size_t length) {
        if (!store_last<8>(to, next, length) && !store_last<4>(to, next, length) &&
            !store_last<2>(to, next, length))
            store_last<1>(to, next, length);
        next += length;
    });
}

} // namespace softhfi::verbs
