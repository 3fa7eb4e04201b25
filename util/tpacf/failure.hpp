#pragma once

#include "util/common/failure.hpp"

#include <cstdio>

namespace softhfi::tpacf {

template <class... Arguments>
void warn(fmt::format_string<Arguments...> format, Arguments &&...arguments) {
    fmt::print(stderr, "tpacf: {}\n", fmt::format(format, std::forward<Arguments>(arguments)...));
}

} // namespace softhfi::tpacf
