#include "util/fabric/cli/sources.hpp"

#include "util/common/installation.hpp"
#include "util/common/process.hpp"
#include "util/common/text_table.hpp"
#include "util/fabric/cli/output.hpp"
#include "util/fabric/config/text.hpp"

#include <fmt/format.h>
#include <glob.h>
#include <unistd.h>

namespace softhfi::fabric {
namespace {

std::string scenario_directory() {
    return Installation(Installation::Home::libexec).scenario_directory() + "/";
}

} // namespace

FabricFile open_source(const std::string &source) {
    const std::string shipped = scenario_directory() + source + ".toml";
    const bool is_shipped = access(source.c_str(), F_OK) != 0 && access(shipped.c_str(), F_OK) == 0;
    return FabricFile(is_shipped ? shipped : source);
}

Plan plan_of(const Options &options) {
    Plan plan = open_source(options.fabric.value_or("")).plan(options.variant);
    std::ranges::for_each(plan.warnings, print_warning);
    return plan;
}

// Each scenario's first line says what it shows.
void list_scenarios() {
    const std::string directory = scenario_directory();
    glob_t found{};
    glob((directory + "*.toml").c_str(), 0, nullptr, &found);
    const Words paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    std::vector<TextRow> rows;
    for (const std::string &path : paths) {
        const std::string text = read_text(path);
        rows.push_back({path.substr(directory.size(), path.rfind('.') - directory.size()),
                        std::string(trim(text.substr(1, text.find('\n') - 1)))});
    }
    print(fmt::format("The scenarios in {}:\n{}", directory, indented_table(rows, "<<")));
}

} // namespace softhfi::fabric
