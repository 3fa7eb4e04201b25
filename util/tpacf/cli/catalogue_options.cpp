#include "util/tpacf/cli/catalogue_options.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {
namespace {

constexpr size_t all_files = 0;

void add_coordinate_unit(OptionGroup &add, const std::string &name, const char *help,
                         std::optional<Unit> &into) {
    add.text(name, "UNIT", help, [name, &into](const std::string &value) {
        into = parse_unit(value);
        if (!into)
            fail<UsageFailure>("{} takes deg, rad, arcmin, arcsec or hour, not {}", name,
                               excerpt(value));
    });
}

} // namespace

CatalogueOptions::CatalogueOptions(CLI::App &app) {
    add_catalogues(app);
    add_columns(app);
}

void CatalogueOptions::add_catalogues(CLI::App &app) {
    OptionGroup add(app, "Catalogues (text, CSV, TSV or FITS, gzipped or not)");
    add.list("--data", "FILE", "The galaxies, in one file or several", files_[data]);
    add.list("--randoms", "FILE", "Random sets, each over the whole footprint", files_[randoms]);
    add.list("--data2", "FILE", "Galaxies to cross-correlate with", files_[data2]);
    add.list("--randoms2", "FILE", "Their random sets", files_[randoms2]);
    for (const Role role : {randoms, randoms2}) {
        const std::string name = fmt::format("--{}-join", role_names[role]);
        add.text(name, "N", "Join each N files, or all, into one set",
                 [name, &join = own_[role].join](const std::string &value) {
                     join = value == "all" ? all_files : whole_number(name, value, 1, 1'000'000);
                 });
    }
    add.flag("--skip-bad", "Leave out bad rows, and say how many", common_.skip_bad);
}

void CatalogueOptions::add_columns(CLI::App &app) {
    OptionGroup add(app, "Columns (by name, or by number from 1)");
    add.word("--ra", "COLUMN", "Default: its usual name, or the first", shared_.ra);
    add.word("--dec", "COLUMN", "Default: its usual name, or the second", shared_.dec);
    add_coordinate_unit(add, "--coord-unit", "deg (default), rad, arcmin, arcsec, or hour for RA",
                        shared_.unit);
    add.flag("--xyz", "Take x, y and z as a direction, whatever their length",
             common_.any_xyz_length);
    add.list("--weight", "COLUMN", "Weights, or a product such as 'w_sys*w_fkp'", shared_.weights);
    add.flag("--negative-weights", "Use them, and do not take them for bad rows",
             common_.negative_weights);
    add.list("--where", "CUT", "Keep rows where, for example, '0.4 <= z < 0.6'", shared_.cuts);
    OptionGroup own(app, "The same for one catalogue (weights and cuts also take 'none')");
    for (const Role role : roles) {
        const std::string prefix = fmt::format("--{}-", role_names[role]);
        own.word(prefix + "ra", "COLUMN", "", own_[role].ra);
        own.word(prefix + "dec", "COLUMN", "", own_[role].dec);
        add_coordinate_unit(own, prefix + "coord-unit", "", own_[role].unit);
        own.list(prefix + "weight", "COLUMN", "", own_[role].weights);
        own.list(prefix + "where", "CUT", "", own_[role].cuts);
    }
}

Reading CatalogueOptions::reading_for(Role role) const {
    const ColumnOptions &own = own_[role];
    if (files_[role].empty() && own != ColumnOptions{})
        fail<UsageFailure>("options such as --{0}-weight and --{0}-where need --{0}",
                           role_names[role]);
    Reading reading = common_;
    reading.role = role_names[role];
    const size_t join = role == randoms_for(role) ? own.join.value_or(1) : all_files;
    reading.files_joined = join == all_files ? files_[role].size() : join;
    if (join != all_files && files_[role].size() % join != 0)
        fail<UsageFailure>("--{0}-join {1} needs a multiple of {1} files, and --{0} has {2}",
                           role_names[role], join, files_[role].size());
    reading.ra = own.ra.empty() ? shared_.ra : own.ra;
    reading.dec = own.dec.empty() ? shared_.dec : own.dec;
    reading.unit = own.unit ? own.unit : shared_.unit;
    reading.unit_overrides_file = own.unit.has_value();
    for (const auto &product : own.weights.empty() ? shared_.weights : own.weights)
        for (const std::string_view column : split(product, '*'))
            if (column != "none")
                reading.weights.emplace_back(column);
    for (const std::string &text : own.cuts.empty() ? shared_.cuts : own.cuts)
        for (Cut &cut : text == "none" ? std::vector<Cut>() : parse_cuts(text))
            reading.cuts.push_back(std::move(cut));
    return reading;
}

void CatalogueOptions::finish(const std::string &regions_column, Settings &settings) const {
    settings.files = files_;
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
