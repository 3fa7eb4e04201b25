#pragma once

#include "util/tpacf/io/selection.hpp"

namespace softhfi::tpacf {

// A # does, but for a spreadsheet's error value, which is a bad cell.
bool starts_comment(std::string_view text) noexcept;

// One row of a text table, split into fields. A field in double quotes may hold anything, even
// line ends. With the delimiter ' ', fields are parted by any run of blanks.
class Record final : public Row { // NOLINT(cppcoreguidelines-virtual-class-destructor): final
public:
    static constexpr size_t longest_quote = size_t{16} << 10;

    Record(char delimiter, char decimal) noexcept : delimiter_(delimiter) {
        decimal_mark = decimal;
    }

    // Reads the first record of `text`, and returns the rest. A comment gives no fields.
    std::string_view read(std::string_view text);

    [[nodiscard]] const std::vector<std::string_view> &fields() const noexcept { return fields_; }
    [[nodiscard]] size_t used() const noexcept; // less any empty fields at the end
    [[nodiscard]] bool fits(size_t width) const noexcept {
        return fields_.size() == width || (fields_.size() > width && used() <= width);
    }
    [[nodiscard]] size_t lines() const noexcept { return lines_; }

    [[nodiscard]] double number(size_t column) const override {
        return number_or_nan(fields_[column], decimal_mark);
    }
    [[nodiscard]] std::string text(size_t column) const override;

private:
    bool read_quoted(const char *&at, const char *end);

    char delimiter_;
    std::vector<std::string_view> fields_;
    size_t lines_ = 0;
};

} // namespace softhfi::tpacf
