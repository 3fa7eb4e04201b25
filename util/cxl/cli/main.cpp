// softhfi cxl: see softhfi-cxl(1).

#include "prov/accel/process.hpp"
#include "prov/base/error.hpp"
#include "util/common/command_line.hpp"
#include "util/common/files.hpp"
#include "util/cxl/cli/bench.hpp"
#include "util/cxl/cli/study.hpp"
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

struct BenchOptions {
    LinkSettings link;
    bool quick = false;
    bool untimed = false;
};

struct StudyOptions {
    LinkSettings link;
    std::string plot;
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

const CLI::App &describe_bench(CommandLine &line, BenchOptions &options) {
    CLI::App &command = line.subcommand("bench", "Measure the emulation on this machine");
    OptionGroup add(command);
    add.flag("--quick", "Run each benchmark once, and briefly", options.quick);
    add.flag("--untimed", "Keep no modelled time, to show what keeping it costs", options.untimed);
    describe_link(add, options.link);
    return command;
}

const CLI::App &describe_study(CommandLine &line, StudyOptions &options) {
    CLI::App &command =
        line.subcommand("study", "Compare coherence with DMA on real kernels, in modelled time");
    Latencies &latencies = options.link.latencies;
    OptionGroup add(command);
    describe_link(add, options.link);
    add.number("--dma-ns", "T", "To start a chain of descriptors and report its end (default 360)",
               0, Latencies::max_dma_ns, latencies.dma_ns);
    add.number("--descriptor-ns", "T", "From one descriptor to the next (default 16.5)", 0,
               Latencies::max_dma_ns, latencies.descriptor_ns);
    add.word("--plot", "FILE", "Draw the results here, as SVG", options.plot);
    return command;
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

void run_bench(BenchOptions options) {
    check_link(options.link);
    options.link.timed = options.untimed ? 0 : 1;
    print(measure(accel::accelerator_program(), options.link, options.quick));
}

void run_study(const StudyOptions &options) {
    check_link(options.link);
    if (!options.plot.empty())
        check_writable(options.plot);
    const std::vector<StudyCase> cases = study(options.link);
    if (options.plot != "-")
        write_file("-", study_table(cases));
    if (!options.plot.empty())
        write_file(options.plot, study_plot(cases, options.link));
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
    BenchOptions benchmarking;
    StudyOptions studying;
    ModelOptions modelling;
    const CLI::App &check_command = describe_check(line, checking);
    const CLI::App &bench_command = describe_bench(line, benchmarking);
    const CLI::App &model_command = describe_model(line, modelling);
    const CLI::App &study_command = describe_study(line, studying);

    if (const std::optional<std::string> answer = line.parse(std::move(arguments)))
        fmt::print("{}", *answer);
    else if (check_command.parsed())
        return run_check(checking) ? EXIT_SUCCESS : EXIT_FAILURE;
    else if (bench_command.parsed())
        run_bench(benchmarking);
    else if (model_command.parsed())
        run_model(modelling);
    else if (study_command.parsed())
        run_study(studying);
    else
        throw UsageFailure("choose check, bench, model or study");
    return EXIT_SUCCESS;
}

} // namespace
} // namespace softhfi::cxl

int main(int argc, char **argv) {
    return softhfi::run_program(softhfi::cxl::program_name, EXIT_FAILURE,
                                [&] { return softhfi::cxl::run_command({argv + 1, argv + argc}); });
}
