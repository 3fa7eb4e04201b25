#pragma once

#include <array>
#include <bit>
#include <cassert>
#include <cstdint>

namespace softhfi {

// A first-in, first-out queue of fixed capacity, for one thread.
template <class T, uint32_t Capacity> class Ring {
    static_assert(std::has_single_bit(Capacity));

public:
    [[nodiscard]] uint32_t size() const noexcept { return tail_ - head_; }
    [[nodiscard]] uint32_t room() const noexcept { return Capacity - size(); }
    [[nodiscard]] bool empty() const noexcept { return head_ == tail_; }
    T &front() noexcept { return items_[head_ % Capacity]; }
    T &back() noexcept { return items_[(tail_ - 1) % Capacity]; }

    void push(const T &item) noexcept {
        assert(room() > 0);
        items_[tail_++ % Capacity] = item;
    }

    T pop() noexcept {
        assert(!empty());
        return items_[head_++ % Capacity];
    }

    void clear() noexcept { head_ = tail_; }

private:
    uint32_t head_ = 0;
    uint32_t tail_ = 0;
    std::array<T, Capacity> items_{};
};

} // namespace softhfi
