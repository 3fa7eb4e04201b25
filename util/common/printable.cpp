#include "util/common/printable.hpp"

#include "util/common/json.hpp"
#include "util/common/text.hpp"

#include <algorithm>

namespace softhfi {

std::string printable(std::string_view text) {
    std::string result(text);
    std::ranges::replace_if(result, is_control, '?');
    if (std::ranges::all_of(result, [](char byte) { return (byte & 0x80) == 0; }))
        return result;
    result = Json::parse(json_line(result)).get<std::string>();
    for (size_t at = 0; at < result.size(); ++at) {
        const std::string_view rest = std::string_view(result).substr(at);
        if (rest >= "\u0080" && rest < "\u00A0") // the control characters beyond ASCII
            result.replace(at, 2, "?");
        else if (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF"))
            result.replace(at, 3, "\uFFFD");
    }
    return result;
}

} // namespace softhfi
