#pragma once

// The units that a text table states before its rows.

#include "util/tpacf/io/text_layout.hpp"
#include "util/tpacf/io/text_line.hpp"

namespace softhfi::tpacf {

// Whether two or more of its cells are units of angle, and none is a value.
bool lists_units(const Line &line, char delimiter);

// The same, and it could not be a header with names such as d and h.
bool surely_lists_units(const Line &line, char delimiter);

// Gives the coordinates the units that the line lists for them. False if it is no such list. Throws
// if it cannot tell which are theirs.
bool take_units(const Line &line, const Reading &reading, TextLayout &layout);

// From comments that describe a column each: a numbered list, or ECSV's.
void take_described_units(Lines before, Columns &columns);

// Throws if the lines speak of radians or hours, and the coordinates were given no unit.
void check_mentioned_units(Lines before, const Line &first_row, const Reading &reading,
                           const TextLayout &layout);

} // namespace softhfi::tpacf
