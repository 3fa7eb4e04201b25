#pragma once

#include <memory>
#include <new>
#include <span>
#include <sys/mman.h>
#include <type_traits>

namespace softhfi::pairs {

// Asks for huge pages wherever a whole one fits in this memory.
inline void ask_for_huge_pages(void *memory, size_t bytes) noexcept {
    constexpr size_t huge_page = size_t{2} << 20;
    if (std::align(huge_page, huge_page, memory, bytes) != nullptr)
        madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

// A long array that starts as zeros. It asks for huge pages, because with small ones the faults
// cost as much as building a tree, and it returns its memory to the system when it goes.
template <class T> class Array {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    Array() noexcept = default;
    explicit Array(size_t size) {
        if (size == 0)
            return;
        const size_t bytes = size * sizeof(T);
        void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == MAP_FAILED)
            throw std::bad_alloc();
        madvise(pages, bytes, MADV_HUGEPAGE);
        pages_ = {static_cast<T *>(pages), Unmap{size}};
    }

    [[nodiscard]] size_t size() const noexcept { return pages_ ? pages_.get_deleter().size : 0; }
    [[nodiscard]] bool empty() const noexcept { return !pages_; }
    [[nodiscard]] T *data() const noexcept { return pages_.get(); }
    [[nodiscard]] std::span<T> all() const noexcept { return {data(), size()}; }
    T &operator[](size_t index) const noexcept { return data()[index]; }

private:
    struct Unmap {
        size_t size;
        void operator()(T *pages) const noexcept { munmap(pages, size * sizeof(T)); }
    };

    std::unique_ptr<T, Unmap> pages_;
};

} // namespace softhfi::pairs
