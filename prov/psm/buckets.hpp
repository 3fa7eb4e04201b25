#pragma once

#include "prov/psm/message.hpp"

#include <bit>

namespace softhfi::psm {

// The part of a pattern that says which bits count. Patterns of one shape can share a hash table.
struct Shape {
    uint64_t ignore;
    bool any_source;

    static Shape of(const Pattern &pattern) noexcept {
        return {pattern.ignore, pattern.source == 0};
    }

    // Consecutive tags get consecutive values, so that their chains share cache lines.
    [[nodiscard]] uint64_t hash(uint64_t tag, uint64_t source) const noexcept {
        constexpr uint64_t golden = 0x9E3779B97F4A7C15;
        constexpr uint64_t run = 64;
        const uint64_t bits = tag & ~ignore;
        const uint64_t mixed = (bits / run + (any_source ? 0 : source * golden)) * golden;
        return ((mixed ^ mixed >> 32) * golden >> 32) + bits % run;
    }

    bool operator==(const Shape &) const = default;
};

// The chains of a hash table. Each keeps the order in which its items were added.
template <class T, class Tag = void> class Buckets {
public:
    [[nodiscard]] size_t size() const noexcept { return size_; }

    // Forgets all items, and makes room for this many. If it throws, nothing has changed.
    void reset(size_t items) {
        const size_t size = std::bit_ceil(std::max<size_t>(items, 64));
        chains_ = std::make_unique<List<T, Tag>[]>(size);
        size_ = size;
    }

    List<T, Tag> &operator[](uint64_t hash) noexcept { return chains_[hash & (size_ - 1)]; }

private:
    std::unique_ptr<List<T, Tag>[]> chains_;
    size_t size_ = 0;
};

// Nearly every match is near the front of its queue, so hashing starts only past this many.
constexpr unsigned scan_limit = 8;

} // namespace softhfi::psm
