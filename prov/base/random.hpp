#pragma once

#include "prov/base/error.hpp"

#include <cstdint>
#include <sys/random.h>

namespace softhfi {

// A number that no other process has, and that none can guess.
inline uint64_t random_token() {
    uint64_t token = 0;
    checked(getrandom(&token, sizeof token, 0), "getrandom");
    return token;
}

} // namespace softhfi
