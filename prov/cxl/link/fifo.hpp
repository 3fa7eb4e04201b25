#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <vector>

namespace softhfi::cxl {

// A first-in, first-out queue that grows as needed, and then allocates no more.
template <class T> class Fifo {
public:
    [[nodiscard]] uint32_t size() const noexcept { return tail_ - head_; }
    [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
    const T &operator[](uint32_t index) const noexcept { return items_[(head_ + index) & mask_]; }

    // The new last item, for the caller to fill.
    T &append() {
        if (size() == mask_ + 1) [[unlikely]]
            grow();
        return items_[tail_++ & mask_];
    }

    // The reference is good until the next append().
    const T &pop() noexcept {
        assert(!empty());
        return items_[head_++ & mask_];
    }

    void drop(uint32_t count) noexcept {
        assert(count <= size());
        head_ += count;
    }

private:
    [[gnu::cold, gnu::noinline]] void grow() {
        std::vector<T> larger(std::max<size_t>(2 * items_.size(), 1));
        for (uint32_t index = 0; index < size(); ++index)
            larger[index] = (*this)[index];
        items_.swap(larger);
        tail_ = size();
        head_ = 0;
        mask_ = static_cast<uint32_t>(items_.size() - 1);
    }

    std::vector<T> items_;
    uint32_t mask_ = UINT32_MAX; // capacity - 1
    uint32_t head_ = 0;
    uint32_t tail_ = 0;
};

} // namespace softhfi::cxl
