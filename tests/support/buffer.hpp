#pragma once

#include "prov/base/rng.hpp"
#include "tests/support/check.hpp"

#include <span>
#include <sys/uio.h>
#include <vector>

namespace softhfi::test {

using Bytes = std::vector<uint8_t>;

// Bytes that never repeat, so that a misplaced piece shows. A shorter pattern begins a longer one.
Bytes pattern(size_t size, uint64_t seed);

void require_same(std::span<const uint8_t> actual, std::span<const uint8_t> expected,
                  Where where = Where());

// Memory for the provider to read or write: in uneven, unaligned pieces, with a guard around each.
class Buffer {
public:
    Buffer() : Buffer(0) {}
    explicit Buffer(size_t size, size_t pieces = 1);
    Buffer(Buffer &&) = default;
    Buffer &operator=(Buffer &&) = default;

    [[nodiscard]] size_t size() const { return size_; }
    [[nodiscard]] const iovec *iov() const { return pieces_.data(); }
    [[nodiscard]] size_t pieces() const { return pieces_.size(); }
    // The first piece.
    [[nodiscard]] uint8_t *data() const { return static_cast<uint8_t *>(pieces_[0].iov_base); }

    void fill(std::span<const uint8_t> bytes);
    void wipe();
    [[nodiscard]] Bytes contents() const;

    // It has `expected` at `offset`. Every other byte, and every guard, is as wipe() left it.
    void require_holds(std::span<const uint8_t> expected, size_t offset = 0,
                       Where where = Where()) const;
    void require_untouched(Where where = Where()) const { require_holds({}, 0, where); }

private:
    size_t size_;
    Bytes storage_;
    std::vector<iovec> pieces_;
};

} // namespace softhfi::test
