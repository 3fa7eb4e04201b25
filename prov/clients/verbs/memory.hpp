#pragma once

#include "prov/clients/verbs/buffer.hpp"
#include "prov/clients/verbs/object.hpp"

#include <deque>
#include <vector>

namespace softhfi::verbs {

class Device; // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.

struct ProtectionDomain final : ibv_pd, Object {
    explicit ProtectionDomain(ibv_context &owner) noexcept : ibv_pd{&owner} {}
};

// Nothing is registered with the provider for a region. A responder checks each access itself.
class MemoryRegion final : public ibv_mr, public Object {
public:
    MemoryRegion(Device &device, ProtectionDomain &domain, void *start, size_t size, uint64_t iova,
                 unsigned access);
    ~MemoryRegion() override;

    // Where a range lies, or null if the region does not allow the access.
    [[nodiscard]] std::byte *locate(uint64_t address, uint64_t size,
                                    unsigned access) const noexcept {
        const uint64_t offset = address - iova_;
        return (access & ~access_) == 0 && offset <= length && size <= length - offset
                   ? static_cast<std::byte *>(addr) + offset
                   : nullptr;
    }

private:
    Device &device_;
    Use<ProtectionDomain> domain_;
    uint64_t iova_;
    unsigned access_;
};

// Finds regions by their keys. A key is a place in the table, and 8 bits that change at each use of
// that place, so a stale key or one that is off by one finds nothing. Each table scrambles its
// keys, so that a program which takes its own key for its peer's finds nothing either.
class MemoryTable {
public:
    MemoryTable();

    uint32_t add(MemoryRegion &region);
    void remove(uint32_t key) noexcept;

    [[nodiscard]] std::byte *locate(const ibv_pd &domain, uint32_t key, uint64_t address,
                                    uint64_t size, unsigned access) const noexcept {
        const size_t place = place_of(key);
        if (place >= entries_.size())
            return nullptr;
        const auto [region, current_key] = entries_[place];
        return region != nullptr && current_key == key && region->pd == &domain
                   ? region->locate(address, size, access)
                   : nullptr;
    }

    // Appends the first `size` bytes of a scatter list. False if one of their entries is invalid.
    bool locate(const ibv_pd &domain, std::span<const ibv_sge> list, uint64_t size, unsigned access,
                Buffer &buffer) const noexcept;

private:
    struct Entry {
        MemoryRegion *region;
        uint32_t key;
    };

    [[nodiscard]] uint32_t place_of(uint32_t key) const noexcept { return (key ^ salt_) >> 8; }

    uint32_t salt_ = 0;
    std::vector<Entry> entries_;
    std::deque<uint32_t> free_places_;
};

inline uint64_t total_length(std::span<const ibv_sge> list) noexcept {
    uint64_t length = 0;
    for (const ibv_sge &entry : list)
        length += entry.length;
    return length;
}

} // namespace softhfi::verbs
