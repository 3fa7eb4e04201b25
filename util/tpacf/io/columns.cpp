#include "util/tpacf/io/columns.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {
namespace {

std::string letters_and_digits(std::string name) {
    std::erase_if(name, [](char c) { return c == '_' || c == ' ' || c == '.' || c == '-'; });
    return name;
}

// Such as J2000, B1950, ICRS or FK5, which stand in brackets where a unit might.
bool is_frame(std::string_view text) {
    const std::string word = lower_case(trim(text));
    return word.starts_with("j2000") || word.starts_with("b1950") || word == "icrs" ||
           word.starts_with("fk");
}

} // namespace

Columns::Columns(std::span<const std::string> titles) {
    for (const std::string &title : titles)
        add(title);
}

void Columns::add(std::string_view title, std::string_view unit) {
    std::string_view name = trim(title);
    if (const size_t open = name.find_last_of("([");
        open != 0 && open < name.size() && (name.ends_with(')') || name.ends_with(']'))) {
        const std::string_view inside = name.substr(open + 1, name.size() - open - 2);
        if (!parse_number(inside)) { // which would be an element of an array
            name = trim(name.substr(0, open));
            unit = is_frame(inside) ? unit : inside;
        }
    } else if (const size_t bar = name.rfind('_'); unit.empty() && bar < name.size() &&
                                                   name.size() - bar > 3 &&
                                                   parse_unit(name.substr(bar + 1))) {
        unit = name.substr(bar + 1);
        name = name.substr(0, bar);
    }
    columns_.push_back({std::string(trim(title)), lower_case(name), std::string(trim(unit))});
    named_ = true;
}

void Columns::add_unit(size_t index, std::string_view unit, const Reading &reading) {
    std::string &own = columns_[index].unit;
    if (parse_unit(own) && parse_unit(unit) && parse_unit(own) != parse_unit(unit) &&
        !reading.unit_overrides_file)
        fail("{} is said to be in {} and in {}: give --{}-coord-unit", describe(index), own, unit,
             reading.role);
    if (reading.space) {
        CommonUnit both;
        both.add(length_unit(own), describe(index));
        both.add(length_unit(unit), "the same column");
    }
    if (!unit.empty() && !unit.starts_with('-') && !is_angle_unit(own))
        own = unit;
}

std::string Columns::describe(size_t index) const {
    const std::string &title = columns_[index].title;
    return title.empty() ? fmt::format("column {}", index + 1) : excerpt(title);
}

std::string Columns::describe_xyz(std::span<const size_t> indices) const {
    return fmt::format("x {}, y {}, z {}", describe(indices[0]), describe(indices[1]),
                       describe(indices[2]));
}

std::string Columns::list() const {
    if (!named_)
        return fmt::format("it has no header, and {} columns", size());
    constexpr size_t most = 40;
    std::string text = "its columns are";
    for (size_t i = 0; i < std::min(size(), most); ++i)
        text += (i == 0 ? " " : ", ") + excerpt(columns_[i].title);
    return text + (size() > most ? ", ..." : "");
}

std::optional<size_t> Columns::find(std::string_view wanted) const {
    const std::string lower = lower_case(wanted);
    for (const bool exactly : {true, false}) {
        std::optional<size_t> found;
        for (size_t i = 0; i < size() && !wanted.empty(); ++i) {
            const Column &column = columns_[i];
            if (exactly ? column.title != wanted
                        : column.name != lower && lower_case(column.title) != lower)
                continue;
            if (found)
                fail("columns {} and {} are both {}: choose one by its number", *found + 1, i + 1,
                     excerpt(wanted));
            found = i;
        }
        if (found)
            return found;
    }
    if (const double number = number_or_nan(wanted, '.');
        number >= 1 && number <= size() && number == std::floor(number))
        return static_cast<size_t>(number) - 1;
    return {};
}

size_t Columns::require(std::string_view wanted, std::string_view hint) const {
    if (const auto index = find(wanted))
        return *index;
    fail("there is no column {}: {}{}", excerpt(wanted), list(), hint);
}

// The earlier name wins.
std::optional<size_t> Columns::find_usual(std::string_view names) const {
    std::vector<std::string> plain;
    plain.reserve(size());
    for (const Column &column : columns_)
        plain.push_back(letters_and_digits(column.name));
    for (const std::string_view name : split(names, ' ')) {
        std::optional<size_t> found;
        for (size_t i = 0; i < size(); ++i) {
            if (plain[i] != name)
                continue;
            // VizieR adds _RAJ2000, in degrees, beside a catalogue's own RAJ2000.
            if (found && columns_[*found].name == "_" + columns_[i].name)
                continue;
            if (found && columns_[i].name != "_" + columns_[*found].name)
                fail("columns {} and {} are both {}: choose by number with --ra and --dec",
                     *found + 1, i + 1, excerpt(name));
            found = i;
        }
        if (found)
            return found;
    }
    return {};
}

std::optional<size_t> Columns::find_ra() const {
    return find_usual(
        "ra radeg raj2000 ra2000 raicrs rightascension alphaj2000 alphawinj2000 alpha alphasky "
        "targetra coordra ramean ragal");
}

std::optional<size_t> Columns::find_dec() const {
    return find_usual(
        "dec decl de decdeg dedeg decj2000 dej2000 dec2000 de2000 decicrs deicrs "
        "declination deltaj2000 deltawinj2000 delta deltasky targetdec coorddec decmean decgal");
}

std::optional<size_t> Columns::find_longitude() const {
    return find_usual("lon long lng longitude glon elon l");
}

std::optional<size_t> Columns::find_latitude() const {
    return find_usual("lat latitude glat elat b");
}

std::optional<std::array<size_t, 3>> Columns::find_xyz() const {
    for (const std::string prefix : {"c", ""}) {
        const auto x = find_usual(prefix + "x");
        const auto y = find_usual(prefix + "y");
        const auto z = find_usual(prefix + "z");
        if (x && y && z)
            return std::array{*x, *y, *z};
    }
    return {};
}

} // namespace softhfi::tpacf
