#pragma once

#include <fmt/format.h>
#include <stdexcept>

namespace softhfi::pairs {

// Refuses the caller's input, with a message that is fit to show to a user.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
    throw std::invalid_argument(fmt::format(format, std::forward<Arguments>(arguments)...));
}

} // namespace softhfi::pairs
