#include "util/tpacf/io/lengths.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/values.hpp"

#include <algorithm>
#include <array>

namespace softhfi::tpacf {

std::string length_unit(std::string_view text) {
    std::string word = lower_case(unbracketed(trim(text)));
    std::erase_if(
        word, [](char c) { return std::string_view(" *^{}$().").find(c) != std::string::npos; });
    constexpr std::array per_h{"/h", "h-1", "/littleh", "littleh-1"};
    for (const std::string unit : {"Mpc", "kpc", "Gpc", "pc"}) {
        const size_t at = word.find(lower_case(unit));
        if (at == std::string::npos)
            continue;
        word.erase(at, unit.size());
        if (word.starts_with('c')) // Simulators write comoving Mpc as cMpc.
            word.erase(0, 1);
        return word.empty() ? unit : std::ranges::count(per_h, word) > 0 ? unit + "/h" : "";
    }
    return {};
}

void CommonUnit::add(const std::string &unit, const std::string &owner) {
    if (name_.empty()) {
        name_ = unit;
        first_owner_ = owner;
    } else if (!unit.empty() && unit != name_) {
        fail("{} is in {}, but {} is in {}, and tpacf converts no lengths", first_owner_, name_,
             owner, unit);
    }
}

} // namespace softhfi::tpacf
