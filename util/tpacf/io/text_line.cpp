#include "util/tpacf/io/text_line.hpp"

namespace softhfi::tpacf {

// Blanks may part a name from its unit.
Columns titles_in(const Line &line, char delimiter, size_t width) {
    const bool comment = line.is_comment();
    Record record = comment ? Record(delimiter, '.') : line.record;
    if (comment)
        record.read(comment_text(line));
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

std::string_view comment_text(const Line &line) {
    const std::string_view text =
        line.text.substr(std::min(line.text.find_first_not_of('#'), line.text.size()));
    const std::string_view tidy = trim(text);
    const std::string first = lower_case(tidy.substr(0, tidy.find_first_of(" \t")));
    const bool label = first == "columns" || first == "units" ||
                       (first.ends_with(':') && first.find_first_of("0123456789,;|") == first.npos);
    return label ? trim(tidy.substr(first.size())) : text;
}

std::optional<Record> numbered_words(const Line &line) {
    Record words(' ', '.');
    words.read(line.text.substr(1));
    if (!line.is_comment() || words.used() < 2 || std::isnan(words.number(0)))
        return {};
    return words;
}

std::vector<std::string> words_in(std::string_view text) {
    std::vector<std::string> words(1);
    for (const char c : lower_case(text)) {
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_')
            words.back() += c;
        else if (!words.back().empty())
            words.emplace_back();
    }
    if (words.back().empty())
        words.pop_back();
    return words;
}

} // namespace softhfi::tpacf
