#pragma once

namespace softhfi {

// Takes a cache line from other cores ahead of a store.
inline void prefetch_to_write(const void *line) noexcept {
#ifdef __x86_64__ // where compilers emit it only for chosen processors, though all accept it
    asm("prefetchw %0" : : "m"(*static_cast<const char *>(line)));
#else
    __builtin_prefetch(line, 1);
#endif
}

} // namespace softhfi
