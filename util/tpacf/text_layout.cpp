// Before the rows there may be comments, titles, a count of rows, a header, units and rules. The
// danger is to drop a bad first row as a title, so whatever might be a row is taken for one.

#include "tpacf/text_layout.hpp"

#include "tpacf/failure.hpp"
#include "tpacf/record.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <span>

namespace softhfi::tpacf {
namespace {

struct Line {
    Record record;
    std::string_view text;
    size_t offset;
    uint64_t number;
    size_t values = 0; // fields that are numbers or angles, or stand for a missing one

    [[nodiscard]] bool is_comment() const noexcept { return starts_comment(text); }
    [[nodiscard]] bool is_row() const noexcept { return record.used() > 0; }
    [[nodiscard]] bool is_rule() const noexcept {
        return text.find_first_not_of("#-=+|,; \t") == std::string_view::npos &&
               (is_comment() || text.find("---") < text.size() || text.find("===") < text.size());
    }
};
using Lines = std::span<const Line>;

bool is_value(std::string_view field, char decimal_mark) {
    if (field.ends_with(','))
        return false;
    return parse_number(field, decimal_mark) || parse_sexagesimal(field, decimal_mark) ||
           is_missing_value(field);
}

// The lines up to some way into the table.
std::vector<Line> lines_of(std::string_view head, char delimiter, char decimal_mark) {
    std::vector<Line> lines;
    uint64_t number = 1;
    size_t rows = 0;
    for (std::string_view rest = head; !rest.empty() && rows < 100;) {
        Record record(delimiter, decimal_mark);
        const std::string_view next = record.read(rest);
        Line line{record, trimmed(rest.substr(0, rest.size() - next.size())),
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
    return best;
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

// Blanks may part a name from its unit, and a comment may begin with a word such as "Columns:".
Columns titles_in(const Line &line, char delimiter, size_t width) {
    const bool comment = line.is_comment();
    Record record = comment ? Record(delimiter, '.') : line.record;
    if (comment)
        record.read(line.text.substr(std::min(line.text.find_first_not_of('#'), line.text.size())));
    std::vector<std::string> titles;
    for (size_t i = 0; i < (record.fits(width) && !comment ? width : record.used()); ++i) {
        const std::string title = record.text(i);
        if (delimiter == ' ' && !titles.empty() && title.find_first_of("([") == 0)
            titles.back() += " " + title;
        else if (!comment || i > 0 || !title.ends_with(':'))
            titles.push_back(title);
    }
    Columns columns;
    for (const std::string &title : titles)
        columns.add(title);
    return columns;
}

// Whether the line gives units, in which case `columns` takes them.
bool take_units(const Line &line, char delimiter, Columns &columns) {
    const Columns cells = titles_in(line, delimiter, 0);
    std::vector<std::string> units;
    for (size_t i = 0; i < cells.size(); ++i) {
        std::string unit = cells[i].title;
        std::erase_if(unit, [](char c) { return c == '[' || c == ']' || c == '(' || c == ')'; });
        units.push_back(parse_unit(unit) || unit == "h:m:s" || unit == "d:m:s" ? unit : "");
    }
    if (line.values > 0 || std::ranges::count(units, "") + 2 > std::ssize(units))
        return false;
    for (size_t i = 0; i < std::min(units.size(), columns.size()); ++i)
        if (!units[i].empty())
            columns.set_unit(i, units[i]);
    return true;
}

// SExtractor gives each column a comment: "#   3 ALPHA_J2000  Right ascension  [deg]".
std::optional<Columns> numbered_titles(Lines comments, size_t width) {
    Columns columns;
    for (const Line &line : comments) {
        Record words(' ', '.');
        words.read(line.text.substr(1));
        const double number = words.used() < 2 ? 0 : words.number(0);
        if (line.is_comment() && number > static_cast<double>(columns.size()) && number <= width) {
            while (static_cast<double>(columns.size()) + 1 < number) // the rest of an array
                columns.add("");
            columns.add(words.text(1));
        }
    }
    if (!columns.find_ra() || !columns.find_dec())
        return {};
    while (columns.size() < width)
        columns.add("");
    return columns;
}

// The last comment before the rows, if it has one name for each column.
std::optional<Columns> header_in_comments(Lines before, char delimiter, size_t width) {
    if (auto columns = numbered_titles(before, width))
        return columns;
    const Line *units = nullptr;
    for (const Line &line : std::views::reverse(before)) {
        Columns scratch;
        if (!line.is_comment() || line.is_rule())
            continue;
        if (units == nullptr && take_units(line, delimiter, scratch)) {
            units = &line;
            continue;
        }
        for (const char parting : {delimiter, ',', ' '}) {
            Columns columns = titles_in(line, parting, width);
            if (columns.size() != width || parse_number(columns[0].title))
                continue;
            if (units != nullptr)
                take_units(*units, delimiter, columns);
            return columns;
        }
        break;
    }
    return {};
}

// Without a header the first two columns are taken, unless they look like something else.
void doubt_first_columns(Lines rows, size_t width, TextLayout &layout) {
    const auto all_rows = [&](auto holds) {
        return std::ranges::all_of(rows, [&](const Line &line) {
            return line.values < width || line.record.used() != width || holds(line.record);
        });
    };

    const auto whole = [&](const Record &row, size_t column) {
        return row.fields()[column].find_first_not_of("+-0123456789") == std::string_view::npos;
    };
    if (std::ranges::none_of(rows, [&](const Line &line) { return line.values == width; }))
        return;
    if (width >= 6 && all_rows([&](const Record &row) {
            return whole(row, 0) && whole(row, 1) && whole(row, 3) && whole(row, 4) &&
                   row.number(0) < 24 && row.number(1) < 60;
        }))
        fail("the angles seem to be in three columns each: join their parts with colons, or give "
             "--ra and --dec");
    if (width >= 4 && layout.delimiter == ',' && all_rows([&](const Record &row) {
            return whole(row, 0) && whole(row, 1) && whole(row, 2) && whole(row, 3);
        }))
        layout.remarks.emplace_back("taking commas as delimiters, not as decimal marks");
    if (width >= 3 && all_rows([&](const Record &row) {
            return std::abs(std::hypot(row.number(0), row.number(1), row.number(2)) - 1) < 1e-4;
        }))
        layout.remarks.emplace_back("taking the first two columns as RA and declination; if they "
                                    "are x, y and z, add a header that says so");
}

class Preamble {
public:
    Preamble(std::string_view head, const Reading &reading)
        : reading_(reading), lines_(read_best_way(head, layout_)), width_(usual_width(lines_)) {}

    TextLayout layout() {
        const auto sure = std::ranges::find_if(
            lines_, [&](const Line &line) { return line.values >= 2 && line.record.fits(width_); });
        const Lines before(lines_.begin(), sure);
        const auto first = std::ranges::find_if(before, &Line::is_row);
        const Line *count = first != before.end() && is_count(*first) ? &*first : nullptr;
        if (count != nullptr)
            layout_.stated_rows = static_cast<uint64_t>(count->record.number(0));

        const Line *start = after_known_header(before);
        if (start == nullptr) {
            const auto doubtful = std::ranges::find_if(
                before, [&](const Line &line) { return &line != count && might_be_row(line); });
            start = std::to_address(doubtful);
            remark_on_titles(choose_other_header({before.data(), start}), count);
            if (!layout_.columns.named() && reading_.ra.empty())
                doubt_first_columns(lines_, width_, layout_);
        }
        layout_.first_byte = start->offset;
        layout_.first_line = start->number;
        return layout_;
    }

private:
    static bool is_count(const Line &line) {
        const std::string_view field = line.record.fields()[0];
        return line.record.fields().size() == 1 && field.size() < 16 &&
               field.find_first_not_of("0123456789") == std::string_view::npos;
    }

    [[nodiscard]] bool might_be_row(const Line &line) const {
        if (line.values == 0)
            return false;
        const double first = line.record.number(0);
        return line.values == line.record.used() || first > std::floor(first) ||
               (std::abs(first) <= 360 && line.record.used() <= width_) ||
               (line.record.fits(width_) && (width_ == 2 || line.record.used() > 2));
    }

    const Line *after_known_header(Lines before) {
        for (size_t i = before.size(); i-- > 0;) {
            if (!before[i].is_row())
                continue;
            Columns columns = titles_in(before[i], layout_.delimiter, width_);
            if (!Selection::recognises(reading_, columns))
                continue;
            layout_.columns = std::move(columns);
            const Lines after = before.subspan(i + 1);
            const auto first_row = std::ranges::find_if(after, [&](const Line &line) {
                return line.is_row() && !line.is_rule() &&
                       !take_units(line, layout_.delimiter, layout_.columns);
            });
            return std::to_address(first_row);
        }
        return nullptr;
    }

    // Returns the lines that are left between the header and the rows.
    Lines choose_other_header(Lines before) {
        for (const Line &line : std::views::reverse(before)) {
            if (line.is_row() && line.values == 0 && !line.is_rule() && line.record.used() > 1 &&
                line.record.fits(width_)) {
                layout_.columns = titles_in(line, layout_.delimiter, width_);
                return {&line + 1, std::to_address(before.end())};
            }
        }
        layout_.columns =
            header_in_comments(before, layout_.delimiter, width_).value_or(Columns(width_));
        return before;
    }

    // With no header below it, a title cannot be told from a row that is past recognition.
    void remark_on_titles(Lines lines, const Line *count) {
        for (const Line &line : lines)
            if (line.is_row() && !line.is_rule() && &line != count)
                layout_.remarks.push_back(
                    fmt::format("taking line {} as a title: {}", line.number, excerpt(line.text)));
    }

    const Reading &reading_;
    TextLayout layout_;
    std::vector<Line> lines_;
    size_t width_;
};

} // namespace

TextLayout find_layout(std::string_view head, const Reading &reading) {
    return Preamble(head, reading).layout();
}

} // namespace softhfi::tpacf
