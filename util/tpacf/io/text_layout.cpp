// Above the rows there may be comments, titles, a count of rows, a header and units. The danger is
// to drop a bad first row as a title, so whatever might be a row is taken for one.

#include "util/tpacf/io/text_layout.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

bool is_whole(std::string_view cell) {
    return cell.find_first_not_of("+-0123456789") == cell.npos;
}

bool has_value(const Line &line, size_t column, const TextLayout &layout) {
    return column < line.cells.size() && is_value(line.cells[column], layout.decimal_mark);
}

// True for a line that is known not to be a row, given a sound `row` further down.
bool is_title(const Line &line, const Line &row, const TextLayout &layout) {
    if (!layout.header)
        return line.text.find_first_of("0123456789") != line.text.find_first_not_of("\"+-.,; \t") &&
               (line.values == 0 || (!line.fits(layout.width) && has_value(row, 0, layout)));
    const uint64_t header = layout.lines[*layout.header].number;
    bool is_like_row = line.number < header && layout.is_full_row(line);
    for (size_t column = 0; column < layout.width; ++column)
        is_like_row &= has_value(line, column, layout) || !has_value(row, column, layout);
    if (is_like_row)
        fail("line {0} looks like a row, but the header is below it: give --skip-rows {0} if it is "
             "a title",
             line.number);
    return line.number < header;
}

// With blanks between the columns, one that has no unit may have no cell.
void take_units(const Line &line, const Reading &reading, TextLayout &layout) {
    const auto places = Selection::places_in(reading, layout.columns);
    const bool in_place = line.fits(layout.width) || (!line.is_comment && layout.delimiter != ' ');
    for (size_t i = 0; i < line.cells.size(); ++i) {
        const std::string_view unit = unbracketed(line.cells[i]);
        if (reading.space && in_place && i < layout.width && !length_unit(unit).empty())
            layout.columns.add_unit(i, unit, reading);
        if (!places)
            continue;
        if (in_place && (i == places->ra || i == places->dec))
            layout.columns.add_unit(i, unit, reading);
        if (!in_place && !reading.unit && is_angle_unit(unit) && parse_unit(unit) != degrees)
            fail("line {}: cannot tell which column is in {}: give --coord-unit", line.number,
                 unit);
    }
}

// Where some column has no name, the coordinates are taken to come first, unless those columns look
// like something else. numpy.savetxt gives even an index a fraction, so its value decides.
void check_first_columns(const TextLayout &layout) {
    size_t rows = 0;
    bool has_angles = false, has_third_value = false, whole = true, unit_vectors = layout.width > 2;
    for (const Line &row : Lines(layout.lines).subspan(layout.first_row)) {
        if (!layout.is_full_row(row))
            continue;
        const auto at = [&](size_t i) {
            return i < row.cells.size() ? number_or_nan(row.cells[i], layout.decimal_mark) : NAN;
        };
        ++rows;
        has_angles |= has_value(row, 0, layout);
        has_third_value |= row.values > 2;
        whole &= at(0) == std::floor(at(0)) || !has_value(row, 0, layout) ||
                 is_missing_value(row.cells[0]);
        unit_vectors &= is_unit_length(std::hypot(at(0), at(1), at(2)));
    }
    if (rows <= 10 && layout.width > 10)
        fail("it has {} columns but few rows, so each point may be a column: transpose it, or give "
             "--ra and --dec their numbers",
             layout.width);
    if (!has_angles)
        fail("column 1 holds no angles: give --ra and --dec their numbers");
    if (whole && has_third_value)
        fail("no header names every column, and column 1 has only whole numbers, so it may be an "
             "index or a part of an angle: give --ra and --dec their numbers, after joining any "
             "parts with colons");
    if (unit_vectors)
        fail("no header names every column, and the first three columns are unit vectors: add the "
             "header "
             "\"x y z\", or give --ra and --dec");
}

// pandas heads unnamed columns with 0, 1 and so on, after an empty cell for its index.
bool starts_with_column_numbers(Lines rows) {
    const size_t start = rows[0].cells[0].empty() ? 1 : 0;
    for (size_t column = start; column < rows[0].cells.size(); ++column)
        if (rows[0].cells[column] != std::to_string(column - start))
            return false;
    return rows[0].is_row() && rows.size() > 1 && !std::ranges::all_of(rows[1].cells, is_whole);
}

// Reads the lines above a sound row, and says which of them is the first that may be a row too.
size_t read_preamble(Lines above, const Line &row, const Reading &reading, TextLayout &layout) {
    size_t first = above.size();
    for (size_t i = above.size(); i-- > 0;) {
        const Line &line = above[i];
        if (i == layout.header)
            continue;
        if (line.values == 0 && lower_case(line.text).find("hour") != line.text.npos)
            layout.columns.hours_are_mentioned = true;
        const auto count = parse<uint64_t>(line.text);
        if (line.lists_units(layout.width))
            take_units(line, reading, layout);
        else if (line.is_comment)
            continue;
        else if (count && std::ranges::all_of(above.first(i), &Line::is_comment))
            layout.stated_rows = count;
        else if (reading.header_line ? line.number > reading.header_line
                                     : !is_title(line, row, layout))
            first = i;
    }
    return first;
}

} // namespace

TextLayout find_layout(std::string_view head, Reading reading, Catalogue &into) {
    const std::vector<std::string> units = read_ecsv_header(head, reading);
    TextLayout layout = split_lines(head, reading);
    const Lines lines = layout.lines;
    const auto row =
        std::ranges::find_if(lines.subspan(layout.header ? *layout.header + 1 : 0),
                             [&](const Line &line) { return layout.is_full_row(line); });
    if (std::ranges::none_of(lines, &Line::is_row))
        fail("{}", head.find('\0') < head.size()
                       ? "this is neither text nor FITS"
                       : "there are no rows with two numbers: see --delimiter and --decimal");
    if (!layout.header && reading.header_line.value_or(no_header) != no_header)
        fail("there is no header on line {}", *reading.header_line);
    if (row == lines.end())
        fail("line {0} names {1} columns, but no row below it has {1} cells: {2}give --delimiter, "
             "or --skip-rows {0} if it is a title",
             lines[*layout.header].number, layout.width,
             lines.back().fits(layout.width + 1) ? "if they begin with an index, name it; else "
                                                 : "");
    if (!units.empty() && units.size() != layout.width)
        fail("its ECSV header describes {} columns, but it has {}: give --skip-rows {} to read it "
             "as plain text",
             units.size(), layout.width, reading.skipped_lines);
    // Only in a short table could the sums of the coordinates pass for a point.
    if (const Line &last = lines.back(); last.is_row() && lower_case(last.cells[0]) == "total")
        fail("line {} is a row of totals: delete it, or begin it with #", last.number);
    const Lines above(lines.begin(), row);
    if (layout.header)
        layout.columns = Columns(lines[*layout.header].cells);
    else if (reading.header_line != no_header)
        layout.columns = commented_header(above, layout.width, reading);
    layout.columns.resize(layout.width);
    const Columns list = numbered_list(above, layout.width, reading);
    for (size_t i = 0; i < list.size(); ++i)
        layout.columns.add_unit(i, list[i].unit, reading);
    for (size_t i = 0; i < units.size(); ++i)
        layout.columns.add_unit(i, units[i], reading);
    layout.first_row = read_preamble(above, *row, reading, layout);
    if (!layout.columns.named() && !reading.header_line &&
        starts_with_column_numbers(lines.subspan(layout.first_row))) {
        const uint64_t line = lines[layout.first_row++].number;
        report_bad_row(reading, fmt::format("line {}", line),
                       "this looks like pandas's numbers for the columns: give --skip-rows, or "
                       "--header none if it is a point",
                       into);
        ++into.rows_skipped;
    }
    const bool lacks_name = layout.header ? row->all_cells > lines[*layout.header].all_cells
                                          : layout.columns[layout.width - 1].title.empty();
    const auto at = Selection::places_in(reading, layout.columns);
    if (lacks_name && !parse_number(reading.ra) && at && std::min(at->ra, at->dec) == 0)
        check_first_columns(layout);
    return layout;
}

} // namespace softhfi::tpacf
