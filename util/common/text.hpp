#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace softhfi {

constexpr bool is_control(char letter) noexcept {
    return static_cast<unsigned char>(letter) < ' ' || letter == '\x7F';
}

// The text without the spaces, tabs, line ends and no-break spaces at either end.
constexpr std::string_view trim(std::string_view text) noexcept {
    constexpr std::string_view no_break_space = "\u00a0";
    const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
    while (!text.empty() && (blank(text.front()) || text.starts_with(no_break_space)))
        text.remove_prefix(blank(text.front()) ? 1 : no_break_space.size());
    while (!text.empty() && (blank(text.back()) || text.ends_with(no_break_space)))
        text.remove_suffix(blank(text.back()) ? 1 : no_break_space.size());
    return text;
}

// The parts between the separators, each trimmed.
std::vector<std::string_view> split(std::string_view text, char separator);

// Changes only ASCII letters.
std::string lower_case(std::string_view text);

// The number that the whole text spells, as C writes it.
template <class Number> std::optional<Number> parse(std::string_view text) noexcept {
    Number value{};
    const char *const end = std::to_address(text.end());
    const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
    return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

} // namespace softhfi
