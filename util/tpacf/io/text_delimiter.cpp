#include "util/tpacf/io/text_delimiter.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>
#include <map>

namespace softhfi::tpacf {
namespace {

// The lines up to some way into the table.
std::vector<Line> lines_of(std::string_view head, char delimiter, char decimal_mark) {
    std::vector<Line> lines;
    uint64_t number = 1;
    size_t rows = 0;
    for (std::string_view rest = head; !rest.empty() && rows < 100;) {
        Record record(delimiter, decimal_mark);
        const std::string_view next = record.read(rest);
        Line line{record, trim(rest.substr(0, rest.size() - next.size())),
                  head.size() - rest.size(), number};
        for (const std::string_view field : record.fields())
            line.values += is_value(field, decimal_mark) ? 1 : 0;
        rows += line.is_row() ? 1 : 0;
        number += record.lines();
        rest = next;
        if (!line.text.empty())
            lines.push_back(std::move(line));
    }
    return lines;
}

bool holds_values(const Line &line) {
    return line.values >= 2;
}

// Only the first may go without a name, as an index does when pandas writes it.
bool names_each_column(const Line &line, char delimiter, size_t width) {
    const Columns columns = titles_in(line, delimiter, width);
    for (size_t i = 1; i < columns.size(); ++i)
        if (columns[i].title.empty())
            return false;
    return columns.size() == width;
}

// How a table's first lines fare under one delimiter.
struct Agreement {
    size_t rows = 0; // of the usual width
    size_t other_rows = 0;
    bool header = false;
    bool empty_cells = false;

    [[nodiscard]] size_t lines() const { return rows + (header ? 1 : 0); }
};

Agreement agreement_under(std::string_view head, char delimiter, char decimal_mark) {
    const std::vector<Line> lines = lines_of(head, delimiter, decimal_mark);
    const size_t width = usual_width(lines);
    const auto first_row = std::ranges::find_if(lines, holds_values);
    const auto indented = [&](const Line &line) { return head[line.offset] == '\t'; };
    Agreement agreement;
    for (const Line &line : Lines(first_row, lines.end())) {
        if (!holds_values(line))
            continue;
        ++(line.record.fits(width) ? agreement.rows : agreement.other_rows);
        agreement.empty_cells |=
            std::ranges::any_of(line.record.fields(), &std::string_view::empty);
    }
    agreement.header =
        first_row != lines.end() && std::any_of(lines.begin(), first_row, [&](const Line &line) {
            const bool prose = line.text.find('\t') == std::string_view::npos && line.is_comment();
            const bool shifted = delimiter == ' ' && indented(line) && !indented(*first_row);
            return !prose && !shifted && names_each_column(line, delimiter, width);
        });
    return agreement;
}

// Two tabs in a row may align a column, or enclose an empty cell.
char tabs_or_blanks(std::string_view head, char likelier, char decimal_mark) {
    const Agreement tabs = agreement_under(head, '\t', decimal_mark);
    if (!tabs.empty_cells)
        return likelier;
    const Agreement blanks = agreement_under(head, ' ', decimal_mark);
    if (tabs.lines() > blanks.lines())
        return '\t';
    return tabs.other_rows > 0 && blanks.lines() > tabs.lines() ? ' ' : likelier;
}

} // namespace

bool is_value(std::string_view field, char decimal_mark) {
    if (field.ends_with(','))
        return false;
    return parse_number(field, decimal_mark) || parse_sexagesimal(field, decimal_mark) ||
           is_missing_value(field);
}

size_t usual_width(Lines lines) {
    std::map<size_t, size_t> votes;
    size_t usual = 0;
    for (const Line &line : lines) {
        const size_t width = line.record.fields().size();
        if (line.values >= 2 && ++votes[width] > (width == usual ? 0 : votes[usual]))
            usual = width;
    }
    return usual;
}

// Takes the delimiter and decimal mark under which rows have the most values. A row whose fields
// are all values counts for more: "1,5 2,5" is two numbers, and not 1, "5 2" and 5.
std::vector<Line> read_best_way(std::string_view head, TextLayout &layout) {
    std::vector<Line> best;
    size_t best_score = 0;
    for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
        for (const char mark : {'.', ','}) {
            std::vector<Line> lines = lines_of(head, delimiter, mark);
            size_t score = 0;
            for (const Line &line : lines) {
                const bool plain = line.values == line.record.used() &&
                                   (delimiter != ',' || line.text.find(';') > line.text.size());
                score += line.values < 2 ? 0 : plain ? 3 : 2;
            }
            if (score > best_score) {
                best = std::move(lines);
                best_score = score;
                layout.delimiter = delimiter;
                layout.decimal_mark = mark;
            }
        }
    }
    if (best.empty() && head.find('\0') < head.size())
        fail("this is neither text nor FITS");
    if (best.empty())
        fail("there are no rows with two numbers");
    if (layout.delimiter != ' ' && layout.delimiter != '\t')
        return best;
    layout.delimiter = tabs_or_blanks(head, layout.delimiter, layout.decimal_mark);
    return lines_of(head, layout.delimiter, layout.decimal_mark);
}

} // namespace softhfi::tpacf
