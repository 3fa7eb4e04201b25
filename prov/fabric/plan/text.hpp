#pragma once

#include "fabric/ticks.hpp"

#include <charconv>
#include <optional>
#include <string>
#include <vector>

// The small parts of what users write.
namespace softhfi::fabric {

constexpr bool is_control(char letter) noexcept {
    return static_cast<unsigned char>(letter) < ' ' || letter == '\x7F';
}

std::string_view trim(std::string_view text) noexcept;
std::vector<std::string_view> split(std::string_view text, char separator); // trims each part
std::vector<std::string> split_words(std::string_view text);                // quotes keep spaces

template <class Number> std::optional<Number> parse_number(std::string_view text) noexcept {
    Number value{};
    const char *const end = std::to_address(text.end());
    const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
    return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

Ticks parse_time(std::string_view text); // as in 10ns, 2.5 us, 1ms or 1s

// The text of a file in UTF-8, without a byte order mark.
std::string read_text(const std::string &path);

} // namespace softhfi::fabric
