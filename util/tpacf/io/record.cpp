#include "util/tpacf/io/record.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

bool is_blank(char c) noexcept {
    return c == ' ' || c == '\t' || c == '\r' || c == '\x1a'; // The last ends a DOS file.
}

std::string_view tidy_cell(std::string_view cell) noexcept {
    const auto is_ascii = [](char c) { return static_cast<unsigned char>(c) - 0x21U < 0x5fU; };
    return !cell.empty() && is_ascii(cell.front()) && is_ascii(cell.back()) ? cell : trim(cell);
}

} // namespace

bool starts_comment(std::string_view text) noexcept {
    return text.starts_with('#') && !starts_spreadsheet_error(text);
}

Record::Record(char delimiter, char decimal) noexcept : delimiter_(delimiter) {
    decimal_mark = decimal;
    start_parser();
}

void Record::start_parser() noexcept {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser_, delimiter_);
}

// Cells are used where they lie, which takes a fraction of libcsv's time. It gets the rows that
// need unquoting: those with a quote or a line end within quotes.
std::string_view Record::read_plain(std::string_view text, bool minds_quotes) {
    cells_.clear();
    lines_ = 1;
    const bool spaced = delimiter_ == ' ';
    const char *at = text.data();
    const char *const end = at + text.size();
    const auto cell_end = [&](const char *from) {
        return spaced
                   ? std::find_if(from, end, [](char c) { return is_blank(c) || c == '\n'; })
                   : std::find_if(from, end, [&](char c) { return c == delimiter_ || c == '\n'; });
    };
    for (;; ++at) {
        while (at < end && is_blank(*at) && (spaced || *at != delimiter_))
            ++at;
        if (at < end && *at == '#' && (spaced || cells_.empty()) && starts_comment({at, end}))
            at = std::find(at, end, '\n');
        const char *const start = at;
        if (at < end && *at == '"' && minds_quotes) {
            const char *const close =
                std::find_if(at + 1, end, [](char c) { return c == '"' || c == '\n'; });
            at = cell_end(close);
            if (close == at || !std::all_of(close + 1, at, is_blank))
                return read_quoted(text);
            cells_.push_back(tidy_cell({start + 1, close}));
        } else if (at = cell_end(at); !spaced || at > start) {
            cells_.push_back(tidy_cell({start, at}));
        }
        if (at == end || *at == '\n')
            return {at == end ? end : at + 1, end};
    }
}

// Between two blanks libcsv finds a null cell, which is none.
void Record::add_cell(void *cell, size_t size, void *record) {
    Record &self = *static_cast<Record *>(record);
    if (cell == nullptr && self.delimiter_ == ' ')
        return;
    const size_t start = self.unquoted_.size();
    self.unquoted_.append(std::string_view(static_cast<const char *>(cell), size));
    self.cells_.push_back(tidy_cell({self.unquoted_.data() + start, size}));
}

// In a row that is not valid CSV, quotes are ordinary characters. So a stray one hides no rows.
std::string_view Record::read_quoted(std::string_view text) {
    const auto end_row = [](int, void *self) { static_cast<Record *>(self)->row_ended_ = true; };
    const std::string_view row = text.substr(0, longest_quoted);
    cells_.clear();
    unquoted_.clear();
    unquoted_.reserve(row.size()); // The cells point into it, so it must not move.
    row_ended_ = false;
    size_t size = 0;
    for (lines_ = 0; !row_ended_ && size < row.size() && csv_error(&parser_) == 0; ++lines_) {
        const std::string_view line =
            row.substr(size, std::min(row.find('\n', size), row.size()) - size + 1);
        size += line.size();
        csv_parse(&parser_, line.data(), line.size(), add_cell, end_row, this);
    }
    if (csv_error(&parser_) != 0 || (!row_ended_ && size < text.size()) ||
        csv_fini(&parser_, add_cell, end_row, this) != 0) {
        csv_free(&parser_);
        start_parser();
        return read_plain(text, false);
    }
    return text.substr(size);
}

size_t Record::used() const noexcept {
    size_t count = cells_.size();
    while (count > 0 && cells_[count - 1].empty())
        --count;
    return count;
}

std::vector<std::string> cells_of(std::string_view line, char delimiter) {
    Record record(delimiter, '.');
    record.read(line);
    return record.texts();
}

// A row goes on past its first line only if that has an odd number of quotes.
size_t whole_records(std::string_view text, char delimiter) {
    const auto is_odd = [](std::string_view line) { return std::ranges::count(line, '"') % 2; };
    const std::string_view lines = text.substr(0, text.rfind('\n') + 1);
    const size_t near_end = lines.size() - std::min(lines.size(), Record::longest_quoted);
    const std::string_view tail = lines.substr(lines.substr(0, near_end).rfind('\n') + 1);
    if (tail.find('"') == tail.npos || std::ranges::none_of(split(tail, '\n'), is_odd))
        return lines.size();
    std::string_view rest = lines;
    for (Record record(delimiter, '.'); rest.size() > Record::longest_quoted;)
        rest = record.read(rest);
    return lines.size() - rest.size();
}

} // namespace softhfi::tpacf
