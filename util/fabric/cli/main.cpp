// The subcommands of softhfi that have a fabric model: see softhfi_fabric(7) and
// softhfi_predict(7).

#include "prov/base/log.hpp"
#include "util/common/command_line.hpp"
#include "util/fabric/cli/commands.hpp"
#include "util/fabric/cli/output.hpp"

#include <algorithm>
#include <cstdlib>
#include <malloc.h>

namespace softhfi::fabric {
namespace {

constexpr const char *see_manual = "See softhfi_fabric(7).";

void add_name_option(CLI::App &command, Options &options) {
    OptionGroup(command)
        .word("--name", "NAME", "The served fabric (default: $FI_SOFTHFI_FABRIC, or \"default\")",
              options.name)
        ->each([&options](const std::string &) { options.name_given = true; });
}

void add_file_options(CLI::App &command, const char *help, Options &options) {
    OptionGroup group(command);
    group.text("--fabric", "FILE", help,
               [&options](const std::string &file) { options.fabric = file; });
    group.word("--variant", "NAME", "Apply this variant of the file", options.variant);
}

void add_output_options(CLI::App &command, Options &options) {
    OptionGroup group(command, "Output");
    Query &query = options.query;
    group
        .list("-o,--output", "SECTION,...",
              "Print summary, nodes, links, routes, errors, busiest, ports, vls or vfabrics",
              query.sections)
        ->allow_extra_args(false)
        ->delimiter(',');
    CLI::Option *from = group.word("--from", "HOST", "Trace the path from this host", query.from);
    CLI::Option *to = group.word("--to", "HOST", "Trace the path to this host", query.to);
    from->needs(to);
    to->needs(from);
    command
        .add_flag_callback(
            "--json", [&query] { query.format = Query::Format::json; }, "Print JSON")
        ->group("Output");
    group.word("--svg", "FILE", "Draw the fabric, with its links coloured by load", options.svg);
}

void describe_fabric(CommandLine &line, Options &options) {
    CLI::App &command = line.subcommand("fabric", "Serve a modelled fabric, or give it a command");
    add_name_option(command, options);
    add_file_options(command, "The fabric to serve (default: a fat tree of 16 hosts)", options);
    OptionGroup(command).list("COMMAND", "WORD", "What a served fabric is to do", options.words);
    command.footer(
        std::string(
            "The commands are:\n"
            "  fail|restore lane LINK    fail|restore link LINK    fail|restore switch NAME\n"
            "  ber RATE [LINK]    buffers VFABRIC DEDICATED SHARED    clear    stop\n"
            "A LINK is HOST, SWITCH:PORT or NODE NODE. ") +
        see_manual);
}

void describe_report(CommandLine &line, Options &options) {
    CLI::App &command =
        line.subcommand("report", "Show a modelled fabric's nodes, routes, errors and load");
    add_name_option(command, options);
    add_file_options(command, "Report on this fabric, idle, instead of a served one", options);
    add_output_options(command, options);
    command.footer(see_manual);
}

void describe_sim(CommandLine &line, Options &options) {
    CLI::App &command = line.subcommand("sim", "Run synthetic traffic on a modelled fabric");
    OptionGroup group(command);
    group.text("SCENARIO", "FILE", "What to simulate (default: list the shipped scenarios)",
               [&options](const std::string &scenario) { options.words = {scenario}; });
    group.word("--variant", "NAME", "Run only this variant (default: each in turn)",
               options.variant);
    group.whole("--seed", "The random seed (default: the file's)", 0, UINT64_MAX, options.seed);
    add_output_options(command, options);
    command.footer(see_manual);
}

void describe_predict(CommandLine &line, Options &options) {
    CLI::App &command = line.subcommand("predict", "Predict how long an MPI job would take");
    add_file_options(command, "The fabric (default: a fat tree of 16 hosts)", options);
    PredictOptions &own = options.predict;
    OptionGroup group(command);
    group.word("--host", "PROFILE", "The hosts' costs (default: a Xeon with OPA100)", own.host);
    group.whole("--ranks-per-host", "Ranks that share a host and its link (default: 1)", 1, 4096,
                own.ranks_per_host);
    group.text("--compute", "measured|none|FILE",
               "The time between calls of MPI: this machine's (default), none, or a recording's",
               [&own](const std::string &choice) { own.compute = choice; });
    group.flag("--verbs", "Give programs that use libibverbs the device softhfi0", own.verbs);
    group.word("--record", "FILE", "Keep what was measured, for --compute FILE", own.record);
    group.whole("--seed", "The random seed (default: the fabric's)", 0, INT64_MAX, options.seed);
    group.whole("--explore", "Try so many seeds, which vary what MPI leaves open", 1, 1'000'000,
                own.explore);
    group.word("--json", "FILE", "Write the result as JSON", own.json);
    group.word("--trace", "FILE", "Write a timeline that Perfetto opens", own.trace);
    command.footer("The command follows --, as in: softhfi predict -- mpirun -n 16 ./app\n"
                   "See softhfi_predict(7).");
}

void describe_calibrate(CommandLine &line, Options &options) {
    CLI::App &command =
        line.subcommand("calibrate", "Fit a host profile to tables of latency and bandwidth");
    OptionGroup group(command);
    group.list("TABLE", "FILE", "The output of osu_latency, osu_bw, osu_mbw_mr or IMB-MPI1",
               options.words);
    add_file_options(command, "Where they were measured (default: through one switch, at 100 Gb/s)",
                     options);
    group.word("--host", "PROFILE", "The profile to start from (default: a Xeon with OPA100)",
               options.calibrate.host);
    group.word("-o,--output", "FILE", "Write the profile here (default: the standard output)",
               options.calibrate.output);
    command.footer("See softhfi_predict(7).");
}

bool runs_job(std::string_view subcommand) {
    return subcommand == "run" || subcommand == "predict";
}

// Users do not call this one: softhfi run does, when a job needs a model of its own.
void describe_run(CommandLine &line, Options &options) {
    CLI::App &command = line.subcommand("run", "Run the command after -- on a model of its own");
    add_file_options(command, "The fabric to model", options);
}

int dispatch(Words arguments) {
    Options options;
    if (const char *name = std::getenv(name_variable); name != nullptr && *name != '\0')
        options.name = name;
    CommandLine line("softhfi", "The fabric model");
    for (const auto describe : {describe_fabric, describe_report, describe_sim, describe_predict,
                                describe_calibrate, describe_run})
        describe(line, options);
    line.app().require_subcommand(1);

    // The parser never sees a job's command, whose words must arrive as they are.
    if (const auto dashes = std::ranges::find(arguments, "--");
        dashes != arguments.end() && runs_job(arguments.front())) {
        options.words.assign(dashes + 1, arguments.end());
        arguments.erase(dashes, arguments.end());
    }
    if (const auto text = line.parse(std::move(arguments))) {
        print(*text);
        return EXIT_SUCCESS;
    }
    const CLI::App &chosen = *line.app().get_subcommands().front();
    options.any_given = !chosen.parse_order().empty();
    if (chosen.get_name() == "predict")
        return predict_command(options);
    if (chosen.get_name() == "fabric")
        fabric_command(options);
    else if (chosen.get_name() == "calibrate")
        calibrate_command(options);
    else if (chosen.get_name() == "report")
        report_command(options);
    else if (chosen.get_name() == "sim")
        sim_command(options);
    else
        run_command(options);
    return EXIT_SUCCESS;
}

} // namespace
} // namespace softhfi::fabric

int main(int argc, char **argv) {
    // The queues of packets grow and shrink all the time, and pages that go back must be cleared
    // anew.
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    constexpr int failure_before_job = 125; // as softhfi run has it
    softhfi::set_log_sink([](const char *line) { std::fprintf(stderr, "softhfi: %s\n", line); });
    const bool runs_job = argc > 1 && softhfi::fabric::runs_job(argv[1]);
    return softhfi::run_program("softhfi", runs_job ? failure_before_job : EXIT_FAILURE,
                                [&] { return softhfi::fabric::dispatch({argv + 1, argv + argc}); });
}
