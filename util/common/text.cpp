#include "util/common/text.hpp"

namespace softhfi {

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char &c : lower)
        c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
        parts.push_back(trim(text.substr(0, end)));
        text.remove_prefix(end + 1);
    }
    parts.push_back(trim(text));
    return parts;
}

} // namespace softhfi
