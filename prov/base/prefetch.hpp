#pragma once

#include <cstddef>
#include <span>

namespace softhfi {

// Takes a cache line from other cores ahead of a store.
inline void prefetch_to_write(const void *line) noexcept {
#ifdef __x86_64__ // where compilers emit it only for chosen processors, though all accept it
    asm("prefetchw %0" : : "m"(*static_cast<const char *>(line)));
#else
    __builtin_prefetch(line, 1);
#endif
}

// A processor reads ahead only within a page, and only once it has seen a few misses there. This
// starts it on each page of a range that is about to be walked.
inline void prefetch_pages(std::span<const std::byte> range) noexcept {
    constexpr size_t page = 4096, line = 64, lines = 4;
    for (size_t at = 0; at + lines * line <= range.size(); at += page)
        for (size_t i = 0; i < lines; ++i)
            __builtin_prefetch(&range[at + i * line], 0, 2);
}

} // namespace softhfi
