#include "util/softhfi/run/run.hpp"

#include "prov/base/error.hpp"
#include "prov/base/parameters.hpp"
#include "util/softhfi/run/environment.hpp"
#include "util/softhfi/run/job_key.hpp"
#include "util/softhfi/run/job_statistics.hpp"

#include <algorithm>
#include <cstdio>
#include <sys/resource.h>
#include <unistd.h>

namespace softhfi::command {
namespace {

// A command that failed keeps its own status, whatever became of the counters.
[[noreturn]] void run_counted(const Arguments &command, const JobStatistics &statistics) {
    const int status = supervise(command);
    try {
        const JobSummary summary = statistics.gather();
        if (summary.endpoints == 0)
            throw Error(ENODATA, "no rank used SoftHFI");
        if (!summary.carried_traffic && status == 0) // a killed rank's counters may be a second old
            throw Error(
                ENODATA,
                "SoftHFI carried nothing: the job sent no message, or its MPI took another path");
    } catch (const Error &error) {
        if (status == 0)
            throw;
        std::fprintf(stderr, "softhfi: %s\n", error.what());
    }
    end_as(status);
}

// A job on the fabric wire gets a model of its own, unless it names one that is being served.
Arguments with_model(const Installation &installation, const RunOptions &options) {
    if (variable("FI_SOFTHFI_WIRE") != "fabric" ||
        (!options.fabric && !variable("FI_SOFTHFI_FABRIC").empty()))
        return options.command;
    if (started_per_rank())
        throw Error(EINVAL, "all ranks must share one model: put softhfi run before the launcher, "
                            "or serve one with softhfi fabric and name it in FI_SOFTHFI_FABRIC");
    Arguments command{installation.program(fabric_program), "run", "--fabric",
                      options.fabric.value_or(""), "--"};
    command.insert(command.end(), options.command.begin(), options.command.end());
    return command;
}

// An endpoint takes two descriptors for each peer on its host, so the usual limit of 1024 is too
// low for a large host. The hard limit may be so high that a program would take minutes to close
// every descriptor up to it, as launchers do.
void raise_descriptor_limit() {
    constexpr rlim_t enough = 32768;
    rlimit limit{};
    checked(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
    limit.rlim_cur = std::max(limit.rlim_cur, std::min(enough, limit.rlim_max));
    checked(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

} // namespace

void check_wire(const std::string &wire) {
    for (const Parameters::Definition &parameter : Parameters::definitions()) {
        Parameters unused;
        if (std::string_view(parameter.name) == "wire")
            parameter.parse(unused, wire);
    }
}

void prepare_for_fabric(bool verbs) {
    if (started_per_rank())
        throw Error(EINVAL, "all ranks must share one model: put softhfi before the launcher");
    apply(job_environment(Installation(), {{"FI_SOFTHFI_WIRE", "fabric"}}, verbs));
    raise_descriptor_limit();
}

void run(const RunOptions &options) {
    const Installation installation;
    const std::string provider = installation.provider();
    checked(access(provider.c_str(), R_OK), ("cannot read the provider " + provider).c_str());

    Environment choices;
    if (options.wire || options.fabric)
        choices["FI_SOFTHFI_WIRE"] = options.wire.value_or("fabric");
    if (options.fabric && choices["FI_SOFTHFI_WIRE"] != "fabric")
        throw Error(EINVAL, "--fabric is for --wire fabric");
    std::optional<JobStatistics> statistics;
    if (options.stats) {
        if (started_per_rank())
            throw Error(EINVAL, "--stats needs the whole job: put softhfi run before the launcher, "
                                "or have each rank append to a file with FI_SOFTHFI_STATS");
        choices["FI_SOFTHFI_STATS"] = statistics.emplace(*options.stats).absolute_path();
    }

    const Environment environment =
        job_environment(installation, std::move(choices), options.verbs);
    if (options.print_env) {
        std::fputs(shell_commands(environment).c_str(), stdout);
        return;
    }
    apply(environment);
    raise_descriptor_limit();
    const Arguments command = with_model(installation, options);
    if (statistics)
        run_counted(command, *statistics);
    become(command);
}

} // namespace softhfi::command
