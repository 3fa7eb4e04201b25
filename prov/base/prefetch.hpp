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

constexpr size_t cache_line_bytes = 64;

inline void prefetch_to_write(std::span<const std::byte> range) noexcept {
    for (size_t at = 0; at < range.size(); at += cache_line_bytes)
        prefetch_to_write(&range[at]);
}

// Asks for all of a range's lines at once, where a copy would wait for a few at a time.
inline void prefetch_to_read(std::span<const std::byte> range) noexcept {
    for (size_t at = 0; at < range.size(); at += cache_line_bytes)
        __builtin_prefetch(&range[at]);
}

// A processor reads ahead only within a page, and only once it has seen a few misses there. This
// starts it on each page of a range that is about to be walked.
inline void prefetch_pages(std::span<const std::byte> range) noexcept {
    constexpr size_t page = 4096, line = cache_line_bytes, lines = 4;
    for (size_t at = 0; at + lines * line <= range.size(); at += page)
        for (size_t i = 0; i < lines; ++i)
            __builtin_prefetch(&range[at + i * line], 0, 2);
}

} // namespace softhfi
