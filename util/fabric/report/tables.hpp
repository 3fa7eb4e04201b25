#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace softhfi::fabric {

using Cell = std::variant<std::monostate, bool, uint64_t, double, std::string>;

// Results that print as text or as JSON, under the same names.
struct Table {
    // In text, `sideways` and `record` print a line for each column, and leave out counts that are
    // 0 in every row.
    enum class Layout : uint8_t {
        rows,
        sideways,
        record, // one row: in JSON an object, not an array of them
    };
    using Row = std::vector<std::pair<std::string, Cell>>;

    std::string name;
    Layout layout = Layout::rows;
    std::vector<Row> rows; // all with the same columns
};

std::string as_text(const std::vector<Table> &tables);
std::string as_json(const std::vector<Table> &tables);

} // namespace softhfi::fabric
