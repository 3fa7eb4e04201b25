#include "softhfi/text_table.hpp"

#include <algorithm>

namespace softhfi::command {

std::string printable(std::string text) {
    std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
    return text;
}

std::vector<std::string> line_up(const std::vector<Row> &rows, std::string_view alignment) {
    const auto cells = [&](const Row &row) {
        return row.size() < alignment.size() ? row.size() - 1 : row.size();
    };
    std::vector<size_t> widths(alignment.size());
    for (const Row &row : rows)
        for (size_t i = 0; i < cells(row); ++i)
            widths[i] = std::max(widths[i], row[i].size());

    std::vector<std::string> lines;
    for (const Row &row : rows) {
        std::string line;
        for (size_t i = 0; i < row.size(); ++i) {
            const std::string gap(i < cells(row) ? widths[i] - row[i].size() : 0, ' ');
            line += (alignment[i] == '>' ? gap + row[i] : row[i] + gap) + ' ';
        }
        lines.push_back(printable(line.substr(0, line.find_last_not_of(' ') + 1)));
    }
    return lines;
}

} // namespace softhfi::command
