#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/base/io_list.hpp"

#include <utility>

namespace softhfi {

// Memory for sharing that has no name in any file system, and whose size is sealed.
Descriptor create_shared_memory(const char *label, size_t size);

// Owns mapped pages, which start as zeros and which a child of fork() does not inherit.
class Mapping {
public:
    Mapping() noexcept = default;
    explicit Mapping(size_t size); // private
    // Throws unless `memory` is sealed at exactly `size`, so that no access can raise SIGBUS.
    Mapping(const Descriptor &memory, size_t size);
    Mapping(Mapping &&other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
    Mapping &operator=(Mapping other) noexcept {
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~Mapping();

    [[nodiscard]] std::byte *data() const noexcept { return bytes_.data(); }
    [[nodiscard]] MutableBytes bytes() const noexcept { return bytes_; }
    explicit operator bool() const noexcept { return !bytes_.empty(); }

    // Makes the whole pages from `offset` on read-only.
    void protect_from(size_t offset) const;

private:
    void map(size_t size, int flags, int fd);

    MutableBytes bytes_;
};

} // namespace softhfi
