#pragma once

#include "util/tpacf/estimate/counts.hpp"
#include "util/tpacf/io/catalogue.hpp"

namespace softhfi::tpacf {

// Counts the pairs that a point makes with itself, because both catalogues hold it. The result has
// the rows of a count of one bin. Points are the same if their coordinates are, and rows that
// repeat a position are matched in order, so a catalogue shares each row with itself just once.
Counts count_self_pairs(const Catalogue &a, const Catalogue &b, size_t patches);

} // namespace softhfi::tpacf
