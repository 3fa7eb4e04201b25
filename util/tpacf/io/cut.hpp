#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace softhfi::tpacf {

// One condition of --where. It is either the comparison COLUMN RELATION VALUE, or an "or".
struct Cut {
    std::string column;
    std::optional<uint64_t> mask; // the bits of the cell that are compared with `bits`
    bool if_less = false, if_equal = false, if_greater = false;
    std::string text;
    std::optional<double> number; // none: the cell is compared as text
    uint64_t bits = 0;

    // The sides of an "or". A row is kept if it passes all the cuts of any side.
    std::vector<std::vector<Cut>> alternatives;

    [[nodiscard]] bool keeps(std::partial_ordering cell) const noexcept {
        return cell < 0 ? if_less : cell > 0 ? if_greater : if_equal;
    }
};

// As in "0.4 <= z < 0.6 and (type == GALAXY or flags & 0x6 == 0)". A row must pass each of the cuts
// that this gives. Throws UsageFailure.
std::vector<Cut> parse_cuts(std::string_view text);

// The comparisons, from left to right.
std::vector<const Cut *> comparisons_in(const std::vector<Cut> &cuts);

// As in `; where "z" < 0.6`, to follow a catalogue's summary. Empty if there are no cuts.
std::string describe_cuts(const std::vector<Cut> &cuts);

} // namespace softhfi::tpacf
