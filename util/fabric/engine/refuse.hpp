#pragma once

#include "prov/base/error.hpp"

#include <fmt/core.h>

namespace softhfi::fabric {

// Turns down something that the user asked for.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
    throw Error(EINVAL, fmt::format(format, std::forward<Arguments>(arguments)...));
}

} // namespace softhfi::fabric
