// softhfi calibrate: see softhfi_predict(7).

#include "util/common/text_table.hpp"
#include "util/fabric/calibrate/benchmark_tables.hpp"
#include "util/fabric/calibrate/fit.hpp"
#include "util/fabric/cli/commands.hpp"
#include "util/fabric/cli/output.hpp"
#include "util/fabric/cli/sources.hpp"

namespace softhfi::fabric {
namespace {

// A profile that misses a row by more than this does not describe the hosts.
constexpr double tolerable_error = 0.25;

// A row in its benchmark's own unit.
struct FittedRow {
    [[nodiscard]] double error() const { return fitted / measured - 1; }

    Experiment experiment;
    double measured;
    double fitted;
};

FittedRow fitted_row(const Measurement &row, double fitted_seconds) {
    const Experiment &experiment = row.experiment;
    const auto in_unit = [&](double time) {
        return experiment.window == Experiment::ping_pong
                   ? time * 1e6
                   : static_cast<double>(experiment.bytes) / time / 1e6;
    };
    return {experiment, in_unit(row.seconds), in_unit(fitted_seconds)};
}

std::string error_tables(const std::vector<FittedRow> &rows) {
    std::map<uint32_t, std::vector<TextRow>> by_window;
    for (const FittedRow &row : rows)
        by_window
            .try_emplace(row.experiment.window, 1, TextRow{"bytes", "measured", "fitted", "error"})
            .first->second.push_back(
                {std::to_string(row.experiment.bytes), fmt::format("{:.2f}", row.measured),
                 fmt::format("{:.2f}", row.fitted), fmt::format("{:+.1f}%", 100 * row.error())});
    std::string text;
    for (const auto &[window, table] : by_window)
        text += (window == Experiment::ping_pong
                     ? "Latency, in us\n"
                     : fmt::format("Bandwidth with a window of {}, in MB/s\n", window)) +
                indented_table(table, ">>>>") + '\n';
    return text;
}

void warn_of_tables(const std::vector<Measurement> &rows, const HostPath &path) {
    const auto beats_fabric = [&](const Measurement &row) {
        constexpr double slack = 1.02;
        const double on_link = static_cast<double>(row.experiment.bytes) /
                               static_cast<double>(path.most_payload) *
                               seconds(path.link_time(path.most_payload));
        const bool one_way = row.experiment.window == Experiment::ping_pong;
        return row.seconds * slack < on_link + (one_way ? seconds(path.flight) : 0);
    };
    if (const auto count = std::ranges::count_if(rows, beats_fabric); count > 0)
        print_warning(fmt::format("the fabric alone is slower than {} of the rows; name yours with "
                                  "--fabric, and check that the ranks ran on two hosts",
                                  count));
    const auto latencies = std::ranges::count(
        rows, Experiment::ping_pong, [](const auto &row) { return row.experiment.window; });
    if (latencies == 0 || latencies == std::ssize(rows))
        print_warning(fmt::format("there is no table of {0}, so the profile's {0} is a guess",
                                  latencies == 0 ? "latency" : "bandwidth"));
    if (std::ranges::none_of(
            rows, [](const auto &row) { return row.experiment.bytes > largest_eager_message; }))
        print_warning(
            fmt::format("no row is of more than {} bytes, so the costs of a rendezvous are a guess",
                        largest_eager_message));
}

} // namespace

void calibrate_command(const Options &options) {
    const CalibrateOptions &own = options.calibrate;
    if (options.words.empty())
        fail<UsageFailure>("expected files with the output of OSU's or Intel's MPI benchmarks");
    check_writable(own.output);
    Words inputs = options.words;
    inputs.insert(inputs.end(), {options.fabric.value_or(""), own.host});
    for (const std::string &input : inputs)
        if (!input.empty() && writes_over_input(own.output, input))
            fail<UsageFailure>("{} is an input, and would be written over", own.output);

    const HostProfile start = own.host.empty() ? HostProfile::xeon() : HostProfile::read(own.host);
    const BenchmarkTables tables = BenchmarkTables::read(options.words);
    const HostPath path = HostPath::measure(plan_of(options));
    std::ranges::for_each(tables.warnings, print_warning);
    warn_of_tables(tables.measurements, path);
    const HostProfile profile = fit_profile(tables.measurements, start, path);

    std::vector<FittedRow> rows;
    std::vector<double> errors;
    for (const Measurement &row : tables.measurements) {
        rows.push_back(fitted_row(row, estimate(row.experiment, profile, path)));
        errors.push_back(std::abs(rows.back().error()));
    }
    const double worst = std::ranges::max(errors);
    const std::string summary = fmt::format("Error over {} rows: median {:.1f}%, worst {:.1f}%\n",
                                            rows.size(), 100 * median(errors), 100 * worst);
    write_file(own.output, "# Fitted by softhfi calibrate. " + summary + profile.text());
    std::fputs((error_tables(rows) + summary).c_str(), stderr);
    if (worst > tolerable_error)
        print_warning("the profile fits some rows badly, so do not trust it at their sizes");
}

} // namespace softhfi::fabric
