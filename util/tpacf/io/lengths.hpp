#pragma once

#include <string>
#include <string_view>

namespace softhfi::tpacf {

// "Mpc/h" for that, "h^-1 Mpc", "[Mpc / littleh]" and the like, and so for pc, kpc and Gpc, with h
// or without. It is empty for any other text.
std::string length_unit(std::string_view text);

// Lengths are never converted, so all that state a unit must state the same one.
class CommonUnit {
public:
    // `unit` comes from length_unit(). Throws if it differs from an earlier one.
    void add(const std::string &unit, const std::string &owner);
    [[nodiscard]] const std::string &name() const noexcept { return name_; } // empty if none

private:
    std::string name_, first_owner_;
};

} // namespace softhfi::tpacf
