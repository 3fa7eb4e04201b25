#include "util/tpacf/report/table.hpp"

#include <fmt/format.h>

namespace softhfi::tpacf {
namespace {

constexpr int table_version = 1;

std::string describe_jackknife(const Result &result) {
    return fmt::format("jackknife over {} regions, cross-pairs {}",
                       result.survey.patch_names().size(),
                       result.settings.cross_pairs == CrossPairs::match ? "match" : "simple");
}

// Counted from 1: "1-3 and 7".
std::string list_bins(size_t bins, auto &&chosen) {
    const auto listed = [&](size_t bin) { return bin < bins && chosen(bin); };
    std::string text;
    for (size_t bin = 0; bin < bins; ++bin) {
        if (listed(bin) && !listed(bin - 1))
            text += fmt::format("{}{}", text.empty() ? "" : " and ", bin + 1);
        else if (listed(bin) && !listed(bin + 1))
            text += fmt::format("-{}", bin + 1);
    }
    return text;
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
    if (survey.patches()) {
        notes.push_back({"regions_id", "REG_ID", id_of(*survey.patches())});
        return;
    }
    const std::vector<std::string> &names = survey.patch_names();
    for (size_t patch = 0; patch < names.size(); ++patch)
        notes.push_back({fmt::format("region {}", patch + 1), fmt::format("REG{}", patch + 1),
                         fmt::format("{:?}", names[patch])});
}

std::vector<Note> result_notes(const Result &result) {
    const Settings &settings = result.settings;
    std::vector<Note> notes = version_notes();
    notes.push_back({"unit", "UNIT", std::string(result.bins.unit().name)});
    notes.push_back(
        {"bins", "BINS",
         fmt::format("{} {}, closed below and open above", result.bins.size(),
                     !settings.edges_file.empty() ? fmt::format("from {:?}", settings.edges_file)
                     : settings.linear            ? "linear"
                                                  : "logarithmic")});
    for (const Role role : roles)
        for (const Source &source : result.survey.sources(role))
            notes.push_back(source_note(settings, result.survey, source));
    constexpr std::array keywords{"DD_NORM", "DR_NORM", "RD_NORM", "RR_NORM"};
    for (const auto &[pairing, total] : result.totals) {
        const char *const keyword = keywords[static_cast<size_t>(pairing)];
        notes.push_back({lower_case(keyword), keyword, total.norms[0]});
    }
    if (!result.estimate)
        return notes;

    notes.push_back({"estimator", "ESTIMATE", result.estimate->name});
    notes.push_back({"w", "W", result.estimate->formula});
    notes.push_back({"w_err", "W_ERR",
                     settings.resamples() ? describe_jackknife(result)
                                          : "Poisson, of the data and the randoms"});
    add_region_notes(settings, result.survey, notes);
    std::ranges::move(result.flags(), std::back_inserter(notes));
    return notes;
}

OutputColumn::Real cells_from(const double *values) {
    return [values](size_t bin) { return values[bin]; };
}

std::vector<OutputColumn> result_columns(const Result &result) {
    std::vector<OutputColumn> columns = edge_columns(result.bins);
    for (const auto &[pairing, total] : result.totals)
        columns.push_back({pairing_names[static_cast<size_t>(pairing)], "Pairs, each counted once",
                           OutputColumn::Whole([sums = total.counts.data()](size_t bin) {
                               return static_cast<int64_t>(sums[bin].pairs);
                           })});
    if (result.estimate) {
        columns.push_back({"w", "The correlation function", cells_from(result.estimate->w.data())});
        columns.push_back({"w_err", "The error of w", cells_from(result.estimate->error.data())});
    }
    for (const auto &[pairing, total] : result.totals)
        if (result.survey.weighted())
            columns.push_back(
                {fmt::format("{}_weighted", pairing_names[static_cast<size_t>(pairing)]),
                 "The sum over pairs of the product of their weights",
                 OutputColumn::Real(
                     [sums = total.counts.data()](size_t bin) { return sums[bin].weight; })});
    if (result.settings.mean_angle)
        columns.push_back({"theta_mean", "The mean separation of the DD pairs",
                           OutputColumn::Real([&](size_t bin) {
                               const auto &sum = result.totals.at(Pairing::dd).counts[bin];
                               return sum.angle / static_cast<double>(sum.pairs) /
                                      result.bins.unit().radians();
                           }),
                           result.bins.unit().name});
    if (result.estimate && !result.estimate->w_without.empty())
        columns.push_back(
            {"w_without", "w with one jackknife region left out",
             OutputColumn::Array{result.estimate->w_without.size(), [&](size_t bin, size_t patch) {
                                     return result.estimate->w_without[patch][bin];
                                 }}});
    return columns;
}

} // namespace

std::vector<Note> Result::flags() const {
    std::vector<Note> flags;
    if (!estimate)
        return flags;
    const auto flag = [&](const char *key, const char *keyword, const char *cause, auto &&chosen) {
        if (const std::string list = list_bins(bins.size(), chosen); !list.empty())
            flags.push_back({key, keyword, fmt::format("{}, in bins {}", cause, list)});
    };
    const auto lacks_w = [&](size_t bin) { return std::isnan(estimate->w[bin]); };
    flag("flagged", "FLAGGED", "no random pairs, so w is nan", lacks_w);
    flag("flagged_errors", "FLAG_ERR",
         settings.resamples()
             ? "too few pairs for the jackknife, so w_err and the covariance are nan"
             : "too few pairs for an error, so w_err is nan",
         [&](size_t bin) { return !lacks_w(bin) && !std::isfinite(estimate->error[bin]); });
    return flags;
}

std::string describe_source(const Settings &settings, const Source &source) {
    return source.summary + describe_cuts(settings.readings[source.role].cuts);
}

std::vector<OutputColumn> edge_columns(const Bins &bins) {
    const double *const edges = bins.edges().data();
    return {{"theta_min", "The lower edge of the bin", cells_from(edges), bins.unit().name},
            {"theta_max", "The upper edge of the bin", cells_from(edges + 1), bins.unit().name}};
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
    return {"WTHETA", result_notes(result), result.bins.size(), result_columns(result)};
}

OutputTable covariance_table(const Result &result, TableFormat format) {
    const size_t bins = result.bins.size();
    OutputTable table{"COVARIANCE", result_notes(result), bins};
    table.notes.insert(table.notes.begin() + std::ssize(version_notes()),
                       {"covariance", "COVAR",
                        "of w, a row and a column for each bin; " + describe_jackknife(result)});
    table.names_columns = format != TableFormat::csv;
    if (table.names_columns)
        table.columns = edge_columns(result.bins);
    table.columns.push_back({"covariance", "The covariance of w in this bin and another",
                             OutputColumn::Array{bins, [&](size_t row, size_t column) {
                                                     return result.estimate->covariance(row,
                                                                                        column);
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
    table.columns = position_columns(
        [&](size_t row) { return SkyPosition::of(catalogue.points[row]); }, decimals);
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
