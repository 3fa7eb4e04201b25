#include "util/tpacf/pairs/engine.hpp"

namespace softhfi::pairs {

std::vector<uint32_t> Request::share_of(size_t count) const {
    std::vector<uint32_t> units;
    for (uint32_t slice = first_slice; slice < end_slice; ++slice) {
        uint32_t reversed = 0;
        for (uint32_t bit = 1; bit < slice_count; bit *= 2)
            reversed = 2 * reversed + ((slice & bit) != 0 ? 1 : 0);
        for (uint32_t unit = reversed; unit < count; unit += slice_count)
            units.push_back(unit);
    }
    // Within one set, later units have more partners. Starting with them leaves a short tail.
    std::ranges::sort(units, std::greater());
    return units;
}

} // namespace softhfi::pairs
