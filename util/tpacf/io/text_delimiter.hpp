#pragma once

#include "util/tpacf/io/text_layout.hpp"
#include "util/tpacf/io/text_line.hpp"

namespace softhfi::tpacf {

// A number or an angle, or what stands for a missing one.
bool is_value(std::string_view field, char decimal_mark);

// The number of fields that most rows have.
size_t usual_width(Lines lines);

// Sets the layout's delimiter and decimal mark, and splits the first lines by them.
std::vector<Line> read_best_way(std::string_view head, TextLayout &layout);

} // namespace softhfi::tpacf
