#include "util/common/text_table.hpp"

#include "util/common/printable.hpp"

#include <algorithm>

namespace softhfi {
namespace {

size_t width_of(const std::string &utf8) {
    return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

} // namespace

std::vector<std::string> line_up(std::vector<TextRow> rows, std::string_view alignment,
                                 std::string_view between) {
    const auto cells = [&](const TextRow &row) {
        return row.size() < alignment.size() && !row.empty() ? row.size() - 1 : row.size();
    };
    std::vector<size_t> widths(alignment.size());
    for (TextRow &row : rows) {
        std::ranges::transform(row, row.begin(), printable);
        for (size_t i = 0; i < cells(row); ++i)
            widths[i] = std::max(widths[i], width_of(row[i]));
    }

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

std::string indented_table(std::vector<TextRow> rows, std::string_view alignment) {
    std::string text;
    for (const std::string &line : line_up(std::move(rows), alignment, "  "))
        text.append("  ").append(line).append("\n");
    return text;
}

} // namespace softhfi
