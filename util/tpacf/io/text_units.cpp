#include "util/tpacf/io/text_units.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>
#include <functional>
#include <set>

namespace softhfi::tpacf {
namespace {

bool is_angle_unit(std::string_view cell) {
    return parse_unit(cell) || cell == "h:m:s" || cell == "d:m:s";
}

bool is_bracketed(std::string_view word) {
    return word.find_first_of("([") == 0 && (word.ends_with(')') || word.ends_with(']'));
}

std::string without_brackets(std::string word) {
    std::erase_if(word, [](char c) { return c == '[' || c == ']' || c == '(' || c == ')'; });
    return word;
}

bool has_letters(std::string_view cell) {
    return std::ranges::any_of(lower_case(cell), [](char c) { return c >= 'a' && c <= 'z'; });
}

// A line, read as a list of units.
struct UnitCells {
    UnitCells(const Line &line, char delimiter) {
        Record record = line.record;
        if (line.is_comment()) {
            const std::string_view text = comment_text(line);
            if (delimiter == ' ' || delimiter == '\t' || text.find(delimiter) > text.size())
                delimiter = text.find(',') < text.size() ? ',' : ' ';
            record = Record(delimiter, '.');
            record.read(text);
        }
        spaced = delimiter == ' ';
        bool after_name = false; // as in "RA (deg)", which belongs in a header
        for (size_t i = 0; i < record.used(); ++i) {
            const std::string cell = record.text(i);
            if (!(spaced && after_name && is_bracketed(cell)))
                cells.push_back(without_brackets(cell));
            after_name = has_letters(cell) && !is_bracketed(cell) && !is_angle_unit(cell);
        }
    }

    [[nodiscard]] std::string at(size_t column) const {
        return column < cells.size() ? cells[column] : "";
    }

    // Other than units.
    [[nodiscard]] bool has_words() const {
        return std::ranges::any_of(
            cells, [](const auto &cell) { return has_letters(cell) && !is_angle_unit(cell); });
    }

    // As in "2 arcsec". A 1 stands for no unit.
    [[nodiscard]] bool has_quantity() const {
        return std::ranges::adjacent_find(cells, [](const auto &cell, const auto &next) {
                   return parse_number(cell).value_or(1) != 1 && is_angle_unit(next);
               }) != cells.end();
    }

    std::vector<std::string> cells;
    bool spaced; // so that a column with no unit may have no cell
};

using UnitPair = std::array<std::string, 2>; // of RA and declination

std::string_view unit_name(std::string_view cell) {
    return parse_unit(cell).value_or(cell.starts_with('h') ? hours : degrees).name;
}

bool go_together(const UnitPair &units) {
    const std::string_view ra = unit_name(units[0]);
    const std::string_view dec = unit_name(units[1]);
    return ra == dec || (ra == hours.name && dec == degrees.name);
}

// What the coordinates may have, if the cells are spread in order over more columns. A unit such as
// "km s-1" takes two cells, so there may be too many instead.
std::vector<UnitPair> possible_units(const std::vector<std::string> &cells, size_t width,
                                     Selection::Places places) {
    const auto [left, right] = std::minmax(places.ra, places.dec);
    const size_t extra = std::max(cells.size(), width) - width;
    std::vector<UnitPair> possible;
    std::set<std::array<std::string_view, 2>> seen;
    for (size_t i = 0; i < std::min(cells.size(), left + extra + 1); ++i) {
        for (size_t j = i + 1; j < std::min(cells.size(), i + right - left + 1); ++j) {
            if (cells.size() - j <= width - right + extra && is_angle_unit(cells[i]) &&
                is_angle_unit(cells[j]) &&
                seen.insert({unit_name(cells[i]), unit_name(cells[j])}).second)
                possible.push_back(places.ra == left ? UnitPair{cells[i], cells[j]}
                                                     : UnitPair{cells[j], cells[i]});
        }
    }
    return possible;
}

void give_unit(size_t column, const std::string &unit, const Line &line, const Reading &reading,
               TextLayout &layout) {
    const std::string stated = layout.columns[column].unit;
    if (parse_unit(stated) && parse_unit(unit) && parse_unit(stated) != parse_unit(unit) &&
        !reading.unit_overrides_file)
        fail("{} is said to be in {} and in {}: give --{}-coord-unit",
             layout.columns.describe(column), stated, unit, reading.role);
    if (!unit.empty() && (stated.empty() || !line.is_comment()))
        layout.columns.set_unit(column, unit);
}

// The value of a key in a YAML mapping.
std::string yaml_value(std::string_view entry, std::string_view key) {
    for (size_t at = 1; (at = entry.find(key, at)) < entry.size(); ++at) {
        if (entry[at - 1] != '{' && entry[at - 1] != ' ')
            continue;
        const std::string_view rest = entry.substr(at + key.size());
        const std::string_view start = trim(rest);
        const bool quoted = start.find_first_of("'\"") == 0;
        return std::string(quoted ? start.substr(1, start.find(start[0], 1) - 1)
                                  : start.substr(0, start.find_first_of(",}\n")));
    }
    return {};
}

struct Description {
    std::string name, unit;
};

std::vector<Description> ecsv_descriptions(Lines before) {
    std::vector<std::string> entries;
    bool in_list = false;
    for (const Line &line : before) {
        if (line.text.starts_with("# - ") && in_list)
            entries.emplace_back();
        else if (!line.text.starts_with("#  "))
            in_list = line.text == "# datatype:";
        if (in_list && !entries.empty())
            entries.back() += fmt::format("{}\n", line.text.substr(1));
    }
    std::vector<Description> descriptions;
    descriptions.reserve(entries.size());
    for (const std::string &entry : entries)
        descriptions.push_back({yaml_value(entry, "name:"), yaml_value(entry, "unit:")});
    return descriptions;
}

// "# 3 ALPHA_J2000  Right ascension  [deg]", or "# 1 RA rad".
std::optional<Description> numbered_description(const Line &line) {
    const std::optional<Record> words = numbered_words(line);
    if (!words)
        return {};
    for (size_t i = words->used(); i-- > 2;) {
        const std::string unit = without_brackets(words->text(i));
        if ((i == 2 || is_bracketed(words->text(i))) && (is_angle_unit(unit) || unit == "mas"))
            return Description{words->text(1), unit};
    }
    return {};
}

} // namespace

bool lists_units(const Line &line, char delimiter) {
    if (line.values > 0)
        return false;
    const UnitCells list(line, delimiter);
    return std::ranges::count_if(list.cells, is_angle_unit) >= 2 && !list.has_quantity();
}

bool surely_lists_units(const Line &line, char delimiter) {
    const UnitCells list(line, delimiter);
    const auto is_no_name = [](const std::string &cell) {
        return (cell.size() > 1 && is_angle_unit(cell)) || cell.starts_with('-');
    };
    return lists_units(line, delimiter) &&
           (std::ranges::any_of(list.cells, is_no_name) || !list.has_words());
}

bool take_units(const Line &line, const Reading &reading, TextLayout &layout) {
    if (!lists_units(line, layout.delimiter))
        return false;
    const auto places = Selection::places_in(reading, layout.columns);
    if (!places)
        return true;
    const UnitCells list(line, layout.delimiter);
    const size_t width = layout.columns.size();
    const bool in_place = !list.spaced || list.cells.size() == width;
    UnitPair units{list.at(places->ra), list.at(places->dec)};

    // A comment may be prose that happens to hold two units.
    const bool may_be_prose = line.is_comment() && list.has_words();
    const auto is_gap = [](const auto &cell) { return cell.empty() || cell.starts_with('-'); };
    if (may_be_prose && in_place && std::ranges::none_of(list.cells, is_gap) &&
        !(std::ranges::all_of(units, is_angle_unit) && go_together(units)))
        return false;
    if (may_be_prose && !in_place && !surely_lists_units(line, layout.delimiter))
        return false;
    if (!in_place) {
        std::vector<UnitPair> possible = possible_units(list.cells, width, *places);
        if (line.is_comment() || std::ranges::any_of(possible, go_together))
            std::erase_if(possible, std::not_fn(go_together));
        if (possible.empty() && line.is_comment())
            return false;
        // If the other columns could take every unit, the coordinates may be in plain degrees.
        const auto is_degrees = [](const auto &unit) { return parse_unit(unit) == degrees; };
        const bool unclear =
            possible.size() > 1 || (possible.size() == 1 && list.cells.size() + 2 <= width &&
                                    !std::ranges::all_of(possible[0], is_degrees));
        if (unclear && reading.unit)
            return true;
        if (unclear)
            fail("line {}: cannot tell which of {} units belong to which of {} columns: give "
                 "--coord-unit",
                 line.number, list.cells.size(), width);
        units = possible.empty() ? units : possible[0];
    }

    // Beside a known unit, an unknown word is a unit too, and must not pass for degrees.
    const bool known = in_place && !line.is_comment() && std::ranges::any_of(units, is_angle_unit);
    for (std::string &unit : units)
        unit = is_angle_unit(unit) || (known && has_letters(unit)) ? unit : "";
    give_unit(places->ra, units[0], line, reading, layout);
    give_unit(places->dec, units[1], line, reading, layout);
    return true;
}

void take_described_units(Lines before, Columns &columns) {
    std::vector<Description> descriptions = ecsv_descriptions(before);
    for (const Line &line : before)
        if (auto description = numbered_description(line))
            descriptions.push_back(std::move(*description));
    for (const auto &[name, unit] : descriptions) {
        const std::string lower = lower_case(name);
        for (size_t i = 0; i < columns.size() && !name.empty(); ++i)
            if (columns[i].unit.empty() && columns[i].name == lower)
                columns.set_unit(i, unit);
    }
}

void check_mentioned_units(Lines before, const Line &first_row, const Reading &reading,
                           const TextLayout &layout) {
    const Columns &columns = layout.columns;
    const auto places = Selection::places_in(reading, columns);
    if (reading.unit || !places || !columns[places->ra].unit.empty() ||
        !first_row.record.fits(columns.size()) || std::isnan(first_row.record.number(places->ra)))
        return;
    std::set<std::string> of_columns;
    for (size_t i = 0; i < columns.size(); ++i)
        for (std::string &word : words_in(columns[i].title + " " + columns[i].unit))
            of_columns.insert(std::move(word));
    for (const Line &line : before) {
        const std::vector<std::string> words = words_in(line.text);
        for (size_t i = 0; i < words.size(); ++i) {
            const auto unit = words[i].size() > 2 ? parse_unit(words[i]) : std::nullopt;
            if ((unit == radians || unit == hours) && !of_columns.contains(words[i]) &&
                (i == 0 || !parse_number(words[i - 1])))
                fail("line {} says {}, which may be the unit of RA: give --{}-coord-unit",
                     line.number, excerpt(words[i]), reading.role);
        }
    }
}

} // namespace softhfi::tpacf
