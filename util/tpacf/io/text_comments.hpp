#pragma once

// The names that comments give to a text table's columns.

#include "util/tpacf/io/text_layout.hpp"
#include "util/tpacf/io/text_line.hpp"

namespace softhfi::tpacf {

// Sets the layout's columns: from a numbered list, from a comment that has one name for each, or
// else to unnamed ones.
void take_commented_header(Lines before, size_t width, const Reading &reading, TextLayout &layout);

// Throws if the lines above the rows name RA and declination, but not as the first two columns.
void check_mentioned_places(Lines before, const TextLayout &layout);

} // namespace softhfi::tpacf
