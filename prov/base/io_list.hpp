#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <sys/uio.h>

namespace softhfi {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

template <class T> Bytes bytes_of(const T &object) noexcept {
    return std::as_bytes(std::span(&object, 1));
}

template <class Vector> void append(Vector &to, std::convertible_to<Bytes> auto... parts) {
    (to.insert(to.end(), Bytes(parts).begin(), Bytes(parts).end()), ...);
}

// Copies a T from the front of `bytes`, and drops it from them. False if there are too few.
template <class T> [[nodiscard]] bool take(Bytes &bytes, T &into) noexcept {
    if (bytes.size() < sizeof(T))
        return false;
    std::memcpy(&into, bytes.data(), sizeof(T));
    bytes = bytes.subspan(sizeof(T));
    return true;
}

// A buffer in a few pieces, none of them empty. It may describe another process's memory.
class IoList {
public:
    static constexpr size_t max_pieces = 8;

    IoList() noexcept {} // NOLINT: pieces past the count stay unset, even in IoList{}
    IoList(const void *base, size_t size) noexcept
        : size_(size), count_(size > 0 ? 1 : 0) { // NOLINT: as above
        pieces_[0] = {const_cast<void *>(base), size};
    }

    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] std::span<const iovec> pieces() const noexcept {
        return {pieces_.data(), count_};
    }

    void append(const void *base, size_t size) noexcept; // joins neighbouring pieces

    // Bytes past the end of the list are left out, in all of these.
    [[nodiscard]] IoList slice(size_t offset, size_t size) const noexcept;
    void scatter(size_t offset, Bytes from) const noexcept;
    void copy_out(size_t offset, MutableBytes to) const noexcept;
    // The range in one piece: where it lies if it is contiguous, or else a copy in `scratch`.
    [[nodiscard]] Bytes gather(size_t offset, size_t size, std::byte *scratch) const noexcept;

private:
    size_t size_ = 0;
    size_t count_ = 0;
    std::array<iovec, max_pieces> pieces_;
};

} // namespace softhfi
