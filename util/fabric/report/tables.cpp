#include "util/fabric/report/tables.hpp"

#include "util/common/json.hpp"
#include "util/common/text_table.hpp"

#include <cmath>
#include <fmt/format.h>

namespace softhfi::fabric {
namespace {

using Grid = std::vector<std::vector<Cell>>;

constexpr int report_version = 1;

std::string text_of(const Cell &cell) {
    if (const auto *text = std::get_if<std::string>(&cell))
        return *text;
    if (const auto *count = std::get_if<uint64_t>(&cell))
        return std::to_string(*count);
    if (const auto *flag = std::get_if<bool>(&cell))
        return *flag ? "yes" : "no";
    const auto *value = std::get_if<double>(&cell);
    if (value == nullptr)
        return "-";
    if (*value == std::round(*value) || *value >= 1000)
        return fmt::format("{:.0f}", *value);
    return *value < 1e-3 ? fmt::format("{:.2g}", *value) : fmt::format("{:.2f}", *value);
}

Grid grid_of(const Table &table) {
    Grid grid(1);
    for (const Table::Row &row : table.rows) {
        grid.emplace_back();
        for (const auto &[column, cell] : row) {
            if (grid.size() == 2)
                grid.front().emplace_back(column);
            grid.back().push_back(cell);
        }
    }
    if (table.layout == Table::Layout::rows)
        return grid;
    Grid turned(grid.front().size());
    for (const auto &row : grid)
        for (size_t column = 0; column < row.size(); ++column)
            turned[column].push_back(row[column]);
    std::erase_if(turned, [](const auto &row) {
        return std::ranges::count(row, Cell{uint64_t{0}}) + 1 == std::ssize(row);
    });
    return turned;
}

std::string text_of(const Table &table) {
    if (table.rows.empty())
        return "  none\n";
    const Grid grid = grid_of(table);
    std::string alignment(grid.front().size(), '<');
    std::vector<TextRow> rows;
    for (const auto &cells : grid) {
        TextRow &row = rows.emplace_back();
        for (const Cell &cell : cells) {
            if (table.layout != Table::Layout::record && !std::holds_alternative<std::string>(cell))
                alignment[row.size()] = '>';
            row.push_back(text_of(cell));
        }
    }
    return indented_table(std::move(rows), alignment);
}

Json json_of(const Table::Row &row) {
    Json object = Json::object();
    for (const auto &[column, cell] : row) {
        Json &value = object[column];
        std::visit(
            [&value]<class T>(const T &held) {
                if constexpr (!std::is_same_v<T, std::monostate>)
                    value = held;
            },
            cell);
    }
    return object;
}

} // namespace

std::string as_text(const std::vector<Table> &tables) {
    std::string text = "All times and rates are modelled.\n";
    for (const Table &table : tables)
        text += fmt::format("\n{}\n{}", table.name, text_of(table));
    return text;
}

// A row to a line, so that a large fabric needs no large document in memory.
std::string as_json(const std::vector<Table> &tables) {
    std::string text = fmt::format(R"({{"version":{},"modelled":true)", report_version);
    for (const Table &table : tables) {
        const bool array = table.layout != Table::Layout::record;
        text += fmt::format(",\n{}:{}", json_line(table.name), array ? "[" : "");
        for (const Table::Row &row : table.rows)
            text.append(&row == &table.rows.front() ? "\n " : ",\n ")
                .append(json_line(json_of(row)));
        text += array ? "]" : "";
    }
    return text + "}\n";
}

} // namespace softhfi::fabric
