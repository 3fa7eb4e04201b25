// What comments say of a table's columns.

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/record.hpp"
#include "util/tpacf/io/text_layout.hpp"

#include <ranges>
#include <yaml-cpp/yaml.h>

namespace softhfi::tpacf {

// As SExtractor writes: "#   3 ALPHA_J2000  Right ascension  [deg]". An array leaves a gap.
Columns numbered_list(Lines above, size_t width, const Reading &reading) {
    std::vector<std::string> titles; // by their numbers, which start at 0 or 1
    const auto columns = [&] {
        const bool from_one = !titles.empty() && (titles[0].empty() || titles.size() > width);
        const Columns list(std::span{titles}.subspan(from_one ? 1 : 0));
        return Selection::recognises(reading, list) ? list : Columns();
    };
    for (const Line &line : above) {
        const std::vector<std::string> words = cells_of(line.text, ' ');
        if (!line.is_comment || words.size() < 2)
            continue;
        const auto number = parse<size_t>(words[0].substr(0, words[0].find_first_of(":)")));
        if (!number || *number > width)
            continue;
        if (*number < titles.size() && columns().named()) // Another list begins.
            break;
        const std::string_view unit = unbracketed(words.back());
        const bool has_unit = (words.size() == 3 || unit != words.back()) &&
                              (is_angle_unit(unit) || unit == "mas" || !length_unit(unit).empty());
        titles.resize(*number);
        titles.push_back(has_unit ? fmt::format("{} [{}]", words[1], unit) : words[1]);
    }
    return columns();
}

Columns commented_header(Lines above, size_t width, const Reading &reading) {
    if (Columns list = numbered_list(above, width, reading); list.named())
        return list;
    const Line *last = nullptr;
    const Line *misfit = nullptr; // It names coordinates, but is not plainly a header.
    for (const Line &line : std::views::reverse(above) | std::views::filter(&Line::is_comment)) {
        if (last == nullptr && !line.lists_units(width))
            last = &line;
        Columns names(line.cells);
        if (!Selection::recognises(reading, names) && !(names.size() == 1 && names.find_ra()))
            continue;
        // Words between the coordinates may be prose, unless they are such as ra_err.
        const auto at = Selection::places_in(reading, names);
        const bool parted = at && at->dec > at->ra + 1 &&
                            names[at->ra + 1].name.find(names[at->ra].name) == std::string::npos;
        if (line.fits(width) && !parted)
            return names;
        misfit = &line;
    }
    if (misfit == nullptr && last != nullptr && last->fits(width) && last->values == 0)
        return Columns(last->cells);
    if (misfit == nullptr || parse_number(reading.ra) || !reading.needs_direction())
        return {};
    const auto at = Selection::places_in(reading, Columns(misfit->cells));
    if (!at || at->dec < at->ra || (width > 2 && at->dec > 1))
        fail("line {0} names coordinates, but may not be a header: give --ra and --dec their "
             "numbers, or --header {0}",
             misfit->number);
    return Columns(std::array{misfit->cells[at->ra], misfit->cells[at->dec]});
}

std::vector<std::string> read_ecsv_header(std::string_view head, Reading &reading) {
    if (!head.starts_with("# %ECSV") || reading.skipped_lines > 0)
        return {};
    std::string yaml;
    for (size_t end = 0; (end = head.find('\n')) < head.size(); head.remove_prefix(end + 1)) {
        if (!head.starts_with('#') && !trim(head.substr(0, end)).empty())
            break;
        const bool is_yaml = ++reading.skipped_lines > 1 && head.starts_with("# ");
        yaml += is_yaml ? head.substr(2, end - 1) : "\n";
    }
    try {
        const YAML::Node root = YAML::Load(yaml);
        reading.delimiter = reading.delimiter.value_or(root["delimiter"].as<std::string>(" ")[0]);
        std::vector<std::string> units;
        for (const YAML::Node &column : root["datatype"])
            units.push_back(column["unit"] && column["unit"].IsScalar() ? column["unit"].Scalar()
                                                                        : "");
        return units;
    } catch (const YAML::Exception &error) {
        fail("its ECSV header is damaged ({}): give --skip-rows {} to read it as plain text",
             error.what(), reading.skipped_lines);
    }
}

} // namespace softhfi::tpacf
