#include "softhfi/fabric/commands.hpp"
#include "softhfi/fabric/output.hpp"
#include "softhfi/fabric/server.hpp"
#include "softhfi/fabric/sources.hpp"
#include "softhfi/fabric/svg.hpp"

#include <fmt/core.h>

namespace softhfi::fabric {

void report_command(const Options &options) {
    if (!options.words.empty())
        throw UsageError(fmt::format("unexpected \"{}\"", options.words.front()));
    protect_input(options.fabric.value_or(""), options.svg);
    Query query = options.query;
    if (query.sections.empty() && query.from.empty() && options.svg.empty())
        query.sections = {"summary", "errors", "busiest"};
    const bool tables = !query.sections.empty() || !query.from.empty();
    const auto own = options.fabric ? std::make_unique<Fabric>(plan_of(options)) : nullptr;
    if (tables)
        print(own ? query.print(query.tables(*own)) : ask_fabric(options.name, query.words()));
    if (!options.svg.empty())
        write_file(options.svg, own ? draw_svg(*own)
                                    : ask_fabric(options.name, Query{Query::Format::svg}.words()));
}

} // namespace softhfi::fabric
