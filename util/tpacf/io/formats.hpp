#pragma once

// The file formats that tpacf neither reads nor writes, so that it can refuse them by name.

#include <optional>
#include <string>
#include <string_view>

namespace softhfi::tpacf {

// The name of the format that a file's first bytes show, if it is one that tpacf does not read.
std::optional<std::string_view> foreign_format(std::string_view head);

// Throws if the path's extension promises some other format than `format`, which is "csv" or "svg".
void check_output_name(std::string_view option, const std::string &path, std::string_view format);

} // namespace softhfi::tpacf
