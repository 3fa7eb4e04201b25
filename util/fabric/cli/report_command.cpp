#include "util/fabric/cli/commands.hpp"
#include "util/fabric/cli/output.hpp"
#include "util/fabric/cli/server.hpp"
#include "util/fabric/cli/sources.hpp"
#include "util/fabric/config/text.hpp"
#include "util/fabric/report/svg.hpp"

#include <fmt/format.h>

namespace softhfi::fabric {
namespace {

void warn_of_path(const Options &options, const Model *own) {
    if (own != nullptr) {
        std::ranges::for_each(options.query.warnings(own->topology()), print_warning);
        return;
    }
    const Query query{Query::Format::warnings, {}, options.query.from, options.query.to};
    const std::string lines = ask_fabric(options.name, query.words());
    for (const std::string_view line : split(lines, '\n'))
        if (!line.empty())
            print_warning(std::string(line));
}

} // namespace

void report_command(const Options &options) {
    protect_input(options.fabric.value_or(""), options.svg);
    if (options.fabric && options.name_given)
        print_warning("--name is ignored, since --fabric reports on a fabric that is not served");
    if (!options.fabric && !options.variant.empty())
        print_warning("--variant is ignored without --fabric");
    Query query = options.query;
    if (query.sections.empty() && query.from.empty() && options.svg.empty())
        query.sections = {"summary", "errors", "busiest"};
    const bool tables = !query.sections.empty() || !query.from.empty();
    const auto own = options.fabric ? std::make_unique<Model>(plan_of(options)) : nullptr;
    if (!query.from.empty())
        warn_of_path(options, own.get());
    if (tables)
        print(own ? query.print(query.tables(*own)) : ask_fabric(options.name, query.words()));
    if (!options.svg.empty())
        write_file(options.svg, own ? draw_svg(*own)
                                    : ask_fabric(options.name, Query{Query::Format::svg}.words()));
}

} // namespace softhfi::fabric
