#pragma once

#include "util/tpacf/io/selection.hpp"

namespace softhfi::tpacf {

// One of a text table's first lines, before it is known what each is.
struct Line {
    uint64_t number;
    size_t offset;
    bool is_comment;
    std::string text;               // a comment's lacks its marks, and a label such as "Columns:"
    std::vector<std::string> cells; // a comment's too; less any empty ones at the end
    size_t all_cells = 0;
    size_t values = 0; // the cells that are numbers or angles, or stand for a missing one

    [[nodiscard]] bool fits(size_t n) const noexcept { return cells.size() <= n && n <= all_cells; }
    [[nodiscard]] bool is_row() const noexcept { return !is_comment && values >= 2; }
    [[nodiscard]] bool lists_units(size_t width) const;
};
using Lines = std::span<const Line>;

// How a text table is written, as judged from its first lines and the options.
struct TextLayout {
    char delimiter;
    char decimal_mark = '.';
    std::vector<Line> lines; // without blank lines and rules
    size_t width = 0;
    std::optional<size_t> header; // in `lines`: a row of names, or the line that --header gives
    Columns columns;
    size_t first_row = 0; // in `lines`
    std::optional<uint64_t> stated_rows;

    [[nodiscard]] bool is_full_row(const Line &l) const { return l.is_row() && l.fits(width); }
};

// Throws if `head` holds no table, or can be read in two ways. It may note a bad row in `into`.
TextLayout find_layout(std::string_view head, Reading reading, Catalogue &into);

// Its first step, which sets the members down to `header`.
TextLayout split_lines(std::string_view head, const Reading &reading);

// The columns as comments give them in a set form. Prose is not read.
Columns numbered_list(Lines above, size_t width, const Reading &reading);
Columns commented_header(Lines above, size_t width, const Reading &reading);
// The units in an ECSV file's header, which also sets the options of `reading`.
std::vector<std::string> read_ecsv_header(std::string_view head, Reading &reading);

} // namespace softhfi::tpacf
