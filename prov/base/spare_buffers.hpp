#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>

namespace softhfi {

// Keeps a few large buffers for the next request of the same size. Freeing several in a row would
// make malloc shrink the heap, and the next would then fault all their pages in again.
class SpareBuffers {
public:
    using Buffer = std::unique_ptr<std::byte[]>;

    Buffer take(size_t size) {
        if (size >= least_bytes)
            for (Spare &spare : spares_)
                if (spare.buffer && spare.size == size)
                    return std::move(spare.buffer);
        return std::make_unique_for_overwrite<std::byte[]>(size);
    }

    void give_back(Buffer buffer, size_t size) noexcept {
        if (size < least_bytes)
            return;
        const auto vacant = std::ranges::find_if(spares_, [](auto &each) { return !each.buffer; });
        (vacant != spares_.end() ? *vacant : spares_[evicted_++ % spares_.size()]) = {
            std::move(buffer), size};
    }

private:
    static constexpr size_t least_bytes = 4096;

    struct Spare {
        Buffer buffer;
        size_t size = 0;
    };

    std::array<Spare, 16> spares_;
    size_t evicted_ = 0;
};

} // namespace softhfi
