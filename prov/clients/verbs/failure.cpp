#include "prov/clients/verbs/failure.hpp"

#include <cstdio>
#include <cstdlib>
#include <rdma/fi_errno.h>

namespace softhfi::verbs {

void explain(std::string_view cause) noexcept {
    if (std::getenv("FI_LOG_LEVEL") != nullptr)
        std::fprintf(stderr, "softhfi0: %.*s\n", static_cast<int>(cause.size()), cause.data());
}

void refuse(int code, const char *cause) {
    throw Error(code, cause);
}

void check_fabric(long result, const char *call) {
    if (result >= 0)
        return;
    const int code = -result < FI_ERRNO_OFFSET ? static_cast<int>(-result) : EIO;
    throw Error(code, std::string(call) + ": " + describe_errno(code));
}

int errno_of(const std::exception &failure) noexcept {
    explain(failure.what());
    return errno = code_of(failure);
}

} // namespace softhfi::verbs
