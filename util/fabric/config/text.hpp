#pragma once

#include "util/common/text.hpp"
#include "util/fabric/engine/ticks.hpp"

#include <string>
#include <vector>

// Parsers for the words, times and files that users write.
namespace softhfi::fabric {

std::vector<std::string> split_words(std::string_view text); // quotes keep spaces

Ticks parse_time(std::string_view text); // as in 10ns, 2.5 us, 1ms or 1s

// The text of a file in UTF-8, without a byte order mark.
std::string read_text(const std::string &path);

} // namespace softhfi::fabric
