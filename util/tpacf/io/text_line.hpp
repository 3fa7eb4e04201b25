#pragma once

#include "util/tpacf/io/record.hpp"

#include <span>

namespace softhfi::tpacf {

// One of a text table's first lines, while it is not yet known what each is.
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

// The line as a header.
Columns titles_in(const Line &line, char delimiter, size_t width);

// What follows a comment's marks, less a first word such as "Columns:".
std::string_view comment_text(const Line &line);

// The words of a comment that begins with a number, as in "# 3 ALPHA_J2000  Right ascension".
std::optional<Record> numbered_words(const Line &line);

// Its runs of letters, digits and underscores, in lower case.
std::vector<std::string> words_in(std::string_view text);

} // namespace softhfi::tpacf
