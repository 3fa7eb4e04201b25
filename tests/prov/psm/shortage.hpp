#pragma once

#include <cstdint>
#include <new>

namespace softhfi::test {

// While it is active, allocations `first` to `last` fail. This needs a program that is linked with
// shortage.cpp in front of operator new.
struct Shortage {
    bool active = false;
    uint64_t count = 0;
    uint64_t first = 0;
    uint64_t last = 0;

    void allocate() {
        count += active ? 1 : 0;
        if (active && count >= first && count <= last)
            throw std::bad_alloc();
    }
};

inline Shortage shortage;

} // namespace softhfi::test
