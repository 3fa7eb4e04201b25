#pragma once

#include "base/mapping.hpp"

#include <span>
#include <sys/mman.h>
#include <type_traits>

namespace softhfi::pairs {

// A long array that starts as zeros. It asks for huge pages, because with small ones the faults
// cost as much as building a tree, and it returns its memory to the system when it goes.
template <class T> class Array {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    Array() noexcept = default;
    explicit Array(size_t size) : size_(size) {
        if (size == 0)
            return;
        pages_ = Mapping(size * sizeof(T));
        madvise(pages_.data(), pages_.bytes().size(), MADV_HUGEPAGE);
    }

    [[nodiscard]] size_t size() const noexcept { return pages_ ? size_ : 0; }
    [[nodiscard]] bool empty() const noexcept { return !pages_; }
    [[nodiscard]] T *data() const noexcept { return reinterpret_cast<T *>(pages_.data()); }
    [[nodiscard]] std::span<T> all() const noexcept { return {data(), size()}; }
    T &operator[](size_t index) const noexcept { return data()[index]; }

private:
    Mapping pages_;
    size_t size_ = 0;
};

} // namespace softhfi::pairs
