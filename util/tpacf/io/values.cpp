#include "util/tpacf/io/values.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <fast_float/fast_float.h>
#include <fmt/format.h>

namespace softhfi::tpacf {
namespace {

constexpr std::string_view minus_sign = "\u2212";

bool consume(std::string_view &text, std::string_view prefix) noexcept {
    const bool found = text.starts_with(prefix);
    text.remove_prefix(found ? prefix.size() : 0);
    return found;
}

bool consume_any(std::string_view &text, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return consume(text, prefix); });
}

double consume_sign(std::string_view &text) {
    if (consume_any(text, {"-", minus_sign}))
        return -1;
    consume(text, "+");
    return 1;
}

bool read_plain(std::string_view text, char decimal_mark, double &value) noexcept {
    const auto [end, error] = fast_float::from_chars_advanced(
        text.data(), text.data() + text.size(), value,
        fast_float::parse_options(fast_float::chars_format::general, decimal_mark));
    return error == std::errc() && end == text.data() + text.size();
}

std::optional<double> plain_number(std::string_view text, char decimal_mark) noexcept {
    double value = 0;
    return read_plain(text, decimal_mark, value) ? std::optional(value) : std::nullopt;
}

[[gnu::noinline]] std::optional<double> unusual_number(std::string_view text, char decimal_mark) {
    const double sign = consume_sign(text);
    if (text.empty() || text.size() > 64 || text.starts_with('-'))
        return {};
    std::string plain(text);
    // Fortran signs its exponents, which keeps 1D+02 apart from the angle 1d02.
    const size_t letter = plain.find_first_of("dD");
    if (letter < plain.size() &&
        (plain.find_first_of("+-", letter) == letter + 1 || plain.find(decimal_mark) < letter))
        plain[letter] = 'e';
    const auto value = plain_number(plain, decimal_mark);
    return value ? std::optional(sign * *value) : std::nullopt;
}

} // namespace

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
    if (const auto value = plain_number(text, decimal_mark)) [[likely]]
        return value;
    return unusual_number(text, decimal_mark);
}

[[gnu::flatten]] double number_or_nan(std::string_view text, char decimal_mark) {
    if (double value = 0; read_plain(text, decimal_mark, value)) [[likely]]
        return value;
    return unusual_number(text, decimal_mark).value_or(NAN);
}

bool starts_spreadsheet_error(std::string_view text) noexcept {
    constexpr std::array errors{"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
    return std::ranges::any_of(errors, [&](const char *error) { return text.starts_with(error); });
}

bool is_missing_value(std::string_view text) {
    const std::string word = lower_case(text);
    return word == "nan" || word == "na" || word == "n/a" || word == "null" || word == "none" ||
           word == "--" || starts_spreadsheet_error(text);
}

std::optional<std::string> long_integer(std::string_view text) {
    const bool negative = consume_sign(text) < 0;
    if (text.find_first_not_of("0123456789") != std::string_view::npos ||
        !(number_or_nan(text, '.') >= first_long_integer))
        return {};
    return fmt::format("{}{}", negative ? "-" : "", text.substr(text.find_first_not_of('0')));
}

std::optional<Sexagesimal> parse_sexagesimal(std::string_view text, char decimal_mark) {
    const double sign = consume_sign(text); // apart from the first field, which may be 00
    const std::string digits = std::string("0123456789") + decimal_mark;
    Sexagesimal angle{.unmistakable = text.find("\u00b0") < text.size()};
    int fields = 0;
    for (double scale = 1; !text.empty(); scale *= 60, ++fields) {
        const std::string_view field = text.substr(0, text.find_first_not_of(digits));
        const auto value = plain_number(field, decimal_mark);
        if (!value || fields == 3 || (fields > 0 && *value > 60))
            return {};
        angle.value += *value / scale;
        text.remove_prefix(field.size());
        if (fields == 0) {
            angle.says_hours = consume_any(text, {"h", "H"});
            angle.says_degrees = !angle.says_hours && consume_any(text, {"d", "\u00b0"});
        } else if (fields == 1) {
            angle.unmistakable |= consume_any(text, {"m", "'", "\u2032"});
        } else {
            angle.unmistakable = true;
            consume_any(text, {"s", "\"", "''", "\u2033"});
        }
        if (text.size() > 1)
            consume(text, ":");
        text = trim(text);
        // Only the last field has a fraction, and only a rounded 59.99 reaches 60.
        const bool fraction = field.find(decimal_mark) != std::string_view::npos;
        if ((fraction && !text.empty()) || (fields == 1 && *value == 60))
            return {};
    }
    if (fields < 2 && !angle.says_hours && !angle.says_degrees)
        return {};
    angle.value *= sign;
    return angle;
}

bool is_value(std::string_view text, char decimal_mark) {
    return !text.ends_with(',') &&
           (parse_number(text, decimal_mark) || parse_sexagesimal(text, decimal_mark) ||
            is_missing_value(text));
}

std::optional<Unit> parse_unit(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, Unit>, 5> spellings{{
        {" deg degree degrees d \u00b0 \xb0 ", degrees}, // the last is Latin-1's degree sign
        {" arcmin arcminute arcminutes ", arcminutes},
        {" arcsec arcsecond arcseconds ", arcseconds},
        {" rad radian radians ", radians},
        {" h hr hrs hour hours hourangle ", hours},
    }};
    const std::string word = lower_case(trim(text));
    for (const auto &[words, unit] : spellings)
        if (word.find(' ') == std::string::npos && words.find(" " + word + " ") != words.npos)
            return unit;
    return {};
}

std::string_view unbracketed(std::string_view text) noexcept {
    const bool bracketed = (text.starts_with('[') && text.ends_with(']')) ||
                           (text.starts_with('(') && text.ends_with(')'));
    return bracketed ? text.substr(1, text.size() - 2) : text;
}

bool is_angle_unit(std::string_view text) {
    text = unbracketed(text);
    return parse_unit(text) || text == "h:m:s" || text == "d:m:s";
}

} // namespace softhfi::tpacf
