#include "util/common/text_table.hpp"

#include <algorithm>

namespace softhfi {
namespace {

size_t width_of(const std::string &utf8) {
    return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

} // namespace

std::string printable(std::string text) {
    std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
    return text;
}

std::vector<std::string> line_up(const std::vector<TextRow> &rows, std::string_view alignment,
                                 std::string_view between) {
    const auto cells = [&](const TextRow &row) {
        return row.size() < alignment.size() ? row.size() - 1 : row.size();
    };
    std::vector<size_t> widths(alignment.size());
    for (const TextRow &row : rows)
        for (size_t i = 0; i < cells(row); ++i)
            widths[i] = std::max(widths[i], width_of(row[i]));

    std::vector<std::string> lines;
    for (const TextRow &row : rows) {
        std::string line;
        for (size_t i = 0; i < row.size(); ++i) {
            const std::string gap(i < cells(row) ? widths[i] - width_of(row[i]) : 0, ' ');
            line += (alignment[i] == '>' ? gap + row[i] : row[i] + gap).append(between);
        }
        lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
    }
    return lines;
}

} // namespace softhfi
