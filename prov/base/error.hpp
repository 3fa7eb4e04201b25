#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace softhfi {

// A failure during setup. The code is a positive errno value, which libfabric's numbers extend.
class Error : public std::runtime_error {
public:
    Error(int code, const std::string &what) : std::runtime_error(what), code_(code) {}
    [[nodiscard]] int code() const noexcept { return code_; }

private:
    int code_;
};

constexpr int error_bad_state = 258; // FI_EOPBADSTATE

inline std::string describe_errno(int code) {
    return std::generic_category().message(code);
}

// The errno value for an Error or a std::bad_alloc.
inline int code_of(const std::exception &failure) noexcept {
    const auto *error = dynamic_cast<const Error *>(&failure);
    return error != nullptr ? error->code() : ENOMEM;
}

// Passes a system call's result through, or throws its errno.
template <class Result> Result checked(Result result, const char *what) {
    if (result < 0) {
        const int code = errno;
        throw Error(code, std::string(what) + ": " + describe_errno(code));
    }
    return result;
}

} // namespace softhfi
