#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

namespace softhfi::tpacf {

// One comparison of --where: a row is kept if COLUMN RELATION VALUE.
struct Cut {
    std::string column;
    bool if_less, if_equal, if_greater;
    std::string text;
    std::optional<double> number; // none: the cell is compared as text

    [[nodiscard]] bool keeps(std::partial_ordering cell) const noexcept {
        return cell < 0 ? if_less : cell > 0 ? if_greater : if_equal;
    }
};

// As in "0.4 <= z < 0.6 and type == GALAXY". Comparisons are joined by "and", "&&" or commas.
std::vector<Cut> parse_cuts(std::string_view text);

} // namespace softhfi::tpacf
