// softhfi fabric, report and sim, and the model that softhfi run starts: see softhfi_fabric(7).

#include "base/log.hpp"
#include "base/random.hpp"
#include "base/relocation.hpp"
#include "fabric/plan/text.hpp"
#include "fabric/refuse.hpp"
#include "softhfi/fabric/options.hpp"
#include "softhfi/fabric/psm_workload.hpp"
#include "softhfi/fabric/report.hpp"
#include "softhfi/fabric/server.hpp"
#include "softhfi/fabric/svg.hpp"
#include "softhfi/process.hpp"
#include "wire/fabric_socket.hpp"

#include <csignal>
#include <fcntl.h>
#include <glob.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::fabric {
namespace {

struct Subcommand {
    std::string_view name;
    std::string_view letters; // of the options that it takes
    void (*run)(const Options &);
    const char *usage;
};

void print(const std::string &text) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    checked(std::ferror(stdout) != 0 ? -1 : std::fflush(stdout), "standard output");
}

void write_file(const std::string &path, std::string_view text) {
    const Descriptor file(
        checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), path.c_str()));
    while (!text.empty())
        text.remove_prefix(checked(write(file.get(), text.data(), text.size()), path.c_str()));
}

std::string scenario_directory() {
    const std::filesystem::path here = program_directory();
    const std::filesystem::path in_build_tree = here / "scenarios";
    return (exists(in_build_tree) ? canonical(in_build_tree)
                                  : relocated(SOFTHFI_SCENARIODIR, SOFTHFI_PKGLIBEXECDIR, here)) /
           "";
}

FabricFile open_source(const std::string &source) {
    const std::string shipped = scenario_directory() + source + ".toml";
    const bool is_shipped = access(source.c_str(), F_OK) != 0 && access(shipped.c_str(), F_OK) == 0;
    return FabricFile(is_shipped ? shipped : source);
}

Plan plan_of(const Options &options) {
    return open_source(options.fabric.value_or("")).plan(options.variant);
}

void warn_of_credit_loop(const Fabric &fabric) {
    if (!fabric.manager().routes().credit_loop.empty())
        std::fputs("softhfi: warning: the routes have a credit loop, which softhfi report shows\n",
                   stderr);
}

void serve(Fabric &fabric, Descriptor listener, const Descriptor &until) {
    prctl(PR_SET_TIMERSLACK, 1000); // ns: each hop is a short sleep
    command::allow_all_descriptors();
    Server(fabric, std::move(listener)).run(until);
}

void fabric_command(const Options &options) {
    if (!options.words.empty()) {
        if (options.fabric || !options.variant.empty())
            throw UsageError("either serve a fabric, or give one a command");
        print(ask_fabric(options.name, options.words));
        return;
    }
    Fabric fabric(plan_of(options));
    warn_of_credit_loop(fabric);
    Descriptor listener = wire::listen_as_fabric(options.name);
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, nullptr);
    const Descriptor ended(checked(signalfd(-1, &endings, SFD_CLOEXEC), "signalfd"));
    const size_t hfis = fabric.topology().hfis().size();
    print(
        fmt::format("Serving the fabric \"{}\": {} HFIs, {} switches, {} times slower than life.\n",
                    options.name, hfis, fabric.topology().size() - hfis, fabric.plan().slowdown));
    serve(fabric, std::move(listener), ended);
}

// Leaves the model as an orphan in a session of its own, which ends when this process does.
void serve_in_background(Fabric &fabric, const std::string &name) {
    // A child of fork() keeps no Descriptor, so these two go as plain numbers.
    const int listener =
        checked(fcntl(wire::listen_as_fabric(name).get(), F_DUPFD_CLOEXEC, 3), "dup");
    const auto ended =
        static_cast<int>(checked(syscall(SYS_pidfd_open, getpid(), 0), "pidfd_open"));
    if (const pid_t child = checked(fork(), "fork")) {
        waitpid(child, nullptr, 0);
        return;
    }
    try {
        setsid();
        if (checked(fork(), "fork") == 0)
            serve(fabric, Descriptor(listener), Descriptor(ended));
    } catch (const std::exception &error) {
        std::fprintf(stderr, "softhfi: %s\n", error.what());
    }
    _exit(0);
}

// This process becomes the job, which so gets its signals and gives its status as it would alone.
void run_command(const Options &options) {
    if (options.words.empty())
        throw UsageError("expected -- and then a command");
    Fabric fabric(plan_of(options));
    warn_of_credit_loop(fabric);
    const std::string name = fmt::format("run-{:016x}", random_token());
    serve_in_background(fabric, name);
    setenv(name_variable, name.c_str(), 1);
    command::become(options.words);
}

void protect_input(const std::string &input, const std::string &svg) {
    struct stat read{};
    struct stat written{};
    if (stat(input.c_str(), &read) == 0 && stat(svg.c_str(), &written) == 0 &&
        read.st_dev == written.st_dev && read.st_ino == written.st_ino)
        throw UsageError(fmt::format("--svg would overwrite {}", input));
}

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

// Each scenario's first line says what it shows.
void list_scenarios() {
    const std::string directory = scenario_directory();
    glob_t found{};
    glob((directory + "*.toml").c_str(), 0, nullptr, &found);
    const Words paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    print(fmt::format("The scenarios in {}:\n", directory));
    for (const std::string &path : paths) {
        const std::string text = read_text(path);
        print(fmt::format("  {:19}{}\n",
                          path.substr(directory.size(), path.rfind('.') - directory.size()),
                          text.substr(1, text.find('\n') - 1)));
    }
}

std::unique_ptr<Workload> any_workload(Fabric &fabric, const Flow &flow) {
    return flow.psm ? psm_workload(fabric, flow) : packet_workload(fabric, flow);
}

void sim_command(const Options &options) {
    if (options.words.empty()) {
        list_scenarios();
        return;
    }
    if (options.words.size() > 1)
        throw UsageError("expected one scenario");
    protect_input(options.words.front(), options.svg);
    const FabricFile file = open_source(options.words.front());
    Words variants = options.variant.empty() ? file.variants() : Words{options.variant};
    variants.resize(std::max<size_t>(variants.size(), 1));
    const Query &query = options.query;
    if (variants.size() > 1 &&
        !(query.sections.empty() && query.from.empty() && options.svg.empty()))
        throw UsageError(
            fmt::format("to look at a fabric, choose its --variant, such as {}", variants.front()));

    SimulationReport report;
    std::vector<Table> sections;
    std::string drawing;
    for (const std::string &variant : variants) {
        Plan plan = file.plan(variant);
        plan.seed = options.seed.value_or(plan.seed);
        if (plan.flows.empty())
            plan.flows.push_back({.name = "uniform",
                                  .from = plan.topology.hfis(),
                                  .to = plan.topology.hfis(),
                                  .uniform = true,
                                  .size = std::min(Flow{}.size, plan.policy.mtu),
                                  .load = 0.5});
        Fabric fabric(std::move(plan));
        sections = query.tables(fabric); // so that a mistake does not wait for the run
        report.add(fabric, simulate(fabric, any_workload));
        sections = query.tables(fabric);
        if (!options.svg.empty())
            drawing = draw_svg(fabric);
    }
    std::vector<Table> tables = report.tables();
    tables.insert(tables.end(), sections.begin(), sections.end());
    print(query.print(tables));
    if (!options.svg.empty()) // last, so that a bad path loses no results
        write_file(options.svg, drawing);
}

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
    } catch (const UsageError &error) {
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
