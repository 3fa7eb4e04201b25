#pragma once

// Numbers, angles and names as people write them.

#include "util/common/text.hpp"

#include <fmt/format.h>
#include <numbers>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace softhfi::tpacf {

// In quotes, with control characters escaped, and shortened if it is long.
inline std::string excerpt(std::string_view text) {
    constexpr size_t longest = 60;
    return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

// Takes a plus sign, a typographic minus and Fortran's exponents. NaN and infinity are numbers.
std::optional<double> parse_number(std::string_view text, char decimal_mark = '.');

// The same, but gives NaN if the text is not a number. Returning an optional costs as much as
// parsing.
double number_or_nan(std::string_view text, char decimal_mark);

// Such as NaN, n/a or a spreadsheet's #DIV/0!: a cell that stands where a number should.
bool is_missing_value(std::string_view text);
bool starts_spreadsheet_error(std::string_view text) noexcept;

// A whole number past 2^53, such as an object's id, which a double would round. This gives its
// digits, without a plus or leading zeros, and nothing for any other text.
std::optional<std::string> long_integer(std::string_view text);
constexpr double first_long_integer = 0x1p53;

// As in 12:30:45.6, -00 30 45, 12h30m45s or 187°30′.
struct Sexagesimal {
    double value;
    bool says_hours;
    bool says_degrees;
    bool unmistakable; // false for 12:5 and 1d02, which may be mistyped decimals
};
std::optional<Sexagesimal> parse_sexagesimal(std::string_view text, char decimal_mark = '.');

// A number or an angle, or what stands for a missing one.
bool is_value(std::string_view text, char decimal_mark);

struct Unit {
    std::string_view name;
    double half_turn;

    [[nodiscard]] double radians() const noexcept { return std::numbers::pi / half_turn; }
    bool operator==(const Unit &) const = default;
};
constexpr Unit degrees{"deg", 180};
constexpr Unit arcminutes{"arcmin", 10'800};
constexpr Unit arcseconds{"arcsec", 648'000};
constexpr Unit radians{"rad", std::numbers::pi};
constexpr Unit hours{"hour", 12};

std::optional<Unit> parse_unit(std::string_view text);

// "deg" from "[deg]" or "(deg)". Any other text is returned as it is.
std::string_view unbracketed(std::string_view text) noexcept;

// One that parse_unit() knows, or h:m:s or d:m:s, in brackets or not.
bool is_angle_unit(std::string_view text);

} // namespace softhfi::tpacf
