#pragma once

#include <fmt/format.h>
#include <stdexcept>

namespace softhfi {

// Ends the program, with a message for the user.
class Failure : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// The same, where the fault is in the command line.
class UsageFailure : public Failure {
public:
    using Failure::Failure;
};

template <class Kind = Failure, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
    throw Kind(fmt::format(format, std::forward<Arguments>(arguments)...));
}

} // namespace softhfi
