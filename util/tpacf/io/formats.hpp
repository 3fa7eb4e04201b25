#pragma once

// The file formats that tpacf does not read, so that it can refuse them by name.

#include <optional>
#include <string>
#include <string_view>

namespace softhfi::tpacf {

// The name of the format that a file's first bytes show, if it is one that tpacf does not read.
std::optional<std::string_view> foreign_format(std::string_view head);

} // namespace softhfi::tpacf
