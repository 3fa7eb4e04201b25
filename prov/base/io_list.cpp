#include "prov/base/io_list.hpp"

#include <algorithm>
#include <cassert>
#include <cstring>

namespace softhfi {
namespace {

// Calls visit(address, length) for each contiguous part of a range.
void for_each_part(std::span<const iovec> pieces, size_t offset, size_t size, auto &&visit) {
    for (const iovec &piece : pieces) {
        if (size == 0)
            return;
        if (offset >= piece.iov_len) {
            offset -= piece.iov_len;
            continue;
        }
        const size_t length = std::min(size, piece.iov_len - offset);
        // Integer arithmetic, since the address may be another process's.
        visit(reinterpret_cast<std::byte *>(reinterpret_cast<uintptr_t>(piece.iov_base) + offset),
              length);
        size -= length;
        offset = 0;
    }
}

} // namespace

void IoList::append(const void *base, size_t size) noexcept {
    if (size == 0)
        return;
    size_ += size;
    if (count_ > 0) {
        iovec &last = pieces_[count_ - 1];
        if (reinterpret_cast<uintptr_t>(last.iov_base) + last.iov_len ==
            reinterpret_cast<uintptr_t>(base)) {
            last.iov_len += size;
            return;
        }
    }
    assert(count_ < max_pieces);
    pieces_[count_++] = {const_cast<void *>(base), size};
}

IoList IoList::slice(size_t offset, size_t size) const noexcept {
    IoList result;
    for_each_part(pieces(), offset, size,
                  [&](std::byte *at, size_t length) { result.append(at, length); });
    return result;
}

void IoList::scatter(size_t offset, Bytes from) const noexcept {
    for_each_part(pieces(), offset, from.size(), [&](std::byte *at, size_t length) {
        std::memcpy(at, from.data(), length);
        from = from.subspan(length);
    });
}

void IoList::copy_out(size_t offset, MutableBytes to) const noexcept {
    for_each_part(pieces(), offset, to.size(), [&](const std::byte *at, size_t length) {
        std::memcpy(to.data(), at, length);
        to = to.subspan(length);
    });
}

Bytes IoList::gather(size_t offset, size_t size, std::byte *scratch) const noexcept {
    Bytes whole;
    for_each_part(pieces(), offset, size, [&](const std::byte *at, size_t length) {
        if (whole.empty()) {
            whole = {at, length};
            return;
        }
        if (whole.data() != scratch)
            std::memcpy(scratch, whole.data(), whole.size());
        std::memcpy(scratch + whole.size(), at, length);
        whole = {scratch, whole.size() + length};
    });
    return whole;
}

} // namespace softhfi
