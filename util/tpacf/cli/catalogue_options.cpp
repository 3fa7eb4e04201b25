#include "util/tpacf/cli/catalogue_options.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {
namespace {

constexpr size_t all_files = 0;

// Adds an option whose value `parse` turns into an optional, which is empty to refuse it.
template <class T> void add_parsed(OptionGroup &add, const std::string &name, const char *type,
                                   const char *help, const char *choices,
                                   std::optional<T> (*parse)(std::string_view),
                                   std::optional<T> &into) {
    add.text(name, type, help, [=, &into](const std::string &value) {
        if (!(into = parse(value)))
            fail<UsageFailure>("{} takes {}, not {}", name, choices, excerpt(value));
    });
}

std::optional<char> parse_delimiter(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, char>, 7> names{{{"blanks", ' '},
                                                                      {"space", ' '},
                                                                      {"tab", '\t'},
                                                                      {"\\t", '\t'},
                                                                      {"comma", ','},
                                                                      {"semicolon", ';'},
                                                                      {"bar", '|'}}};
    for (const auto &[name, delimiter] : names)
        if (text == name)
            return delimiter;
    const bool is_sign = text.size() == 1 && text.find_first_of(" \t!$%&*,/:;=?@\\^_|~") == 0;
    return is_sign ? std::optional(text[0]) : std::nullopt;
}

std::optional<char> parse_decimal_mark(std::string_view text) {
    if (text == "point" || text == ".")
        return '.';
    return text == "comma" || text == "," ? std::optional(',') : std::nullopt;
}

std::optional<uint64_t> parse_header_line(std::string_view text) {
    const auto line = parse<uint64_t>(text);
    return text == "none" ? no_header : line == no_header ? std::nullopt : line;
}

std::vector<std::string> factors_in(const std::vector<std::string> &products) {
    std::vector<std::string> columns;
    for (const std::string &product : products)
        for (const std::string_view column : split(product, '*'))
            if (column != "none")
                columns.emplace_back(column);
    return columns;
}

} // namespace

CatalogueOptions::CatalogueOptions(CLI::App &app) {
    add_files(app);
    OptionGroup layout(app, "Their layout (by default found from each file)");
    add_layout(layout, "", shared_);
    add_parsed(layout, "--edges-decimal", "MARK", "As --decimal, for the file of --edges",
               "point or comma", parse_decimal_mark, edges_decimal_mark_);
    OptionGroup columns(app, "Columns (by name, or by number from 1)");
    add_columns(columns, "", shared_);
    columns.flag("--xyz", "Take x, y and z as a direction, whatever their length",
                 common_.any_xyz_length);
    columns.flag("--negative-weights", "Use them, and do not take them for bad rows",
                 common_.negative_weights);
    OptionGroup own(app, "The same for one catalogue (weights and cuts also take 'none')");
    for (const Role role : roles) {
        add_layout(own, fmt::format("{}-", role_names[role]), own_[role]);
        add_columns(own, fmt::format("{}-", role_names[role]), own_[role]);
    }
}

void CatalogueOptions::add_files(CLI::App &app) {
    OptionGroup add(
        app, "Catalogues (text, CSV, ECSV or FITS, gzipped or not: see tpacf_catalogues(7))");
    add.list("--data", "FILE", "The galaxies, in one file or several", files_[data]);
    add.list("--randoms", "FILE", "Random sets, each over the whole footprint", files_[randoms]);
    add.list("--data2", "FILE", "Galaxies to cross-correlate with", files_[data2]);
    add.list("--randoms2", "FILE", "Their random sets", files_[randoms2]);
    for (const Role role : {randoms, randoms2}) {
        const std::string name = fmt::format("--{}-join", role_names[role]);
        add.text(name, "N", "Join each N files, or all, into one set",
                 [name, &join = joins_[role]](const std::string &value) {
                     join = value == "all" ? all_files : whole_number(name, value, 1, 1'000'000);
                 });
    }
    add.flag("--skip-bad", "Leave out bad rows, and say how many", common_.skip_bad);
}

void CatalogueOptions::add_layout(OptionGroup &add, const std::string &prefix, Choices &into) {
    const auto help = [&](const char *text) { return prefix.empty() ? text : ""; };
    const std::string start = "--" + prefix;
    add_parsed(add, start + "delimiter", "SIGN", help("blanks, tab, or a sign such as ',' or ';'"),
               "blanks, tab, or one sign such as ',' or ';'", parse_delimiter, into.delimiter);
    add_parsed(add, start + "decimal", "MARK", help("point or comma"), "point or comma",
               parse_decimal_mark, into.decimal_mark);
    add_parsed(add, start + "header", "LINE", help("The line that names the columns, or none"),
               "a line's number from 1, or none", parse_header_line, into.header_line);
    add.whole(start + "skip-rows", help("Pass over the first N lines"), 0, 100'000,
              into.skipped_lines);
    add.word(start + "table", "TABLE", help("A FITS table, by its name or its number from 1"),
             into.table);
}

void CatalogueOptions::add_columns(OptionGroup &add, const std::string &prefix, Choices &into) {
    const auto help = [&](const char *text) { return prefix.empty() ? text : ""; };
    const std::string start = "--" + prefix;
    add.word(start + "ra", "COLUMN", help("Default: its usual name, or the first"), into.ra);
    add.word(start + "dec", "COLUMN", help("Default: its usual name, or the second"), into.dec);
    add_parsed(add, start + "coord-unit", "UNIT",
               help("deg (default), rad, arcmin, arcsec, or hour for RA"),
               "deg, rad, arcmin, arcsec or hour", parse_unit, into.unit);
    const std::array places{
        add.text(start + "position", "X,Y,Z", help("In three dimensions (default: x, y and z)"),
                 [&into, start](const std::string &value) {
                     const std::vector<std::string_view> names = split(value, ',');
                     if (names.size() != 3)
                         fail<UsageFailure>(
                             "{}position takes three columns with commas between, not {}", start,
                             excerpt(value));
                     into.position.assign(names.begin(), names.end());
                 }),
        add.word(start + "distance", "COLUMN", help("Or a distance, with RA and declination"),
                 into.distance),
        add.word(start + "redshift", "COLUMN", help("Or a redshift, for --cosmology"),
                 into.redshift)};
    places[0]->excludes(places[1], places[2]);
    places[1]->excludes(places[2]);
    add.list(start + "weight", "COLUMN", help("Weights, or a product such as 'w_sys*w_fkp'"),
             into.weights);
    add.list(start + "where", "CUT",
             help("Keep rows where, say, '0.4 <= z < 0.6 and flags & 0x6 == 0'"), into.cuts);
}

Reading CatalogueOptions::reading_for(Role role) const {
    const Choices &own = own_[role];
    if (files_[role].empty() && (own != Choices{} || joins_[role]))
        fail<UsageFailure>("options such as --{0}-weight and --{0}-where need --{0}",
                           role_names[role]);
    Reading reading = common_;
    reading.role = role_names[role];
    const size_t join = role == randoms_for(role) ? joins_[role].value_or(1) : all_files;
    reading.files_joined = join == all_files ? files_[role].size() : join;
    if (join != all_files && files_[role].size() % join != 0)
        fail<UsageFailure>("--{0}-join {1} needs a multiple of {1} files, and --{0} has {2}",
                           role_names[role], join, files_[role].size());
    reading.delimiter = own.delimiter ? own.delimiter : shared_.delimiter;
    reading.decimal_mark = own.decimal_mark ? own.decimal_mark : shared_.decimal_mark;
    reading.header_line = own.header_line ? own.header_line : shared_.header_line;
    reading.skipped_lines = own.skipped_lines.value_or(shared_.skipped_lines.value_or(0));
    reading.table = own.table.empty() ? shared_.table : own.table;
    reading.ra = own.ra.empty() ? shared_.ra : own.ra;
    reading.dec = own.dec.empty() ? shared_.dec : own.dec;
    reading.unit = own.unit ? own.unit : shared_.unit;
    reading.unit_overrides_file = own.unit.has_value();
    if (const Choices &placing = own.places() ? own : shared_; placing.places())
        reading.space = {placing.position, placing.distance, placing.redshift};
    reading.weights = factors_in(own.weights.empty() ? shared_.weights : own.weights);
    for (const std::string &text : own.cuts.empty() ? shared_.cuts : own.cuts)
        for (Cut &cut : text == "none" ? std::vector<Cut>() : parse_cuts(text))
            reading.cuts.push_back(std::move(cut));
    return reading;
}

void CatalogueOptions::finish(const std::string &regions_column, Settings &settings) const {
    settings.files = files_;
    settings.edges_decimal_mark = edges_decimal_mark_;
    for (const Role role : roles) {
        settings.readings[role] = reading_for(role);
        settings.readings[role].patches = regions_column;
    }
    if (!settings.has(data))
        throw UsageFailure("--data is required");
    if (settings.has(randoms2) && !settings.has(data2))
        throw UsageFailure("--randoms2 needs --data2");
}

} // namespace softhfi::tpacf
