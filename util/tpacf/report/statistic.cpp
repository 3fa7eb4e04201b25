#include "util/tpacf/report/statistic.hpp"

#include <fmt/format.h>

namespace softhfi::tpacf {
namespace {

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

// A table has `run` rows in a row for each bin of the axis, and then goes through them again.
void add_axis(std::vector<OutputColumn> &columns, const std::string &name,
              const std::vector<double> &edges, size_t run, std::string_view unit) {
    for (const size_t side : {0, 1})
        columns.push_back({name + (side == 0 ? "_min" : "_max"),
                           side == 0 ? "The lower edge of the bin" : "The upper edge of the bin",
                           OutputColumn::Real([&edges, run, side](size_t row) {
                               return edges[row / run % (edges.size() - 1) + side];
                           }),
                           unit});
}

// astropy would read the h of Mpc/h as an hour, so only the table's notes give such a unit.
std::string_view column_unit(const Result &result) noexcept {
    return result.length_unit.ends_with("/h") ? std::string_view() : result.length_unit;
}

} // namespace

std::string first_axis_name(const Bins &bins) {
    return !bins.binning() ? "theta" : bins.binning()->mode() == pairs::Mode::rppi ? "rp" : "s";
}

std::vector<OutputColumn> edge_columns(const Bins &bins) {
    std::vector<OutputColumn> columns;
    add_axis(columns, "theta", bins.edges(), 1, bins.unit().name);
    return columns;
}

Statistic Statistic::in_bins(const Result &result) {
    const Bins &bins = result.bins;
    const Estimate *const estimate = result.estimate ? &*result.estimate : nullptr;
    const char *const description = "The correlation function";
    if (!bins.binning())
        return {result, estimate, "WTHETA", "w", "W", description, bins.size(), edge_columns(bins)};

    const pairs::Binning &binning = *bins.binning();
    Statistic xi{result, estimate, "XI", "xi", "XI", description, bins.size()};
    add_axis(xi.axes, first_axis_name(bins), bins.edges(), binning.columns(), column_unit(result));
    if (binning.mode() == pairs::Mode::smu)
        add_axis(xi.axes, "mu", binning.edges2(), 1, {});
    if (binning.mode() == pairs::Mode::rppi)
        add_axis(xi.axes, "pi", binning.edges2(), 1, column_unit(result));
    return xi;
}

Statistic Statistic::summary(const Result &result) {
    const SpaceSettings &space = result.settings.space.value();
    const Estimate &estimate = result.summary.value();
    const bool is_wp = space.mode == pairs::Mode::rppi;
    Statistic summary =
        is_wp ? Statistic{result, &estimate, "WP", "wp", "WP", "The projected correlation function"}
              : Statistic{result, &estimate, "MULTIPOLES",
                          "xi",   "XI",      "The multipole of the correlation function"};
    summary.rows = estimate.w.size();
    summary.unit = is_wp ? column_unit(result) : std::string_view();
    summary.no_value = fmt::format("no random pairs at some {}", is_wp ? "pi" : "mu");
    if (!is_wp)
        summary.axes.push_back(
            {"ell", "The order of the multipole",
             OutputColumn::Whole([&space, bins = result.bins.rows()](size_t row) {
                 return space.ells[row / bins];
             })});
    add_axis(summary.axes, first_axis_name(result.bins), result.bins.edges(), 1,
             column_unit(result));
    return summary;
}

std::vector<Note> Statistic::flags() const {
    std::vector<Note> flags;
    if (estimate == nullptr)
        return flags;
    const auto flag = [&](const char *key, const char *in_fits, const std::string &cause,
                          auto &&chosen) {
        constexpr size_t longest = 400; // The bins of two axes could fill a screen.
        std::string list = list_bins(rows, chosen);
        if (result.settings.has_two_axes() && list.size() > longest)
            list = list.substr(0, list.rfind(" and ", longest)) + " and more";
        if (!list.empty())
            flags.push_back({key, in_fits, fmt::format("{}, in bins {}", cause, list)});
    };
    const auto lacks_value = [&](size_t row) { return std::isnan(estimate->w[row]); };
    flag("flagged", "FLAGGED", fmt::format("{}, so {} is nan", no_value, symbol), lacks_value);
    if (result.settings.gives_errors())
        flag("flagged_errors", "FLAG_ERR",
             result.settings.resamples()
                 ? fmt::format(
                       "too few pairs for the jackknife, so {}_err and the covariance are nan",
                       symbol)
                 : fmt::format("too few pairs for an error, so {}_err is nan", symbol),
             [&](size_t row) { return !lacks_value(row) && !std::isfinite(estimate->error[row]); });
    return flags;
}

} // namespace softhfi::tpacf
