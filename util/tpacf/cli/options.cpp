#include "util/tpacf/cli/options.hpp"

#include "util/common/command_line.hpp"
#include "util/tpacf/backend/engines.hpp"
#include "util/tpacf/cli/catalogue_options.hpp"
#include "util/tpacf/cli/space_options.hpp"
#include "util/tpacf/cli/usage.hpp"

#include <softhfi/pairs.h>

namespace softhfi::tpacf {
namespace {

constexpr size_t max_threads = 4096;
constexpr size_t max_mock_points = 100'000'000;

CLI::Option *add_edge(OptionGroup &add, const std::string &name, const char *help,
                      std::optional<double> &into) {
    return add.text(name, "EDGE", help,
                    [name, &into](const std::string &value) { into = finite_number(name, value); });
}

class MeasureOptions {
public:
    explicit MeasureOptions(CLI::App &app) : catalogues_(app), space_(app) {
        add_bins(app);
        add_errors(app);
        add_saved_regions(app);
        add_running(app);
    }

    Settings finish() {
        catalogues_.finish(regions_column_, settings_);
        space_.finish(settings_);
        check();
        return settings_;
    }

private:
    void add_bins(CLI::App &app) {
        OptionGroup add(app, "Bins");
        unit_ =
            add.text("--unit", "UNIT", "Of theta: deg, arcmin (default), arcsec or rad",
                     [&](const std::string &value) {
                         settings_.unit = parse_unit(value).value_or(hours);
                         if (settings_.unit == hours)
                             fail<UsageFailure>("--unit takes deg, arcmin, arcsec or rad, not {}",
                                                excerpt(value));
                     });
        const std::array range{
            add_edge(add, "--min", "The first edge (of theta: default 0.01 arcmin)", settings_.min),
            add_edge(add, "--max", "The last edge (of theta: default 10000 arcmin)", settings_.max),
            add.whole("--bins", "How many (default five a decade)", 1, SOFTHFI_PAIRS_MAX_BINS,
                      settings_.bins),
            add.flag("--linear", "Space them evenly, not logarithmically", settings_.linear)};
        CLI::Option *edges =
            add.word("--edges", "FILE", "One edge a line, or each bin's two", settings_.edges_file);
        for (CLI::Option *option : range)
            edges->excludes(option);
        range[3]->needs(range[2]);
    }

    void add_errors(CLI::App &app) {
        OptionGroup add(app, "Errors (for theta, default Poisson)");
        CLI::Option *jackknife = add.whole("--jackknife", "Find this many regions from the randoms",
                                           2, SOFTHFI_PAIRS_MAX_REGIONS, settings_.jackknife);
        CLI::Option *column =
            add.word("--regions", "COLUMN", "Take them from a column", regions_column_);
        jackknife->excludes(column);
        add.word("--load-regions", "FILE", "Take them from a file that --save-regions wrote",
                 settings_.load_regions)
            ->excludes(jackknife)
            ->excludes(column);
        cross_pairs_ = add.text(
            "--cross-pairs", "RULE", "Weigh pairs across regions by match (default) or simple",
            [&](const std::string &value) {
                if (value != "match" && value != "simple")
                    fail<UsageFailure>("--cross-pairs takes match or simple, not {}",
                                       excerpt(value));
                settings_.cross_pairs = value == "match" ? CrossPairs::match : CrossPairs::simple;
            });
    }

    void add_saved_regions(CLI::App &app) {
        OptionGroup add(app, "Saving the jackknife's regions");
        add.word("--save-regions", "FILE", "The regions of --jackknife, as JSON",
                 settings_.save_regions);
        for (const Role role : roles)
            add.list(fmt::format("--save-{}-regions", role_names[role]), "FILE",
                     role == randoms_for(role) ? "A table of each random's region, for each set"
                                               : "A table of each galaxy's region",
                     settings_.save_object_regions[role]);
        add.flag("--regions-only", "Write those files, and count nothing", settings_.regions_only);
    }

    void add_running(CLI::App &app) {
        OptionGroup output(app, "Output (a table is CSV, unless its name ends in .ecsv or .fits)");
        output.word("-o,--output", "FILE", "The table (default stdout)", settings_.output);
        output.word("--plot", "FILE", "w, xi, its multipoles or wp, as SVG", settings_.plot);
        output.word("--covariance", "FILE", "The jackknife's matrix, as a table",
                    settings_.covariance);
        output.flag("--mean-angle", "Add each bin's mean DD angle (slower)", settings_.mean_angle);
        output.flag("--counts-only", "Give the counts without w, whatever the footprints",
                    settings_.counts_only);
        OptionGroup add(app, "Running");
        add.text("--engine", "LIST", "cpu (default), opencl or reference; several: cpu/6,opencl/2",
                 [&](const std::string &value) {
                     settings_.accelerators = engines_named(value, "--engine");
                 });
        add.whole("--threads", "For each rank (default: its CPUs)", 1, max_threads,
                  settings_.threads);
        add.word("--checkpoint", "DIR", "Keep counts here, to resume and to reuse RR",
                 settings_.checkpoint);
        add.flag("--verbose", "Say on stderr where the work was done", settings_.verbose);
    }

    void check_saved_regions() const {
        const Settings &s = settings_;
        need(s.save_regions.empty() || s.jackknife > 0, "--save-regions needs --jackknife");
        need(s.on_sky() || (s.save_regions.empty() && s.load_regions.empty()),
             "--save-regions and --load-regions are for regions on the sky, and need the midpoint "
             "as the line of sight");
        bool saves = !s.save_regions.empty();
        for (const Role role : roles) {
            const size_t names = s.save_object_regions[role].size();
            if (names == 0)
                continue;
            saves = true;
            const std::string option = fmt::format("--save-{}-regions", role_names[role]);
            need(s.finds_regions(), option + " needs --jackknife or --load-regions");
            need(s.has(role), fmt::format("{} needs --{}", option, role_names[role]));
            const size_t catalogues = s.files[role].size() / s.readings[role].files_joined;
            need(names == catalogues,
                 fmt::format("{} takes one name for each catalogue of --{}: {}, not {}", option,
                             role_names[role], catalogues, names));
        }
        need(!s.regions_only || saves,
             "--regions-only needs --save-regions, --save-data-regions or the like");
        need(!s.regions_only || (s.output == "-" && s.plot.empty() && s.covariance.empty() &&
                                 s.checkpoint.empty() && !s.wants_summary()),
             "--output, --plot, --covariance, --checkpoint and the like need the counts, which "
             "--regions-only leaves out");
    }

    void check() const {
        const Settings &s = settings_;
        need(s.has_randoms() || !s.resamples() || (s.has_uniform_randoms() && s.jackknife > 0),
             "a jackknife needs --randoms" +
                 std::string(s.space ? ", or --jackknife in a --box" : ""));
        need(s.can_estimate() || s.plot.empty(), "--plot draws an estimate, which needs --randoms");
        need(!s.counts_only || (s.plot.empty() && s.covariance.empty()),
             "--plot and --covariance need an estimate, which --counts-only leaves out");
        need(s.resamples() || (s.covariance.empty() && cross_pairs_->empty()),
             "--covariance and --cross-pairs need --jackknife, --regions or --load-regions");
        need(!s.edges_decimal_mark || !s.edges_file.empty() ||
                 (s.space && !s.space->edges2_file.empty()),
             "--edges-decimal needs --edges");
        if (s.space) {
            need(unit_->empty() && !s.mean_angle, "--unit and --mean-angle need --mode theta");
            need(s.estimates() || !s.wants_summary(),
                 "multipoles and wp need --randoms or --box, without --counts-only");
            need(s.resamples() || s.space->summary_covariance.empty(),
                 "a covariance needs --jackknife, --regions or --load-regions");
        }
        check_saved_regions();
    }

    Settings settings_;
    CatalogueOptions catalogues_;
    SpaceOptions space_;
    std::string regions_column_;
    CLI::Option *unit_ = nullptr, *cross_pairs_ = nullptr;
};

CLI::App *add_mock(CommandLine &line, MockSettings &mock) {
    CLI::App *command = &line.subcommand("mock", "Write galaxies and randoms whose w is known");
    OptionGroup add(*command);
    add.word("directory", "DIR", "For data.csv, randoms.csv and expected.csv (default .)",
             mock.directory);
    add.whole("--points", "Galaxies (default 100000)", 2, max_mock_points / 4, mock.points);
    add.whole("--randoms", "Randoms (default 4 a galaxy)", 2, max_mock_points, mock.randoms);
    add.text("--format", "FORMAT", "Of the three files: csv (default), ecsv or fits",
             [&](const std::string &value) {
                 if (value != "csv" && value != "ecsv" && value != "fits")
                     fail<UsageFailure>("--format takes csv, ecsv or fits, not {}", excerpt(value));
                 mock.format = value;
             });
    add.whole("--seed", "Default 1", 0, UINT32_MAX, mock.seed);
    return command;
}

CLI::App *add_steps(CommandLine &line, StepsSettings &steps) {
    CLI::App *command = &line.subcommand("steps", "Time the steps from a plain loop to the tree");
    OptionGroup add(*command);
    add.whole("--points", "Default 20000", 2, 1'000'000, steps.points);
    add.whole("--threads", "For the last two steps (default all CPUs)", 1, max_threads,
              steps.threads);
    return command;
}

} // namespace

Command parse_command(int argc, const char *const *argv) {
    CommandLine line("tpacf", "Measures correlation functions, on the sky or in three dimensions, "
                              "from exact pair counts.");
    CLI::App &app = line.app();
    app.footer("For example:\n  tpacf mock sky\n  tpacf --data sky/data.csv --randoms "
               "sky/randoms.csv --min 0.1 --max 25 --jackknife 50 --plot w.svg\nSee tpacf(1).");
    MockSettings mock;
    StepsSettings steps;
    CLI::App *mock_command = add_mock(line, mock);
    CLI::App *steps_command = add_steps(line, steps);
    MeasureOptions measure(app);
    if (auto text = line.parse({argv + 1, argv + argc}))
        return *text;
    if (!app.get_subcommands().empty() && !app.parse_order().empty())
        fail<UsageFailure>("{} does not go with a subcommand", app.parse_order()[0]->get_name());
    if (mock_command->parsed())
        return mock;
    if (steps_command->parsed())
        return steps;
    return measure.finish();
}

} // namespace softhfi::tpacf
