#pragma once

#include "prov/base/error.hpp"

#include <string_view>

namespace softhfi::verbs {

// A verb can return only a number, so its cause is said on standard error if FI_LOG_LEVEL is set.
void explain(std::string_view cause) noexcept;

[[noreturn, gnu::cold]] void refuse(int code, const char *cause);

inline void require(bool condition, int code, const char *cause) {
    if (!condition) [[unlikely]]
        refuse(code, cause);
}

// Throws if a call of libfabric has failed.
void check_fabric(long result, const char *call);

// Explains a failure, sets errno, and returns that.
int errno_of(const std::exception &failure) noexcept;

} // namespace softhfi::verbs
