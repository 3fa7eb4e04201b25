#include "util/tpacf/report/table.hpp"

#include <fmt/core.h>
#include <functional>

namespace softhfi::tpacf {
namespace {

constexpr int table_version = 1;

// The shortest text that gives the same double again.
std::string decimal(double value) {
    return std::isnan(value) ? "nan" : fmt::format("{}", value);
}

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

std::string flag_comments(const Result &result) {
    std::string text;
    for (const Flag &flag : result.flags())
        text += fmt::format("# {}: {}\n", flag.key, flag.text);
    return text;
}

std::string comments(const Result &result) {
    const Settings &settings = result.settings;
    std::string text;
    const auto line = [&](std::string_view key, std::string_view value) {
        text += fmt::format("# {}: {}\n", key, value);
    };
    line("tpacf", PACKAGE_VERSION);
    line("format", std::to_string(table_version));
    line("unit", result.bins.unit().name);
    line("bins",
         fmt::format("{} {}, closed below and open above", result.bins.size(),
                     !settings.edges_file.empty() ? fmt::format("from {:?}", settings.edges_file)
                     : settings.linear            ? "linear"
                                                  : "logarithmic"));
    for (const Role role : roles)
        for (const Source &source : result.survey.sources(role))
            line(role_names[role], source.summary + describe_cuts(settings.readings[role].cuts));
    for (const auto &[pairing, total] : result.totals)
        line(fmt::format("{}_norm", pairing_names[static_cast<size_t>(pairing)]),
             decimal(total.norms[0]));
    if (!result.estimate)
        return text;

    line("estimator", result.estimate->name);
    line("w", result.estimate->formula);
    line("w_err", settings.resamples() ? describe_jackknife(result)
                                       : "Poisson, of the data and the randoms");
    const std::vector<std::string> &names = result.survey.patch_names();
    for (size_t patch = 0; settings.jackknife == 0 && patch < names.size(); ++patch)
        line(fmt::format("region {}", patch + 1), fmt::format("{:?}", names[patch]));
    return text + flag_comments(result);
}

struct OutputColumn {
    std::string name;
    std::function<std::string(size_t bin)> cell;
};

std::vector<OutputColumn> output_columns(const Result &result) {
    std::vector<OutputColumn> columns;
    const auto list = [&](std::string name, const double *values) {
        columns.push_back({std::move(name), [values](size_t bin) { return decimal(values[bin]); }});
    };
    const auto each_pairing = [&](const char *suffix, auto cell) {
        for (const auto &[pairing, total] : result.totals)
            columns.push_back(
                {pairing_names[static_cast<size_t>(pairing)] + std::string(suffix),
                 [cell, sums = total.counts.data()](size_t bin) { return cell(sums[bin]); }});
    };
    list("theta_min", result.bins.edges().data());
    list("theta_max", result.bins.edges().data() + 1);
    each_pairing("", [](const softhfi_pairs_bin &sum) { return std::to_string(sum.pairs); });
    if (result.estimate) {
        list("w", result.estimate->w.data());
        list("w_err", result.estimate->error.data());
    }
    if (result.survey.weighted())
        each_pairing("_weighted", [](const softhfi_pairs_bin &sum) { return decimal(sum.weight); });
    if (result.settings.mean_angle)
        columns.push_back({"theta_mean", [&](size_t bin) {
                               const auto &sum = result.totals.at(Pairing::dd).counts[bin];
                               return decimal(sum.angle / static_cast<double>(sum.pairs) /
                                              result.bins.unit().radians());
                           }});
    for (size_t patch = 0; result.estimate && patch < result.estimate->w_without.size(); ++patch)
        list(fmt::format("w_without_{}", patch + 1), result.estimate->w_without[patch].data());
    return columns;
}

std::string csv_line(size_t fields, auto &&field) {
    std::string line;
    for (size_t i = 0; i < fields; ++i)
        line += field(i) + (i + 1 < fields ? "," : "\n");
    return line;
}

} // namespace

std::vector<Flag> Result::flags() const {
    std::vector<Flag> flags;
    if (!estimate)
        return flags;
    const auto flag = [&](const char *key, const char *cause, auto &&chosen) {
        if (const std::string list = list_bins(bins.size(), chosen); !list.empty())
            flags.push_back({key, fmt::format("{}, in bins {}", cause, list)});
    };
    const auto lacks_w = [&](size_t bin) { return std::isnan(estimate->w[bin]); };
    flag("flagged", "no random pairs, so w is nan", lacks_w);
    flag("flagged_errors",
         settings.resamples()
             ? "too few pairs for the jackknife, so w_err and the covariance are nan"
             : "too few pairs for an error, so w_err is nan",
         [&](size_t bin) { return !lacks_w(bin) && !std::isfinite(estimate->error[bin]); });
    return flags;
}

std::string format_table(const Result &result) {
    const std::vector<OutputColumn> columns = output_columns(result);
    std::string text =
        comments(result) + csv_line(columns.size(), [&](size_t i) { return columns[i].name; });
    for (size_t bin = 0; bin < result.bins.size(); ++bin)
        text += csv_line(columns.size(), [&](size_t i) { return columns[i].cell(bin); });
    return text;
}

std::string format_covariance(const Result &result) {
    const size_t bins = result.bins.size();
    std::string text = fmt::format(
        "# tpacf: {}\n# format: {}\n# covariance: of w, a row and a column for each bin; {}\n",
        PACKAGE_VERSION, table_version, describe_jackknife(result));
    text += flag_comments(result);
    for (size_t row = 0; row < bins; ++row)
        text += csv_line(
            bins, [&](size_t column) { return decimal(result.estimate->covariance(row, column)); });
    return text;
}

} // namespace softhfi::tpacf
