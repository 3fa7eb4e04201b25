// softhfi, the operator's command: see softhfi(1).

#include "prov/base/error.hpp"
#include "util/common/installation.hpp"
#include "util/softhfi/info/info.hpp"
#include "util/softhfi/monitor/inspect.hpp"
#include "util/softhfi/monitor/top.hpp"
#include "util/softhfi/run/run.hpp"
#include "util/softhfi/subcommands.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

namespace softhfi::command {
namespace {

constexpr const char *version = "softhfi " PACKAGE_VERSION;
constexpr int usage_failure = 2;
constexpr int own_failure = 125; // as in env(1), apart from any status of the command that is run

void delegate_if_asked(Arguments arguments) {
    for (const Delegate &delegate : delegates) {
        if (arguments.empty() || arguments.front() != delegate.name)
            continue;
        if (!delegate.wants_name)
            arguments.erase(arguments.begin());
        arguments.insert(arguments.begin(), Installation().program(delegate.program));
        become(arguments);
    }
}

std::string wire_complaint(const std::string &wire) {
    try {
        check_wire(wire);
        return {};
    } catch (const Error &error) {
        return error.what();
    }
}

CLI::App *describe_run(CLI::App &app, RunOptions &options) {
    CLI::App *run =
        app.add_subcommand("run", "Run a command so that its MPI uses SoftHFI or fails");
    run->footer("The command follows --, as in: softhfi run -- mpirun -n 4 ./app");
    run->add_option("--wire", options.wire, "What carries the packets, as FI_SOFTHFI_WIRE")
        ->type_name("WIRE")
        ->check(wire_complaint);
    CLI::Option *fabric =
        run->add_option("--fabric", options.fabric, "The fabric to model for --wire fabric")
            ->type_name("FILE");
    CLI::Option *stats =
        run->add_option("--stats", options.stats,
                        "Write the job's counters as JSON, and fail if no rank used SoftHFI")
            ->type_name("FILE");
    run->add_flag("--print-env", options.print_env,
                  "Run nothing, and print the environment as shell commands")
        ->excludes(stats)
        ->excludes(fabric);
    return run;
}

struct InfoOptions {
    std::optional<pid_t> pid;
    bool json = false;
};

void describe_info(CLI::App &app, InfoOptions &options) {
    CLI::App *info = app.add_subcommand("info", "Diagnose this host, or a process that is stuck");
    info->add_option("--pid", options.pid, "List what this process is waiting for")
        ->type_name("PID")
        ->check(CLI::Range(1, INT_MAX).description(""));
    info->add_flag("--json", options.json, "Print JSON");
}

std::string interval_complaint(const std::string &text) {
    const double seconds = std::strtod(text.c_str(), nullptr);
    return seconds >= 0.01 && seconds <= 86400 ? "" : "expected seconds, from 0.01 to 86400";
}

CLI::App *describe_top(CLI::App &app, TopOptions &options) {
    CLI::App *top = app.add_subcommand("top", "Show the traffic of your live endpoints");
    top->add_option("--interval", options.interval, "The time that each sample covers (default: 1)")
        ->type_name("SECONDS")
        ->check(interval_complaint);
    top->add_option("--count", options.count,
                    "Stop after this many samples (default: 1, or never on a terminal)")
        ->type_name("N")
        ->check(CLI::Range(1, INT_MAX).description(""));
    top->add_flag("--json", options.json, "Print each sample as a line of JSON");
    return top;
}

int dispatch(Arguments arguments) {
    const auto dashes = std::ranges::find(arguments, "--");
    if (std::find(arguments.begin(), dashes, "--version") != dashes) { // for every subcommand
        std::puts(version);
        return EXIT_SUCCESS;
    }
    delegate_if_asked(arguments);

    // The parser never sees the command, whose words must arrive as they are.
    RunOptions options;
    if (dashes != arguments.end()) {
        options.command.assign(dashes + 1, arguments.end());
        arguments.erase(dashes, arguments.end());
    }

    CLI::App app("SoftHFI, an Omni-Path host adapter in software", "softhfi");
    app.set_version_flag("--version", version);
    app.require_subcommand(0, 1);
    const CLI::App *run_command = describe_run(app, options);
    InfoOptions asked;
    describe_info(app, asked);
    TopOptions watching;
    const CLI::App *top_command = describe_top(app, watching);
    for (const Delegate &delegate : delegates)
        app.add_subcommand(delegate.name, delegate.summary);

    try {
        std::ranges::reverse(arguments);
        app.parse(arguments);
        if (app.get_subcommands().empty())
            throw CLI::RequiredError::Subcommand(1);
        const bool wants_command = run_command->parsed() && !options.print_env;
        if (wants_command == options.command.empty())
            throw CLI::ValidationError(wants_command ? "expected -- and then a command"
                                                     : "no command is expected after --");
    } catch (const CLI::ParseError &error) {
        if (error.get_exit_code() == 0)
            return app.exit(error);
        const bool in_run = run_command->parsed();
        std::fprintf(stderr, "softhfi: %s\nusage: softhfi %s\n", error.what(),
                     in_run ? "run [OPTION...] -- COMMAND..." : "SUBCOMMAND...  (see --help)");
        return usage_failure;
    }

    if (run_command->parsed())
        run(options);
    else if (top_command->parsed())
        top(watching);
    else if (!(asked.pid ? inspect(*asked.pid, asked.json) : info(asked.json)))
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

} // namespace
} // namespace softhfi::command

int main(int argc, char **argv) {
    try {
        const int status = softhfi::command::dispatch({argv + 1, argv + argc});
        softhfi::checked(std::fflush(stdout), "standard output");
        return status;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "softhfi: %s\n", error.what());
        return softhfi::command::own_failure;
    }
}
