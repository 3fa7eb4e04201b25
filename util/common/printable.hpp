#pragma once

#include <string>
#include <string_view>

namespace softhfi {

// Makes any bytes safe to show on a terminal or in XML. Control characters become '?'. Bytes that
// are not UTF-8, and the two characters that XML forbids, become U+FFFD. All else stays as it is.
std::string printable(std::string_view text);

} // namespace softhfi
