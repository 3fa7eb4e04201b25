#include "util/fabric/cli/commands.hpp"
#include "util/fabric/cli/output.hpp"
#include "util/fabric/cli/sources.hpp"
#include "util/fabric/report/report.hpp"
#include "util/fabric/report/svg.hpp"
#include "util/fabric/workload/psm_workload.hpp"

#include <fmt/format.h>

namespace softhfi::fabric {
namespace {

std::unique_ptr<Workload> any_workload(Model &model, const Flow &flow) {
    return flow.psm ? psm_workload(model, flow) : packet_workload(model, flow);
}

Plan plan_to_simulate(const FabricFile &file, const std::string &variant, const Options &options) {
    Plan plan = file.plan(variant);
    std::ranges::for_each(plan.warnings, print_warning);
    for (const ScriptedEvent &event : plan.events)
        if (event.at > plan.duration)
            print_warning(event.origin + ": this event comes after sim.duration, so is left out");
    for (const Flow &flow : plan.flows)
        if (flow.psm)
            check_psm_flow(plan, flow);
    plan.seed = options.seed.value_or(plan.seed);
    if (plan.flows.empty())
        plan.flows.push_back({.name = "uniform",
                              .from = plan.topology.hfis(),
                              .to = plan.topology.hfis(),
                              .uniform = true,
                              .size = std::min(Flow{}.size, plan.policy.mtu),
                              .load = 0.5});
    return plan;
}

} // namespace

void sim_command(const Options &options) {
    if (options.words.empty()) {
        if (options.any_given)
            print_warning("with no scenario, the options are ignored");
        list_scenarios();
        return;
    }
    protect_input(options.words.front(), options.svg);
    const FabricFile file = open_source(options.words.front());
    Words variants = options.variant.empty() ? file.variants() : Words{options.variant};
    variants.resize(std::max<size_t>(variants.size(), 1));
    const Query &query = options.query;
    if (variants.size() > 1 &&
        !(query.sections.empty() && query.from.empty() && options.svg.empty()))
        fail<UsageFailure>("to look at a fabric, choose its --variant, such as {}",
                           variants.front());

    // Every variant is checked before any runs. Plans are large, so they are not kept.
    for (const std::string &variant : variants.size() > 1 ? variants : Words{})
        plan_to_simulate(file, variant, options);

    SimulationReport report;
    std::vector<Table> sections;
    std::string drawing;
    for (const std::string &variant : variants) {
        Model model(plan_to_simulate(file, variant, options));
        std::ranges::for_each(query.warnings(model.topology()), print_warning);
        sections = query.tables(model); // so that a mistake does not wait for the run
        report.add(model, simulate(model, any_workload));
        sections = query.tables(model);
        if (!options.svg.empty())
            drawing = draw_svg(model);
    }
    std::vector<Table> tables = report.tables();
    tables.insert(tables.end(), sections.begin(), sections.end());
    print(query.print(tables));
    if (!options.svg.empty()) // last, so that a bad path loses no results
        write_file(options.svg, drawing);
}

} // namespace softhfi::fabric
