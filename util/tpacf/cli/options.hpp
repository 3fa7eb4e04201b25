#pragma once

#include "util/tpacf/estimate/settings.hpp"

#include <variant>

namespace softhfi::tpacf {

// What to do. A string is text to print: the help, or the version.
using Command = std::variant<Settings, MockSettings, StepsSettings, std::string>;

Command parse_command(int argc, const char *const *argv); // throws UsageFailure

} // namespace softhfi::tpacf
