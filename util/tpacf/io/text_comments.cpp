#include "util/tpacf/io/text_comments.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/text_units.hpp"

#include <algorithm>
#include <ranges>

namespace softhfi::tpacf {
namespace {

struct NumberedTitle {
    double number;
    std::string title;
    uint64_t line;
};

bool take_list(std::span<const NumberedTitle> list, size_t width, const Reading &reading,
               TextLayout &layout) {
    const auto zero = std::ranges::adjacent_find(list, [](const auto &one, const auto &next) {
        return one.number == 0 && next.number == 1 && next.line == one.line + 1;
    });
    const bool from_zero =
        zero != list.end() && std::ranges::find(list, width, &NumberedTitle::number) == list.end();

    Columns columns;
    for (const NumberedTitle &entry : list) {
        const double place = entry.number - (from_zero ? 0 : 1);
        if (place <= static_cast<double>(columns.size()) - 1)
            continue;
        while (static_cast<double>(columns.size()) < place) // the rest of an array
            columns.add("");
        columns.add(entry.title);
    }
    const bool known = (columns.find_ra() && columns.find_dec()) ||
                       (columns.size() == width && Selection::recognises(reading, columns));
    if (!known || columns.size() > width)
        return false;
    while (columns.size() < width)
        columns.add("");
    layout.columns = std::move(columns);
    return true;
}

// SExtractor gives each column a comment: "#   3 ALPHA_J2000  Right ascension  [deg]". Comments
// above the list may begin with numbers too.
bool take_numbered_titles(Lines before, size_t width, const Reading &reading, TextLayout &layout) {
    std::vector<NumberedTitle> list;
    size_t last_start = 0;
    for (const Line &line : before) {
        const std::optional<Record> words = numbered_words(line);
        if (!words)
            continue;
        const double number = words->number(0);
        if (number == 0 || (number == 1 && !list.empty() && list.back().number != 0))
            last_start = list.size();
        if (number <= static_cast<double>(width))
            list.push_back({number, words->text(1), line.number});
    }
    return take_list(list, width, reading, layout) ||
           take_list(std::span(list).subspan(last_start), width, reading, layout);
}

// As in "RA and Dec are J2000".
bool is_prose(const Columns &columns) {
    constexpr std::array<std::string_view, 6> words{"and", "are", "from", "the", "then", "with"};
    for (size_t i = 0; i < columns.size(); ++i)
        if (std::ranges::find(words, columns[i].title) != words.end())
            return true;
    return false;
}

std::optional<Columns> one_name_each(const Line &comment, char delimiter, size_t width) {
    for (const char parting : {delimiter, ',', ' '})
        if (Columns columns = titles_in(comment, parting, width);
            columns.size() == width && !parse_number(columns[0].title) && !is_prose(columns))
            return columns;
    return {};
}

// The words that may be names of columns.
std::vector<std::string> names_in(const Line &comment) {
    std::vector<std::string> words = words_in(comment_text(comment));
    std::erase_if(words, [](const std::string &word) {
        return word == "and" || word == "in" || word == "j2000" || word == "col" ||
               word == "column" || parse_unit(word);
    });
    return words;
}

// Where comments put a coordinate.
struct Mention {
    uint64_t line = 0;
    double place = 0;
};

void note_coordinate(const std::string &name, Mention mention, Mention &ra, Mention &dec) {
    Columns one;
    one.add(name);
    if (ra.line == 0 && (one.find_ra() || (name.size() > 1 && one.find_longitude())))
        ra = mention;
    if (dec.line == 0 && (one.find_dec() || (name.size() > 1 && one.find_latitude())))
        dec = mention;
}

} // namespace

void take_commented_header(Lines before, size_t width, const Reading &reading, TextLayout &layout) {
    if (take_numbered_titles(before, width, reading, layout))
        return;
    layout.columns = Columns(width);
    bool is_last = true;
    for (const Line &line : std::views::reverse(before)) {
        if (!line.is_comment() || line.is_rule() || surely_lists_units(line, layout.delimiter))
            continue;
        const auto columns = one_name_each(line, layout.delimiter, width);
        const bool known = columns && Selection::recognises(reading, *columns);
        if (known || (columns && is_last && !lists_units(line, layout.delimiter)))
            layout.columns = *columns;
        if (known || (layout.columns.named() && parse_number(reading.ra)))
            return;
        is_last = false;
    }
}

void check_mentioned_places(Lines before, const TextLayout &layout) {
    const auto check = [&](const Mention &ra, const Mention &dec, bool as_taken) {
        if (ra.line != 0 && dec.line != 0 && !as_taken)
            fail("line {} seems to place RA and declination elsewhere than in the first two "
                 "columns: give --ra and --dec",
                 ra.line);
    };
    Mention listed_ra; // in a list with a line for each column
    Mention listed_dec;
    double run = 0; // of lines with one word
    for (const Line &line : before) {
        std::vector<std::string> names = names_in(line);
        if (names.size() == 1)
            note_coordinate(names[0], {line.number, run + 1}, listed_ra, listed_dec);
        else if (const auto number = names.empty() ? std::nullopt : parse_number(names[0]))
            note_coordinate(names[1], {line.number, *number}, listed_ra, listed_dec);
        run = names.size() == 1 ? run + 1 : 0;

        std::erase_if(names,
                      [](const std::string &name) { return parse_number(name).has_value(); });
        Mention ra;
        Mention dec;
        for (size_t i = 0; i < names.size(); ++i)
            note_coordinate(names[i], {line.number, static_cast<double>(i)}, ra, dec);
        check(ra, dec,
              layout.columns.size() == 2 ? ra.place < dec.place : ra.place == 0 && dec.place == 1);
    }
    check(listed_ra, listed_dec,
          listed_dec.place == listed_ra.place + 1 &&
              (listed_ra.place <= 1 || layout.columns.size() == 2));
}

} // namespace softhfi::tpacf
