#include "tests/support/buffer.hpp"

#include <algorithm>
#include <cstring>

namespace softhfi::test {
namespace {

constexpr uint8_t blank = 0xee;
constexpr size_t guard_size = 37;

bool is_blank(std::span<const uint8_t> bytes) {
    return bytes.empty() || (bytes[0] == blank &&
                             std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

} // namespace

// Checking these accesses would be most of a sanitized test's work.
[[gnu::no_sanitize("address", "undefined", "thread")]] Bytes pattern(size_t size, uint64_t seed) {
    Bytes bytes(size + sizeof(uint64_t));
    uint8_t *const start = bytes.data();
    uint64_t word = Rng(seed).next();
    for (size_t at = 0; at < size; at += sizeof word) {
        word += 0x9e3779b97f4a7c15;
        std::memcpy(start + at, &word, sizeof word);
    }
    bytes.resize(size);
    return bytes;
}

void require_same(std::span<const uint8_t> actual, std::span<const uint8_t> expected, Where where) {
    require_eq(actual.size(), expected.size(), where);
    if (std::equal(actual.begin(), actual.end(), expected.begin()))
        return;
    const auto [got, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin());
    fail("byte " + std::to_string(got - actual.begin()) + " of " + std::to_string(actual.size()) +
             " is " + std::to_string(*got) + (*got == blank ? " (blank)" : "") + ", expected " +
             std::to_string(*wanted),
         where);
}

Buffer::Buffer(size_t size, size_t pieces)
    : size_(size), storage_(size + (pieces + 1) * guard_size, blank) {
    uint8_t *at = storage_.data() + guard_size;
    for (size_t index = 1; index <= pieces; ++index) {
        // Each takes a third of what is left, but the third is empty and the last takes it all.
        size_t length = index == 3 ? 0 : (size + 2) / 3;
        if (index == pieces)
            length = size;
        pieces_.push_back({at, length});
        at += length + guard_size;
        size -= length;
    }
}

void Buffer::fill(std::span<const uint8_t> bytes) {
    for (const iovec &piece : pieces_) {
        const size_t length = std::min(piece.iov_len, bytes.size());
        std::copy_n(bytes.begin(), length, static_cast<uint8_t *>(piece.iov_base));
        bytes = bytes.subspan(length);
    }
}

void Buffer::wipe() {
    std::memset(storage_.data(), blank, storage_.size());
}

Bytes Buffer::contents() const {
    Bytes bytes;
    bytes.reserve(size_);
    for (const iovec &piece : pieces_) {
        const auto *start = static_cast<const uint8_t *>(piece.iov_base);
        bytes.insert(bytes.end(), start, start + piece.iov_len);
    }
    return bytes;
}

void Buffer::require_holds(std::span<const uint8_t> expected, size_t offset, Where where) const {
    require_le(offset + expected.size(), size_, where);
    const Bytes joined = pieces() > 1 ? contents() : Bytes();
    const std::span<const uint8_t> all(pieces() > 1 ? joined.data() : data(), size_);
    require_same(all.subspan(offset, expected.size()), expected, where);
    require(is_blank(all.first(offset)) && is_blank(all.subspan(offset + expected.size())),
            "the rest of the buffer is untouched", where);

    bool guarded = is_blank({storage_.data(), guard_size});
    for (const iovec &piece : pieces_)
        guarded &= is_blank({static_cast<uint8_t *>(piece.iov_base) + piece.iov_len, guard_size});
    require(guarded, "nothing is written around the buffer", where);
}

} // namespace softhfi::test
