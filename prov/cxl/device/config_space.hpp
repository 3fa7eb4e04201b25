#pragma once

#include "prov/base/io_list.hpp"
#include "prov/cxl/link/io.hpp"

#include <cstring>

namespace softhfi::cxl {

// A device's PCIe configuration space: the header, the PCI Express capability with the link's
// status, the CXL device DVSEC and the Flex Bus port DVSEC.
class ConfigSpace {
public:
    ConfigSpace(const LinkSettings &link, uint64_t memory_bytes) noexcept;

    // The range must lie within the space. Writes change only the bits that are writable.
    void read(size_t offset, MutableBytes into) const noexcept;
    void write(size_t offset, Bytes from) noexcept;

    [[nodiscard]] bool enabled(uint16_t protocol) const noexcept {
        return (word(dvsec::control) & protocol) != 0;
    }
    [[nodiscard]] bool caching_disabled() const noexcept {
        return (word(dvsec::control2) & dvsec::disable_caching) != 0;
    }
    // Whether the host has asked for a write-back of the whole cache. The bit reads as zero.
    bool take_write_back_request() noexcept;
    void set_cache_empty(bool empty) noexcept { set<uint16_t>(dvsec::status2, empty ? 1 : 0); }

private:
    [[nodiscard]] uint16_t word(size_t offset) const noexcept {
        uint16_t value = 0;
        std::memcpy(&value, &bytes_[offset], sizeof value);
        return value;
    }
    template <class Word> void set(size_t offset, uint64_t value) noexcept {
        std::memcpy(&bytes_[offset], &value, sizeof(Word));
    }
    void add_dvsec(size_t offset, unsigned id, size_t length, size_t next) noexcept;

    std::array<std::byte, io_space_bytes> bytes_{};
};

} // namespace softhfi::cxl
