#include "tests/prov/psm/shortage.hpp"

#include <cstddef>

// NOLINTBEGIN: the linker's --wrap chooses these names.
extern "C" void *__real__Znwm(size_t size);
extern "C" void *__real__Znam(size_t size);

extern "C" void *__wrap__Znwm(size_t size) {
    softhfi::test::shortage.allocate();
    return __real__Znwm(size);
}

extern "C" void *__wrap__Znam(size_t size) {
    softhfi::test::shortage.allocate();
    return __real__Znam(size);
}
// NOLINTEND
