// Before the rows there may be comments, titles, a count of rows, a header, units and rules. The
// danger is to drop a bad first row as a title, so whatever might be a row is taken for one.

#include "util/tpacf/io/text_layout.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/text_comments.hpp"
#include "util/tpacf/io/text_delimiter.hpp"
#include "util/tpacf/io/text_units.hpp"

#include <algorithm>
#include <ranges>

namespace softhfi::tpacf {
namespace {

// Without a header the first two columns are taken, unless they look like something else.
void check_first_columns(Lines lines, size_t width, char decimal_mark) {
    const auto all_rows = [&](auto holds) {
        const auto is_row = [&](const Line &line) {
            return line.values >= 2 && line.record.fits(width);
        };
        return std::ranges::all_of(
            lines, [&](const Line &line) { return !is_row(line) || holds(line.record); });
    };
    const auto whole = [&](const Record &row, size_t column) {
        return row.fields()[column].find_first_not_of("+-0123456789") == std::string_view::npos;
    };
    if (width < 3 ||
        !all_rows([&](const Record &row) { return is_value(row.fields()[2], decimal_mark); }))
        return;
    if (width >= 6 && all_rows([&](const Record &row) {
            return whole(row, 0) && whole(row, 1) && whole(row, 3) && whole(row, 4) &&
                   row.number(0) < 24 && row.number(1) < 60;
        }))
        fail("the angles seem to be in three columns each: join their parts with colons, or give "
             "--ra and --dec");
    if (all_rows([&](const Record &row) { return whole(row, 0); }))
        fail("there is no header, and column 1 has only whole numbers, so it may be an index or a "
             "part of an angle: give --ra and --dec, after joining any parts with colons");
    if (all_rows([&](const Record &row) {
            return std::abs(std::hypot(row.number(0), row.number(1), row.number(2)) - 1) < 2e-3;
        }))
        fail("there is no header, and the first three columns are unit vectors: add the header "
             "\"x y z\", or give --ra and --dec");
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
        if (start == nullptr)
            start = after_late_header(before.size());
        if (start == nullptr) {
            const auto doubtful = std::ranges::find_if(
                before, [&](const Line &line) { return &line != count && might_be_row(line); });
            start = std::to_address(doubtful);
            read_other_header({before.data(), start}, count);
        }
        const Lines preamble(lines_.data(), start);
        take_described_units(preamble, layout_.columns);
        for (const Line &line : preamble)
            if (line.is_comment())
                take_units(line, reading_, layout_);
        check_mentioned_units(preamble, *start, reading_, layout_);
        layout_.first_byte = start->offset;
        layout_.first_line = start->number;
        return layout_;
    }

private:
    static bool begins_with_number(const Line &line) {
        return line.text.find_first_of("0123456789") == line.text.find_first_not_of("\"+-.,; \t");
    }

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
               (line.record.fits(width_) &&
                (width_ == 2 || line.record.used() > 2 || std::abs(first) <= 360));
    }

    // Null if there is none.
    [[nodiscard]] const Line *row_below(const Line &header) const {
        const Lines rest(&header + 1, std::to_address(lines_.end()));
        const auto row = std::ranges::find_if(rest, [&](const Line &line) {
            return line.values >= 2 ||
                   (line.is_row() && !line.is_rule() && !lists_units(line, layout_.delimiter));
        });
        return row == rest.end() ? nullptr : &*row;
    }

    const Line *take_header(const Line &header, Columns columns) {
        layout_.columns = std::move(columns);
        const Line *row = row_below(header);
        for (const Line &line : Lines(&header + 1, row))
            if (line.is_row())
                take_units(line, reading_, layout_);
        return row;
    }

    const Line *after_known_header(Lines before) {
        for (const Line &line : std::views::reverse(before)) {
            if (!line.is_row())
                continue;
            Columns columns = titles_in(line, layout_.delimiter, width_);
            if (Selection::recognises(reading_, columns))
                return take_header(line, std::move(columns));
        }
        return nullptr;
    }

    [[nodiscard]] bool has_value(const Line &line, size_t column) const {
        return column < line.record.used() &&
               is_value(line.record.fields()[column], layout_.decimal_mark);
    }

    // A row may hold words such as "de" or "x", so the coordinates must be words here and values
    // below.
    [[nodiscard]] bool heads(const Line &line, const Columns &columns, const Line &row) const {
        const auto is_named = [&](size_t i) { return !has_value(line, i) && has_value(row, i); };
        if (columns.size() != width_ || !Selection::recognises(reading_, columns))
            return false;
        if (const auto places = Selection::places_in(reading_, columns))
            return is_named(places->ra) && is_named(places->dec);
        try {
            const auto xyz = columns.find_xyz();
            return xyz && std::ranges::all_of(*xyz, is_named);
        } catch (const Failure &) {
            return false;
        }
    }

    [[nodiscard]] bool is_like(const Line &line, const Line &row) const {
        for (size_t column = 0; column < width_; ++column)
            if (has_value(row, column) && !has_value(line, column))
                return false;
        return line.record.fits(width_) && (has_value(line, 0) || parse_number(reading_.ra));
    }

    // Titles may hold numbers, and so may a header: "id,ra,dec,3.6,4.5". If there are rows above
    // it, as when files are joined, the header still names the columns, but is a bad row.
    const Line *after_late_header(size_t from) {
        for (const Line &line : Lines(lines_).subspan(from)) {
            if (!line.is_row() || line.values + 2 > line.record.used())
                continue;
            const Line *row = row_below(line);
            Columns columns = titles_in(line, layout_.delimiter, width_);
            if (row == nullptr || !heads(line, columns, *row))
                continue;
            take_header(line, std::move(columns));
            for (const Line &above : Lines(&lines_[from], &line))
                if (is_like(above, *row))
                    return &above;
            return row;
        }
        return nullptr;
    }

    // Returns the lines that are left between the header and the rows.
    Lines choose_other_header(Lines before) {
        for (const Line &line : std::views::reverse(before)) {
            if (line.is_row() && line.values == 0 && !line.is_rule() && line.record.used() > 1 &&
                line.record.fits(width_) && !surely_lists_units(line, layout_.delimiter)) {
                layout_.columns = titles_in(line, layout_.delimiter, width_);
                return {&line + 1, std::to_address(before.end())};
            }
        }
        take_commented_header(before, width_, reading_, layout_);
        return before;
    }

    // With no header below it, a title that begins with a number cannot be told from a damaged row.
    void read_other_header(Lines before, const Line *count) {
        for (const Line &line : choose_other_header(before))
            if (line.is_row() && !line.is_rule() && &line != count &&
                !take_units(line, reading_, layout_) && begins_with_number(line))
                layout_.bad_lines.push_back(line.number);
        if (layout_.columns.named() || !reading_.ra.empty())
            return;
        check_first_columns(lines_, width_, layout_.decimal_mark);
        check_mentioned_places(before, layout_);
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
