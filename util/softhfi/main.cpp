// softhfi, the operator's command: see softhfi(1).

#include "prov/base/error.hpp"
#include "util/common/command_line.hpp"
#include "util/common/installation.hpp"
#include "util/softhfi/info/info.hpp"
#include "util/softhfi/monitor/inspect.hpp"
#include "util/softhfi/monitor/top.hpp"
#include "util/softhfi/run/run.hpp"
#include "util/softhfi/subcommands.hpp"

#include <algorithm>
#include <climits>
#include <cstdio>

namespace softhfi::command {
namespace {

constexpr int own_failure = 125; // as in env(1), apart from any status of the command that is run

void delegate_if_asked(Arguments arguments) {
    for (const Delegate &delegate : delegates) {
        if (arguments.empty() || arguments.front() != delegate.name)
            continue;
        const auto dashes = std::ranges::find(arguments, "--");
        if (delegate.runs_job && dashes != arguments.end())
            prepare_for_fabric(std::find(arguments.begin(), dashes, "--verbs") != dashes);
        if (!delegate.wants_name)
            arguments.erase(arguments.begin());
        arguments.insert(arguments.begin(), Installation().program(delegate.program));
        become(arguments);
    }
}

const CLI::App &describe_run(CommandLine &line, RunOptions &options) {
    CLI::App &run = line.subcommand("run", "Run a command so that its MPI uses SoftHFI or fails");
    run.footer("The command follows --, as in: softhfi run -- mpirun -n 4 ./app");
    OptionGroup add(run);
    add.text("--wire", "WIRE", "What carries the packets, as FI_SOFTHFI_WIRE",
             [&](const std::string &wire) {
                 try {
                     check_wire(wire);
                 } catch (const Error &error) {
                     fail<UsageFailure>("--wire: {}", error.what());
                 }
                 options.wire = wire;
             });
    CLI::Option *fabric = add.text("--fabric", "FILE", "The fabric to model for --wire fabric",
                                   [&](const std::string &path) { options.fabric = path; });
    CLI::Option *stats = add.text(
        "--stats", "FILE", "Write the job's counters as JSON, and fail if no rank used SoftHFI",
        [&](const std::string &path) { options.stats = path; });
    add.flag("--verbs", "Give programs that use libibverbs the device softhfi0", options.verbs);
    add.flag("--print-env", "Run nothing, and print the environment as shell commands",
             options.print_env)
        ->excludes(stats)
        ->excludes(fabric);
    return run;
}

struct InfoOptions {
    std::optional<pid_t> pid;
    bool json = false;
};

const CLI::App &describe_info(CommandLine &line, InfoOptions &options) {
    CLI::App &info = line.subcommand("info", "Diagnose this host, or a process that is stuck");
    OptionGroup add(info);
    add.whole("--pid", "List what this process, or a launcher's job, waits for", 1, INT_MAX,
              options.pid)
        ->type_name("PID");
    add.flag("--json", "Print JSON", options.json);
    return info;
}

const CLI::App &describe_top(CommandLine &line, TopOptions &options) {
    CLI::App &top = line.subcommand("top", "Show the traffic of your live endpoints");
    OptionGroup add(top);
    add.number("--interval", "SECONDS", "The time that each sample covers (default: 1)", 0.01,
               86400, options.interval);
    add.whole("--count", "Stop after this many samples (default: 1, or never on a terminal)", 1,
              INT_MAX, options.count);
    add.flag("--json", "Print each sample as a line of JSON", options.json);
    return top;
}

int dispatch(Arguments arguments) {
    const auto dashes = std::ranges::find(arguments, "--");
    if (std::find(arguments.begin(), dashes, "--version") == dashes) // It is the same for them all.
        delegate_if_asked(arguments);

    // The parser never sees the command, whose words must arrive as they are.
    RunOptions options;
    if (dashes != arguments.end()) {
        options.command.assign(dashes + 1, arguments.end());
        arguments.erase(dashes, arguments.end());
    }

    CommandLine line("softhfi", "SoftHFI, an Omni-Path host adapter in software");
    InfoOptions asked;
    TopOptions watching;
    const CLI::App &run_command = describe_run(line, options);
    const CLI::App &info_command = describe_info(line, asked);
    const CLI::App &top_command = describe_top(line, watching);
    for (const Delegate &delegate : delegates)
        line.subcommand(delegate.name, delegate.summary);

    if (const std::optional<std::string> answer = line.parse(std::move(arguments))) {
        fmt::print("{}", *answer);
        return EXIT_SUCCESS;
    }
    const bool wants_command = run_command.parsed() && !options.print_env;
    if (wants_command == options.command.empty())
        throw UsageFailure(wants_command ? "expected -- and then a command"
                                         : "no command is expected after --");

    if (run_command.parsed())
        run(options);
    else if (top_command.parsed())
        top(watching);
    else if (!info_command.parsed())
        throw UsageFailure("a subcommand is required");
    else if (!(asked.pid ? inspect(*asked.pid, asked.json) : info(asked.json)))
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

} // namespace
} // namespace softhfi::command

int main(int argc, char **argv) {
    return softhfi::run_program("softhfi", softhfi::command::own_failure, [&] {
        return softhfi::command::dispatch({argv + 1, argv + argc});
    });
}
