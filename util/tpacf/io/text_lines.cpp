// Splits a table's first lines by each usual delimiter, and keeps the way that fits them best.

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/record.hpp"
#include "util/tpacf/io/text_layout.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace softhfi::tpacf {
namespace {

// A comment need not use the table's delimiter, as in "# Columns: id, ra and dec".
void split_comment(Line &line, char delimiter) {
    std::string text(trim(line.text.erase(0, line.text.find_first_not_of('#'))));
    const std::string word = lower_case(text.substr(0, text.find_first_of(" \t")));
    if (word == "column" || word == "columns" || word == "units" ||
        (word.ends_with(':') && word.find_first_of("0123456789,;|") == word.npos))
        text.erase(0, word.size());
    line.text = text;
    if (delimiter == ' ' || text.find(delimiter) == text.npos)
        std::ranges::replace(text, ',', delimiter = ' ');
    line.cells = cells_of(text, delimiter);
    std::erase(line.cells, "and");
}

// Blanks may part a name from its unit, as in "RA (deg)", or the words of "right ascension".
void join_names(std::vector<std::string> &cells) {
    for (size_t i = cells.size(); i-- > 1;)
        if ((cells[i].find_first_of("([") == 0 && cells[i - 1].find_first_of("([") != 0) ||
            (lower_case(cells[i - 1]) == "right" && lower_case(cells[i]).starts_with("ascension")))
            cells[i - 1] += " " + std::exchange(cells[i], "\n");
    std::erase(cells, "\n");
}

// R's write.table begins each row with its number, in quotes as no other number is, and gives that
// column no cell in the header. Rows that only end with a delimiter are not taken for that.
void allow_for_row_names(Line &header, Lines below) {
    const auto has_row_name = [&](const Line &line) {
        return line.all_cells == header.all_cells + 1 && line.text.starts_with('"') &&
               parse<uint64_t>(line.cells[0]) &&
               std::cmp_less(std::ranges::count(line.text, '"'), 2 * line.cells.size());
    };
    auto rows = below | std::views::filter(&Line::is_row);
    const auto fits = [&](const Line &line) { return line.fits(header.all_cells); };
    if (header.is_comment || std::ranges::all_of(rows, fits) ||
        !std::ranges::all_of(rows, has_row_name))
        return;
    header.cells.emplace(header.cells.begin());
    ++header.all_cells;
}

// The first lines under one delimiter.
struct Attempt : TextLayout {
    Attempt(std::string_view head, const Reading &reading, char parting) : TextLayout{parting} {
        Record record(delimiter, '.');
        std::string_view rest = head;
        for (uint64_t n = 1; !rest.empty() && widths.size() < Selection::sample_rows;
             n += record.lines()) {
            const size_t offset = head.size() - rest.size();
            rest = record.read(rest);
            const std::string text(trim(head.substr(offset, head.size() - offset - rest.size())));
            const bool is_rule = text.find_first_not_of("#-=+|,;\" \t") == text.npos;
            if (!is_rule && (n > reading.skipped_lines || n == reading.header_line))
                add({n, offset, starts_comment(text), text, record.texts()}, reading);
        }
        decimal_mark = reading.decimal_mark.value_or(commas > points ? ',' : '.');
        for (const size_t one : widths)
            if (std::ranges::count(widths, one) > std::ranges::count(widths, width))
                width = one;
        find_header(reading);
        if (header)
            allow_for_row_names(lines[*header], Lines(lines).subspan(*header + 1));
        if (header && !lines[*header].fits(width))
            width = lines[*header].cells.size();
    }

    void add(Line line, const Reading &reading) {
        if (line.is_comment)
            split_comment(line, delimiter);
        for (const std::string &cell : line.cells) {
            const bool point = reading.decimal_mark != ',' && is_value(cell, '.');
            const bool comma = reading.decimal_mark != '.' && is_value(cell, ',');
            line.values += point || comma ? 1 : 0;
            (point ? points : commas) += point != comma && !line.is_comment ? 1 : 0;
        }
        if (line.is_comment || (delimiter == ' ' && line.values < 2))
            join_names(line.cells);
        line.all_cells = line.cells.size();
        while (!line.cells.empty() && line.cells.back().empty())
            line.cells.pop_back();
        if (line.is_row()) {
            widths.push_back(line.all_cells);
            most_values = std::max(most_values, line.values);
        }
        lines.push_back(std::move(line));
    }

    // A title may hold numbers, and so may a header: "id,ra,dec,3.6,4.5". So the header is the last
    // line above a row that names the coordinates, or else the last with a word for each column.
    void find_header(const Reading &reading) {
        const auto names = [&](const Line &line) {
            return line.values < most_values && Selection::recognises(reading, Columns(line.cells));
        };
        for (size_t i = 0; i < lines.size(); ++i)
            if (reading.header_line ? lines[i].number == reading.header_line
                                    : !lines[i].is_comment && names(lines[i]))
                header = i;
            else if (header && lines[i].is_row())
                break;
        is_named = header.has_value();
        if (header || reading.header_line)
            return;
        for (size_t i = 0; i < lines.size() && !is_full_row(lines[i]); ++i)
            if (const Line &line = lines[i]; line.is_comment)
                is_named |= line.fits(width) && names(line);
            else if (line.values == 0 && line.cells.size() > 1 && line.fits(width) &&
                     !line.lists_units(width))
                header = i;
    }

    [[nodiscard]] auto rank() const {
        const auto rows = std::ranges::count_if(lines, [&](auto &l) { return is_full_row(l); });
        return std::tuple(is_named && rows > 0, is_named, header && rows > 0, rows);
    }

    std::vector<size_t> widths;    // of the rows
    size_t points = 0, commas = 0; // the values that need each decimal mark
    size_t most_values = 0;        // in one row
    bool is_named = false;         // A line names the coordinates.
};

// Tabs may enclose an empty cell or one with blanks, or they may only align the columns. Both ways
// fit these lines, so that matters if it moves a column that is found by its place.
bool tabs_are_blanks(const Attempt &tabs, const Attempt &blanks, const Reading &reading) {
    const Line &row = *std::ranges::find_if(tabs.lines, &Line::is_row);
    const bool starts_well =
        is_value(row.cells[0], tabs.decimal_mark) && is_value(row.cells[1], tabs.decimal_mark);
    if (tabs.width == blanks.width || row.values == tabs.width ||
        ((tabs.is_named || starts_well) && !reading.numbers_a_column()))
        return false;
    if (blanks.width != 2)
        fail("it has {} columns if tabs part them, and {} if any blanks do: give --delimiter tab "
             "or --delimiter blanks",
             tabs.width, blanks.width);
    return true;
}

} // namespace

// A sentence may hold two units too, but not side by side.
bool Line::lists_units(size_t width) const {
    const auto is_unit = [](auto &cell) {
        return is_angle_unit(cell) || !length_unit(cell).empty();
    };
    const auto are_units = [&](auto &one, auto &next) { return is_unit(one) && is_unit(next); };
    return values == 0 && std::ranges::count_if(cells, is_unit) >= 2 &&
           (!is_comment || fits(width) ||
            std::ranges::adjacent_find(cells, are_units) != cells.end());
}

TextLayout split_lines(std::string_view head, const Reading &reading) {
    Attempt best(head, reading, reading.delimiter.value_or(' '));
    for (const char delimiter : std::string_view(reading.delimiter ? "" : ",|;\t")) {
        // One that never occurs would find no row, and so would search all of `head` for one.
        if (!reading.header_line && head.find(delimiter) == head.npos)
            continue;
        Attempt other(head, reading, delimiter);
        // A tie goes to the later delimiter, but "1,5 2,5" is two numbers and not three.
        const bool ties = other.rank() == best.rank() && !other.widths.empty();
        const bool yields =
            delimiter == ',' ? best.commas > 0 && best.points == 0
                             : ties && delimiter == '\t' && tabs_are_blanks(other, best, reading);
        if (other.rank() > best.rank() || (ties && !yields))
            best = std::move(other);
    }
    return std::move(static_cast<TextLayout &>(best));
}

} // namespace softhfi::tpacf
