#pragma once

// How the options' values are checked. Each of these throws UsageFailure.

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/values.hpp"

#include <algorithm>
#include <cmath>

namespace softhfi::tpacf {

inline void need(bool holds, const std::string &message) {
    if (!holds)
        throw UsageFailure(message);
}

inline double finite_number(std::string_view option, std::string_view text) {
    const double number = number_or_nan(text, '.');
    if (!std::isfinite(number))
        fail<UsageFailure>("{} takes a number, not {}", option, excerpt(text));
    return number;
}

// `names` are in the order of the enumeration.
template <class Enum> Enum choice(std::string_view option, std::string_view text, const auto &names,
                                  std::string_view in_words) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end())
        fail<UsageFailure>("{} takes {}, not {}", option, in_words, excerpt(text));
    return static_cast<Enum>(found - names.begin());
}

} // namespace softhfi::tpacf
