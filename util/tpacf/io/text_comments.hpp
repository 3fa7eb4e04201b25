#pragma once

// The names that comments give to a text table's columns.

#include "util/tpacf/io/text_layout.hpp"
#include "util/tpacf/io/text_line.hpp"

namespace softhfi::tpacf {

// Sets the layout's columns: from a numbered list, from a comment that has one name for each, or
// else to unnamed ones.
void take_commented_header(Lines before, size_t width, const Reading &reading, TextLayout &layout);

// Remarks on comments that name RA and declination, but not as the first two columns.
void doubt_commented_places(Lines before, TextLayout &layout);

} // namespace softhfi::tpacf
