#include "util/fabric/config/text.hpp"

#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"
#include "util/common/failure.hpp"

#include <array>
#include <fcntl.h>
#include <unistd.h>

namespace softhfi::fabric {

std::vector<std::string> split_words(std::string_view text) {
    std::vector<std::string> words;
    while (!(text = trim(text)).empty()) {
        const bool quoted = text.front() == '"' || text.front() == '\'';
        const size_t end = quoted ? text.find(text.front(), 1) : text.find_first_of(" \t");
        if (quoted && end == std::string_view::npos)
            fail("the quotation {} has no end", text);
        words.emplace_back(quoted ? text.substr(1, end - 1) : text.substr(0, end));
        text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
    }
    return words;
}

Ticks parse_time(std::string_view text) {
    constexpr double most_seconds = 3600;
    using Unit = std::pair<std::string_view, double>;
    for (const auto &[unit, scale] : {Unit{"ns", 1e-9}, Unit{"us", 1e-6}, Unit{"\u00B5s", 1e-6},
                                      Unit{"\u03BCs", 1e-6}, Unit{"ms", 1e-3}, Unit{"s", 1}}) {
        if (!text.ends_with(unit))
            continue;
        const auto value = parse<double>(trim(text.substr(0, text.size() - unit.size())));
        if (value && *value >= 0 && *value * scale <= most_seconds)
            return from_seconds(*value * scale);
    }
    fail("\"{}\" is not a time of up to an hour, such as 100ns, 2.5us, 1ms or 1s", text);
}

std::string read_text(const std::string &path) {
    constexpr size_t max_bytes = 64 << 20;
    const Descriptor file(checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), path.c_str()));
    std::string text;
    std::array<char, 65536> block{};
    while (const auto count = checked(read(file.get(), block.data(), block.size()), path.c_str())) {
        text.append(block.data(), static_cast<size_t>(count));
        if (text.size() > max_bytes)
            fail("{}: the file may have at most {} MiB", path, max_bytes >> 20);
    }
    if (text.find('\0') != std::string::npos)
        fail("{}: this is UTF-16 or not text at all; save it as UTF-8", path);
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

} // namespace softhfi::fabric
