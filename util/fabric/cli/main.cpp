// softhfi fabric, report and sim, and the model that softhfi run starts: see softhfi_fabric(7).

#include "prov/base/log.hpp"
#include "util/fabric/cli/commands.hpp"
#include "util/fabric/cli/output.hpp"

#include <fmt/core.h>

namespace softhfi::fabric {
namespace {

struct Subcommand {
    std::string_view name;
    std::string_view letters; // of the options that it takes
    void (*run)(const Options &);
    const char *usage;
};

constexpr std::array subcommands{
    Subcommand{"fabric", "fnv", fabric_command,
               "fabric [--name NAME] [--fabric FILE [--variant NAME]]\n"
               "       softhfi fabric [--name NAME] COMMAND\n"
               "The first serves a modelled fabric. The commands to it are:\n"
               "  fail|restore lane LINK    fail|restore link LINK    fail|restore switch NAME\n"
               "  ber RATE [LINK]    buffers VFABRIC DEDICATED SHARED    clear    stop\n"
               "A LINK is HOST, SWITCH:PORT or NODE NODE."},
    Subcommand{"report", "fnvoabgj", report_command,
               "report [--name NAME | --fabric FILE [--variant NAME]] [-o SECTION,...]\n"
               "                      [--from HOST --to HOST] [--json] [--svg FILE]\n"
               "The sections are summary, nodes, links, routes, errors, busiest, ports, vls and "
               "vfabrics."},
    Subcommand{"sim", "vsoabgj", sim_command,
               "sim [SCENARIO [--variant NAME] [--seed N] [-o SECTION,...]\n"
               "                   [--from HOST --to HOST] [--json] [--svg FILE]]\n"
               "With no scenario, it lists those that are shipped."},
    Subcommand{"run", "f", run_command, "run --wire fabric [--fabric FILE] -- COMMAND..."},
};

int dispatch(int argc, char **argv) {
    constexpr int usage_failure = 2;
    constexpr int failure_before_command = 125; // as softhfi run has it
    const auto *subcommand =
        std::ranges::find(subcommands, argc > 1 ? argv[1] : "", &Subcommand::name);
    if (subcommand == subcommands.end()) {
        std::fputs("softhfi: this program is for softhfi fabric, report, sim and run\n", stderr);
        return usage_failure;
    }
    try {
        const Options options = read_options(subcommand->letters, argc - 1, argv + 1);
        if (options.help)
            print(fmt::format("usage: softhfi {}\nSee softhfi_fabric(7).\n", subcommand->usage));
        else
            subcommand->run(options);
        return EXIT_SUCCESS;
    } catch (const UsageFailure &error) {
        std::fprintf(stderr, "softhfi: %s\nusage: softhfi %s\n", error.what(), subcommand->usage);
        return usage_failure;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "softhfi: %s\n", error.what());
        return subcommand->run == run_command ? failure_before_command : EXIT_FAILURE;
    }
}

} // namespace
} // namespace softhfi::fabric

int main(int argc, char **argv) {
    softhfi::set_log_sink([](const char *line) { std::fprintf(stderr, "softhfi: %s\n", line); });
    return softhfi::fabric::dispatch(argc, argv);
}
