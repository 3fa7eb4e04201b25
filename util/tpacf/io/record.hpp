#pragma once

#include "util/tpacf/io/row.hpp"

#include <csv.h>

namespace softhfi::tpacf {

// A # does, but for a spreadsheet's error value, which is a bad cell.
bool starts_comment(std::string_view text) noexcept;

// One row of a text table, split into cells. A cell in double quotes may hold anything, even line
// ends. The delimiter ' ' stands for any run of blanks.
class Record final : public Row { // NOLINT(cppcoreguidelines-virtual-class-destructor): final
public:
    static constexpr size_t longest_quoted = size_t{128} << 10; // of a row that needs unquoting

    Record(char delimiter, char decimal) noexcept;
    Record(const Record &) = delete;
    Record &operator=(const Record &) = delete;
    ~Record() { csv_free(&parser_); }

    // Reads the first record of `text`, and returns the rest. A comment uses no cells.
    std::string_view read(std::string_view text) { return read_plain(text, true); }

    [[nodiscard]] const std::vector<std::string_view> &cells() const noexcept { return cells_; }
    [[nodiscard]] std::vector<std::string> texts() const { return {cells_.begin(), cells_.end()}; }
    [[nodiscard]] size_t used() const noexcept; // less any empty cells at the end
    [[nodiscard]] bool fits(size_t width) const noexcept {
        return cells_.size() == width || (cells_.size() > width && used() <= width);
    }
    [[nodiscard]] size_t lines() const noexcept { return lines_; }

    [[nodiscard]] double number(size_t column) const override {
        return number_or_nan(cells_[column], decimal_mark);
    }
    [[nodiscard]] std::string text(size_t column) const override {
        return std::string(cells_[column]);
    }

private:
    std::string_view read_plain(std::string_view text, bool minds_quotes);
    std::string_view read_quoted(std::string_view text);
    static void add_cell(void *cell, size_t size, void *record);
    void start_parser() noexcept;

    char delimiter_;
    std::vector<std::string_view> cells_;
    size_t lines_ = 0;
    csv_parser parser_{};
    std::string unquoted_; // holds the cells of a row that libcsv has read
    bool row_ended_ = false;
};

std::vector<std::string> cells_of(std::string_view line, char delimiter);

// How much of the start of an unfinished text is whole records.
size_t whole_records(std::string_view text, char delimiter);

} // namespace softhfi::tpacf
