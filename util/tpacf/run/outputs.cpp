#include "util/tpacf/run/outputs.hpp"

#include "util/common/files.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/report/plot.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

// Also checks that each name suits what is to be written there.
std::vector<std::string> output_paths(const Settings &settings) {
    table_format("--output", settings.output);
    table_format("--covariance", settings.covariance);
    check_extension("--plot", settings.plot, "svg");
    check_extension("--save-regions", settings.save_regions, "json");
    std::vector<std::string> paths{settings.regions_only ? "" : settings.output, settings.plot,
                                   settings.covariance, settings.save_regions};
    if (const auto &space = settings.space) {
        const std::string option = space->mode == pairs::Mode::smu ? "--multipoles" : "--wp";
        table_format(option, space->summary);
        table_format(option + "-covariance", space->summary_covariance);
        paths.insert(paths.end(), {space->summary, space->summary_covariance});
    }
    for (const Role role : roles) {
        for (const std::string &path : settings.save_object_regions[role]) {
            table_format(fmt::format("--save-{}-regions", role_names[role]), path);
            paths.push_back(path);
        }
    }
    std::erase(paths, "");
    return paths;
}

void warn_of_flags(const Statistic &statistic, std::string_view where) {
    for (const Note &flag : statistic.flags())
        warn("{}there are {}", where, std::get<std::string>(flag.value));
}

void write_covariance(const std::string &path, const Statistic &statistic) {
    if (!path.empty())
        write_table(path, covariance_table(statistic, table_format("--covariance", path)));
}

} // namespace

void check_outputs(const Settings &settings) {
    std::vector<std::string> inputs{settings.edges_file, settings.load_regions,
                                    settings.space ? settings.space->edges2_file : ""};
    for (const std::vector<std::string> &files : settings.files)
        for (const std::string &path : files)
            inputs.push_back(TablePath(path).file);
    std::vector<std::string> outputs;
    for (const std::string &path : output_paths(settings)) {
        if (std::ranges::any_of(inputs, std::bind_front(writes_over_input, path)) ||
            std::ranges::any_of(outputs, std::bind_front(writes_over_output, path)))
            fail<UsageFailure>("{} is already an input or an output of this run",
                               path == "-" ? "the standard output" : path);
        check_writable(path);
        outputs.push_back(path);
    }
}

void write_regions(const Settings &settings, const Survey &survey) {
    if (!settings.save_regions.empty()) {
        const SavedPatches saved(*survey.patches(), *survey.peek_sky(survey.first_set()));
        write_file(settings.save_regions,
                   saved.text(describe_source(settings, survey.first_set())));
    }
    for (const Role role : roles) {
        const std::vector<std::string> &paths = settings.save_object_regions[role];
        for (size_t i = 0; i < paths.size(); ++i) {
            const Source &source = survey.sources(role)[i];
            const std::shared_ptr<const Catalogue> catalogue = survey.peek(source);
            write_table(paths[i], object_regions_table(settings, survey, source, *catalogue));
        }
    }
}

void write_result(const Result &result) {
    const Settings &settings = result.settings;
    const Statistic in_bins = Statistic::in_bins(result);
    warn_of_flags(in_bins, "");
    write_table(settings.output, result_table(result));
    write_covariance(settings.covariance, in_bins);
    if (result.summary) {
        const SpaceSettings &space = settings.space.value();
        const Statistic summary = Statistic::summary(result);
        warn_of_flags(summary, space.mode == pairs::Mode::smu ? "for the multipoles " : "for wp ");
        if (!space.summary.empty())
            write_table(space.summary, summary_table(result));
        write_covariance(space.summary_covariance, summary);
    }
    if (!settings.plot.empty())
        write_file(settings.plot, draw_plot(result));
}

} // namespace softhfi::tpacf
