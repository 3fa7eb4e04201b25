#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <sys/uio.h>

namespace softhfi {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

template <class T> Bytes bytes_of(const T &object) noexcept {
    return std::as_bytes(std::span(&object, 1));
}

// A buffer in a few pieces, none of them empty. It may describe another process's memory.
class IoList {
public:
    static constexpr size_t max_pieces = 8;

    IoList() noexcept = default;
    IoList(const void *base, size_t size) noexcept { append(base, size); }
    explicit IoList(std::span<const iovec> pieces) noexcept;

    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] std::span<const iovec> pieces() const noexcept {
        return {pieces_.data(), count_};
    }

    void append(const void *base, size_t size) noexcept;

    // Bytes past the end of the list are left out, in all three.
    [[nodiscard]] IoList slice(size_t offset, size_t size) const noexcept;
    void scatter(size_t offset, Bytes from) const noexcept;
    // The range in one piece: where it lies if it is contiguous, or else a copy in `scratch`.
    [[nodiscard]] Bytes gather(size_t offset, size_t size, std::byte *scratch) const noexcept;

private:
    size_t size_ = 0;
    size_t count_ = 0;
    std::array<iovec, max_pieces> pieces_{};
};

} // namespace softhfi
