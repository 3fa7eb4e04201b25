// softhfi cxl: see softhfi-cxl(1).

#include "prov/accel/process.hpp"
#include "util/common/command_line.hpp"
#include "util/cxl/cli/bench.hpp"
#include "util/cxl/verify/check_suite.hpp"

#include <cstdio>
#include <fcntl.h>

namespace softhfi::cxl {
namespace {

constexpr const char *program_name = "softhfi cxl";

struct CheckOptions {
    CheckSettings settings;
    bool quick = false;
    bool thorough = false;
};

struct ModelOptions {
    ModelSettings settings;
    std::string trace;
    bool json = false;
};

const CLI::App &describe_check(CommandLine &line, CheckOptions &options) {
    CLI::App &command = line.subcommand(
        "check", "Search the protocol's states, and run litmus tests and random accesses");
    OptionGroup add(command);
    CLI::Option *quick = add.flag("--quick", "Leave out the longest search", options.quick);
    add.flag("--thorough", "Run the tests five times as long", options.thorough)->excludes(quick);
    add.whole("--seed", "For the random choices (default 1)", 0, UINT64_MAX, options.settings.seed);
    add.flag("--verbose", "Show the steps that lead to each violation", options.settings.verbose);
    return command;
}

const CLI::App &describe_bench(CommandLine &line, bool &quick) {
    CLI::App &command = line.subcommand("bench", "Measure the emulation on this machine");
    OptionGroup(command).flag("--quick", "Run each benchmark once, and briefly", quick);
    return command;
}

void describe_link(OptionGroup &add, LinkSettings &link) {
    Latencies &latencies = link.latencies;
    link.seed = 1;
    add.whole("--lanes", "1, 2, 4, 8 or 16 (default)", 0, UINT32_MAX, link.lanes);
    add.whole("--rate", "In GT/s: 8, 16 or 32 (default)", 0, UINT32_MAX, link.rate_gts);
    add.whole("--credits", "Messages in flight on a channel (default 1024)", 0, UINT32_MAX,
              link.credits);
    add.whole("--requests", "Requests that a device has in flight (default 1024)", 0, UINT32_MAX,
              link.requests);
    add.number("--error-rate", "P", "The share of flits damaged (default 0)", 0,
               LinkSettings::max_error_rate, link.error_rate);
    add.whole("--seed", "Chooses the damaged flits (default 1)", 0, UINT64_MAX, link.seed);
    add.number("--port-ns", "T", "Through one port and back (default 21)", 0,
               Latencies::max_port_ns, latencies.port_ns);
    add.number("--wire-ns", "T", "Along the wire and back (default 15)", 0, Latencies::max_wire_ns,
               latencies.wire_ns);
    add.number("--memory-ns", "T", "From a request's arrival until memory answers (default 110)", 0,
               Latencies::max_memory_ns, latencies.memory_ns);
}

void check_link(const LinkSettings &link) {
    try {
        link.validate();
    } catch (const Error &error) {
        throw UsageFailure(error.what());
    }
}

const CLI::App &describe_model(CommandLine &line, ModelOptions &options) {
    CLI::App &command =
        line.subcommand("model", "Give a link's latency and bandwidth in modelled time");
    OptionGroup add(command);
    describe_link(add, options.settings.link);
    CLI::Option *trace = add.word("--trace", "FILE", "Write every message here", options.trace);
    add.flag("--json", "Write the trace as JSON", options.json)->needs(trace);
    return command;
}

void print(const std::vector<Figure> &figures) {
    for (const Figure &figure : figures)
        std::printf("%s %.*g\n", figure.name.c_str(), figure.value < 1e4 ? 4 : 10, figure.value);
}

bool run_check(CheckOptions options) {
    if (options.quick)
        options.settings.depth = CheckSettings::Depth::quick;
    if (options.thorough)
        options.settings.depth = CheckSettings::Depth::thorough;
    return check(options.settings);
}

void run_model(const ModelOptions &options) {
    ModelSettings settings = options.settings;
    check_link(settings.link);
    const char *path = options.trace.c_str();
    const Descriptor file(
        options.trace.empty() ? -1 : checked(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666), path));
    settings.trace_fd = file.get();
    settings.trace_format = options.json ? Trace::Format::json : Trace::Format::text;
    print(model(settings));
}

int run_command(std::vector<std::string> arguments) {
    CommandLine line(program_name, "Checks, measures or models the CXL emulation.");
    CheckOptions checking;
    bool quick_bench = false;
    ModelOptions modelling;
    const CLI::App &check_command = describe_check(line, checking);
    const CLI::App &bench_command = describe_bench(line, quick_bench);
    const CLI::App &model_command = describe_model(line, modelling);

    if (const std::optional<std::string> answer = line.parse(std::move(arguments)))
        fmt::print("{}", *answer);
    else if (check_command.parsed())
        return run_check(checking) ? EXIT_SUCCESS : EXIT_FAILURE;
    else if (bench_command.parsed())
        print(measure(accel::accelerator_program(), quick_bench));
    else if (model_command.parsed())
        run_model(modelling);
    else
        throw UsageFailure("choose check, bench or model");
    return EXIT_SUCCESS;
}

} // namespace
} // namespace softhfi::cxl

int main(int argc, char **argv) {
    return softhfi::run_program(softhfi::cxl::program_name, EXIT_FAILURE,
                                [&] { return softhfi::cxl::run_command({argv + 1, argv + argc}); });
}
