#include "util/tpacf/report/table.hpp"

#include <fmt/ranges.h>

namespace softhfi::tpacf {
namespace {

constexpr int table_version = 1;

std::string describe_jackknife(const Result &result) {
    return fmt::format("jackknife over {} regions, cross-pairs {}",
                       result.survey.patch_names().size(),
                       result.settings.cross_pairs == CrossPairs::match ? "match" : "simple");
}

std::vector<Note> version_notes() {
    return {{"tpacf", "TPACF", PACKAGE_VERSION}, {"format", "FORMAT", double{table_version}}};
}

Note source_note(const Settings &settings, const Survey &survey, const Source &source) {
    const auto set = &source - survey.sources(source.role).data() + 1;
    const ByRole<std::string> keywords{"DATA", fmt::format("R1_{}", set), "DATA2",
                                       fmt::format("R2_{}", set)};
    return {role_names[source.role], keywords[source.role], describe_source(settings, source)};
}

void add_region_notes(const Settings &settings, const Survey &survey, std::vector<Note> &notes) {
    if (!settings.load_regions.empty())
        notes.push_back({"regions_file", "REG_FILE", fmt::format("{:?}", settings.load_regions)});
    if (survey.grid()) {
        notes.push_back({"regions_grid", "REG_GRID",
                         fmt::format("{}", fmt::join(survey.grid()->shape(), " x "))});
        return;
    }
    if (survey.patches()) {
        notes.push_back({"regions_id", "REG_ID", id_of(*survey.patches())});
        return;
    }
    const std::vector<std::string> &names = survey.patch_names();
    for (size_t patch = 0; patch < names.size(); ++patch)
        notes.push_back({fmt::format("region {}", patch + 1), fmt::format("REG{}", patch + 1),
                         fmt::format("{:?}", names[patch])});
}

void add_space_notes(const Result &result, const SpaceSettings &space, std::vector<Note> &notes) {
    notes.push_back({"mode", "MODE", std::string(mode_names[static_cast<size_t>(space.mode)])});
    if (result.settings.has_two_axes()) {
        notes.push_back(
            {"bins2", "BINS2",
             fmt::format("{} {}", result.bins.binning().value().columns(),
                         space.edges2_file.empty() ? "linear"
                                                   : fmt::format("from {:?}", space.edges2_file))});
        notes.push_back(
            {"los", "LOS", std::string(line_of_sight_names[static_cast<size_t>(space.los)])});
    }
    if (space.box)
        notes.push_back({"box", "BOX", fmt::format("{}", fmt::join(*space.box, " x "))});
    if (!space.cosmology.empty())
        notes.push_back({"cosmology", "COSMO", space.cosmology});
}

std::vector<Note> result_notes(const Statistic &statistic) {
    const Result &result = statistic.result;
    const Settings &settings = result.settings;
    std::vector<Note> notes = version_notes();
    notes.push_back({"unit", "UNIT",
                     !settings.space              ? std::string(result.bins.unit().name)
                     : result.length_unit.empty() ? "that of the catalogues"
                                                  : result.length_unit});
    notes.push_back(
        {"bins", "BINS",
         fmt::format("{} {}, closed below and open above", result.bins.rows(),
                     !settings.edges_file.empty() ? fmt::format("from {:?}", settings.edges_file)
                     : settings.linear            ? "linear"
                                                  : "logarithmic")});
    if (settings.space)
        add_space_notes(result, *settings.space, notes);
    for (const Role role : roles)
        for (const Source &source : result.survey.sources(role))
            notes.push_back(source_note(settings, result.survey, source));
    constexpr std::array keywords{"DD_NORM", "DR_NORM", "RD_NORM", "RR_NORM"};
    for (const auto &[pairing, total] : result.totals) {
        const char *const keyword = keywords[static_cast<size_t>(pairing)];
        notes.push_back({lower_case(keyword), keyword, total.norms[0]});
    }
    if (result.uniform)
        notes.push_back({"volume_norm", "VOL_NORM", result.uniform->norms[0]});
    if (statistic.estimate == nullptr)
        return notes;

    notes.push_back({"estimator", "ESTIMATE", result.estimate.value().name});
    notes.push_back(
        {settings.space ? "xi" : "w", settings.space ? "XI" : "W", result.estimate->formula});
    if (settings.gives_errors())
        notes.push_back({statistic.symbol + "_err", statistic.keyword + "_ERR",
                         settings.resamples() ? describe_jackknife(result)
                                              : "Poisson, of the data and the randoms"});
    add_region_notes(settings, result.survey, notes);
    std::ranges::move(statistic.flags(), std::back_inserter(notes));
    return notes;
}

OutputColumn::Real cells_from(const double *values) {
    return [values](size_t bin) { return values[bin]; };
}

OutputColumn::Real weights_of(const Total &total) {
    return [sums = total.counts.data()](size_t bin) { return sums[bin].weight; };
}

void add_estimate(const Statistic &statistic, std::vector<OutputColumn> &columns) {
    if (statistic.estimate == nullptr)
        return;
    const std::string &symbol = statistic.symbol;
    columns.push_back(
        {symbol, statistic.description, cells_from(statistic.estimate->w.data()), statistic.unit});
    if (statistic.result.settings.gives_errors())
        columns.push_back({symbol + "_err", "The error of " + symbol,
                           cells_from(statistic.estimate->error.data()), statistic.unit});
}

void add_samples(const Statistic &statistic, std::vector<OutputColumn> &columns) {
    if (statistic.estimate == nullptr || statistic.estimate->w_without.empty())
        return;
    const auto &samples = statistic.estimate->w_without;
    columns.push_back(
        {statistic.symbol + "_without", statistic.symbol + " with one jackknife region left out",
         OutputColumn::Array{samples.size(),
                             [&samples](size_t row, size_t patch) { return samples[patch][row]; }},
         statistic.unit});
}

std::vector<OutputColumn> result_columns(const Statistic &statistic) {
    const Result &result = statistic.result;
    std::vector<OutputColumn> columns = statistic.axes;
    for (const auto &[pairing, total] : result.totals)
        columns.push_back({pairing_names[static_cast<size_t>(pairing)], "Pairs, each counted once",
                           OutputColumn::Whole([sums = total.counts.data()](size_t bin) {
                               return static_cast<int64_t>(sums[bin].pairs);
                           })});
    if (result.uniform)
        columns.push_back(
            {"volume", "The volume of the bin's separations", weights_of(*result.uniform)});
    add_estimate(statistic, columns);
    for (const auto &[pairing, total] : result.totals)
        if (result.survey.weighted())
            columns.push_back(
                {fmt::format("{}_weighted", pairing_names[static_cast<size_t>(pairing)]),
                 "The sum over pairs of the product of their weights", weights_of(total)});
    if (result.settings.mean_angle)
        columns.push_back({"theta_mean", "The mean separation of the DD pairs",
                           OutputColumn::Real([&result](size_t bin) {
                               const auto &sum = result.totals.at(Pairing::dd).counts[bin];
                               return sum.angle / static_cast<double>(sum.pairs) /
                                      result.bins.unit().radians();
                           }),
                           result.bins.unit().name});
    add_samples(statistic, columns);
    return columns;
}

std::vector<OutputColumn> xyz_columns(const Catalogue &catalogue) {
    std::vector<OutputColumn> columns;
    for (const auto &[name, axis] : {std::pair("x", &Point::x), {"y", &Point::y}, {"z", &Point::z}})
        columns.push_back(
            {name, "The position", OutputColumn::Real([&catalogue, which = axis](size_t row) {
                 return catalogue.points[row].*which;
             })});
    return columns;
}

} // namespace

std::string describe_source(const Settings &settings, const Source &source) {
    return source.summary + describe_cuts(settings.readings[source.role].cuts);
}

std::vector<OutputColumn> position_columns(const std::function<SkyPosition(size_t row)> &position,
                                           int decimals) {
    const auto coordinate = [&](double SkyPosition::*which) -> OutputColumn::Real {
        return [position, which](size_t row) { return position(row).*which; };
    };
    return {{"ra", "Right ascension", coordinate(&SkyPosition::ra), degrees.name, decimals},
            {"dec", "Declination", coordinate(&SkyPosition::dec), degrees.name, decimals}};
}

OutputTable result_table(const Result &result) {
    const Statistic statistic = Statistic::in_bins(result);
    return {statistic.table_name, result_notes(statistic), statistic.rows,
            result_columns(statistic)};
}

OutputTable summary_table(const Result &result) {
    const Statistic statistic = Statistic::summary(result);
    OutputTable table{statistic.table_name, result_notes(statistic), statistic.rows,
                      statistic.axes};
    add_estimate(statistic, table.columns);
    add_samples(statistic, table.columns);
    return table;
}

OutputTable covariance_table(const Statistic &statistic, TableFormat format) {
    OutputTable table{"COVARIANCE", result_notes(statistic), statistic.rows};
    table.notes.insert(table.notes.begin() + std::ssize(version_notes()),
                       {"covariance", "COVAR",
                        fmt::format("of {}, a row and a column for each bin; {}", statistic.symbol,
                                    describe_jackknife(statistic.result))});
    table.names_columns = format != TableFormat::csv;
    if (table.names_columns)
        table.columns = statistic.axes;
    table.columns.push_back(
        {"covariance",
         fmt::format("The covariance of {} in this bin and another", statistic.symbol),
         OutputColumn::Array{statistic.rows,
                             [estimate = statistic.estimate](size_t row, size_t column) {
                                 return estimate->covariance(row, column);
                             }}});
    return table;
}

OutputTable object_regions_table(const Settings &settings, const Survey &survey,
                                 const Source &source, const Catalogue &catalogue) {
    OutputTable table{"REGIONS", version_notes(), catalogue.points.size()};
    table.notes.push_back(source_note(settings, survey, source));
    table.notes.push_back({"regions", "REGIONS", static_cast<double>(survey.patch_names().size())});
    add_region_notes(settings, survey, table.notes);

    constexpr int decimals = 9; // The last is 4 microarcseconds.
    const auto on_sky = [&](size_t row) { return SkyPosition::of(catalogue.points[row]); };
    table.columns = settings.on_sky() ? position_columns(on_sky, decimals) : xyz_columns(catalogue);
    const OutputColumn::Whole number = [&](size_t row) {
        return static_cast<int64_t>(catalogue.rows[row]);
    };
    const OutputColumn::Whole region = [&](size_t row) { return catalogue.patches[row] + 1; };
    table.columns.insert(table.columns.begin(),
                         {"row", "The row in the catalogue, from 1, before any cuts", number});
    table.columns.push_back({"region", "The jackknife region, from 1", region});
    return table;
}

} // namespace softhfi::tpacf
