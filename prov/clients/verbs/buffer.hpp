#pragma once

#include "prov/clients/verbs/limits.hpp"
#include "prov/clients/verbs/message.hpp"

#include <algorithm>
#include <sys/uio.h>

namespace softhfi::verbs {

// The program's memory that a work request names, once its keys have been checked.
class Buffer {
public:
    Buffer() noexcept {} // NOLINT(modernize-use-equals-default): that would clear `parts_`.
    Buffer(const void *start, size_t length) noexcept { append(start, length); }

    void append(const void *start, size_t length) noexcept {
        if (length > 0)
            parts_[count_++] = {const_cast<void *>(start), length};
        size_ += length;
    }

    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] std::span<const iovec> parts() const noexcept { return {parts_.data(), count_}; }

    // Calls `use` with the address and the length of each stretch of a range.
    void for_range(size_t offset, size_t length, auto &&use) const {
        for (const iovec *part = parts_.data(); length > 0; ++part) {
            const size_t skipped = std::min(offset, part->iov_len);
            const size_t used = std::min(length, part->iov_len - skipped);
            if (used > 0)
                use(static_cast<std::byte *>(part->iov_base) + skipped, used);
            offset -= skipped;
            length -= used;
        }
    }

    void read(size_t offset, std::span<std::byte> to) const noexcept;

    // A program may poll the end of a buffer, so the last word is stored after all the others.
    void write(size_t offset, Bytes from) const noexcept;

private:
    std::array<iovec, limits::sges> parts_;
    size_t count_ = 0;
    size_t size_ = 0;
};

} // namespace softhfi::verbs
