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
    for (const Role role : roles) {
        for (const std::string &path : settings.save_object_regions[role]) {
            table_format(fmt::format("--save-{}-regions", role_names[role]), path);
            paths.push_back(path);
        }
    }
    std::erase(paths, "");
    return paths;
}

} // namespace

void check_outputs(const Settings &settings) {
    std::vector<std::string> inputs{settings.edges_file, settings.load_regions};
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
        const SavedPatches saved(*survey.patches(), *survey.peek(survey.first_set()));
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
    for (const Note &flag : result.flags())
        warn("there are {}", std::get<std::string>(flag.value));
    write_table(settings.output, result_table(result));
    if (const std::string &path = settings.covariance; !path.empty())
        write_table(path, covariance_table(result, table_format("--covariance", path)));
    if (!settings.plot.empty())
        write_file(settings.plot, draw_plot(result));
}

} // namespace softhfi::tpacf
