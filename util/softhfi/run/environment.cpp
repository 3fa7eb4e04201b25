#include "util/softhfi/run/environment.hpp"

#include "prov/base/error.hpp"
#include "prov/base/parameters.hpp"
#include "util/common/process.hpp"
#include "util/softhfi/run/job_key.hpp"

#include <cstdlib>
#include <set>
#include <strings.h>
#include <unistd.h>
#include <vector>

namespace softhfi::command {
namespace {

// Puts `first` at the head of the list in a variable, unless it is there already.
std::string prepended(const std::string &first, const char *name, char separator) {
    std::string list = variable(name);
    if ((list + separator).starts_with(first + separator))
        return list;
    return list.empty() ? first : first + separator + list;
}

// With only one component allowed for each purpose, MPI_Init fails where it would otherwise fall
// back.
Environment open_mpi_selection() {
    return {
        // To Open MPI this is plain "cm". The interposer knows by it that the choice is ours and
        // not the user's, and selects our own PML instead where that fits.
        {"OMPI_MCA_pml", "cm,cm"},
        {"OMPI_MCA_mtl", "ofi"},
        {"OMPI_MCA_mtl_ofi_provider_include", "softhfi"},
        {"OMPI_MCA_btl", "self,ofi"},
        // In its default mode that btl cannot send, and a job that chooses ob1 would crash.
        {"OMPI_MCA_btl_ofi_mode", "2"},
        {"OMPI_MCA_osc", "sm,rdma"},
        // Version 4's rdma component crashes in MPI_Compare_and_swap on a window that it has
        // allocated within one host. This gives those to sm, whose priority is 100.
        {"OMPI_MCA_osc_rdma_priority", "90"},
        // It would also ask the btl for atomics other than sums and swaps, at which that aborts.
        {"OMPI_MCA_osc_rdma_acc_use_amo", "0"},
    };
}

// MPICH's first choice may be UCX, and within a host it has shared memory of its own.
Environment mpich_selection() {
    return {{"MPIR_CVAR_CH4_NETMOD", "ofi"}, {"MPIR_CVAR_NOLOCAL", "1"}};
}

// Intel MPI has shared memory of its own too. It also gives a whole accumulate to one atomic
// operation, whatever limit fi_query_atomic states. MPICH has no such fault but obeys the same
// variable, so that is set only in Intel MPI's environment.
Environment intel_mpi_selection() {
    Environment result{{"I_MPI_FABRICS", "ofi"}, {"I_MPI_OFI_PROVIDER", "softhfi"}};
    if (!variable("I_MPI_ROOT").empty())
        result["MPIR_CVAR_CH4_OFI_ENABLE_ATOMICS"] = "0";
    return result;
}

// Loads the library that mends faults of the MPIs, and before it on a fabric, the one that gives
// virtual time. They come after the user's own preloads, so that a profiler still sees every call.
Environment interposer_environment(const Installation &installation, bool on_fabric) {
    const std::string directory = installation.provider_directory() + '/';
    // A program built with AddressSanitizer would otherwise refuse to start after any preload.
    Environment result{
        {"ASAN_OPTIONS", prepended("verify_asan_link_order=0", "ASAN_OPTIONS", ':')}};
    const bool by_name =
        directory.find(' ') != std::string::npos; // LD_PRELOAD cannot quote a blank
    if (by_name)
        result["LD_LIBRARY_PATH"] =
            prepended(installation.provider_directory(), "LD_LIBRARY_PATH", ':');
    std::string &list = result["LD_PRELOAD"] = variable("LD_PRELOAD");
    const auto entry = [&](const std::string &name) { return by_name ? name : directory + name; };
    const std::string clock = "libsofthfi-clock.so";
    const std::string mends = "libsofthfi-mpi.so";
    for (const std::string &name : {mends, clock}) // an outer softhfi run may have added them
        if (list.ends_with(entry(name)))
            list.resize(list.size() - std::min(list.size(), entry(name).size() + 1));
    for (const std::string &name : on_fabric ? std::vector{clock, mends} : std::vector{mends}) {
        const std::string path = directory + name;
        checked(access(path.c_str(), R_OK), ("cannot read " + path).c_str());
        list += (list.empty() ? "" : ":") + entry(name);
    }
    return result;
}

// The variables that we set, and the provider's parameters that the user has set.
std::set<std::string> names_to_forward(const Environment &ours) {
    std::set<std::string> names;
    for (const auto &[name, value] : ours)
        names.insert(name);
    for (const Parameters::Definition &parameter : Parameters::definitions())
        if (!variable(parameter.variable().c_str()).empty())
            names.insert(parameter.variable());
    return names;
}

// MPICH gives remote ranks the whole environment, and Open MPI only what it is told to.
// It is told names, never values, because it repeats its own settings on ssh's command line. The
// documented mca_base_env_list would make Open MPI 4 refuse the user's own -x.
Environment open_mpi_forwarding(const Environment &ours) {
    std::string list;
    for (const std::string &name : names_to_forward(ours))
        list += (list.empty() ? "" : ";") + name;

    const char *const version_5 = "PMIX_MCA_pmdl_ompi_include_envars";
    std::string patterns = "OMPI_*,OPAL_*,FI_PROVIDER*,FI_SOFTHFI_*";
    for (const auto &[name, value] : ours)
        if (!name.starts_with("FI_"))
            patterns += "," + name;
    return {
        {"OMPI_MCA_mca_base_env_list_internal", list},
        {version_5, prepended(patterns, version_5, ',')},
    };
}

// srun passes on the whole environment, unless one of these variables limits it to a list or to
// nothing, as `sbatch --export=NONE` does. Our names are then added to the list.
Environment slurm_forwarding(const Environment &ours) {
    std::string names = "FI_SOFTHFI_FABRIC"; // it may be set later, when the model has started
    for (const std::string &name : names_to_forward(ours))
        names += "," + name;
    Environment result;
    for (const char *limit : {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"}) {
        const std::string list = variable(limit);
        const std::string first = list.substr(0, list.find(','));
        const auto is = [&](const char *word) { return strcasecmp(first.c_str(), word) == 0; };
        if (is("NONE") || is("NIL"))
            result[limit] = names;
        else if (!list.empty() && !is("ALL"))
            result[limit] = prepended(names, limit, ',');
    }
    return result;
}

} // namespace

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value == nullptr ? "" : value;
}

Environment provider_environment(const Installation &installation) {
    const std::string directory = installation.provider_directory();
    if (directory.find(':') != std::string::npos)
        throw Error(EINVAL, "libfabric cannot search " + directory + ", whose name has a colon");
    return {{"FI_PROVIDER", "softhfi"},
            {"FI_PROVIDER_PATH", prepended(directory, "FI_PROVIDER_PATH", ':')}};
}

Environment job_environment(const Installation &installation, Environment choices) {
    Environment result = std::move(choices);
    result.merge(provider_environment(installation));
    const auto wire = result.find("FI_SOFTHFI_WIRE");
    result.merge(interposer_environment(
        installation,
        (wire != result.end() ? wire->second : variable("FI_SOFTHFI_WIRE")) == "fabric"));
    const char *const key = "FI_SOFTHFI_JOB_KEY";
    result[key] = variable(key).empty() ? make_job_key() : variable(key);
    result.merge(open_mpi_forwarding(result));
    result.merge(open_mpi_selection());
    result.merge(mpich_selection());
    result.merge(intel_mpi_selection());
    result.merge(slurm_forwarding(result));
    return result;
}

void apply(const Environment &environment) {
    for (const auto &[name, value] : environment)
        checked(setenv(name.c_str(), value.c_str(), 1), "setenv");
}

std::string shell_commands(const Environment &environment) {
    std::string commands;
    for (const auto &[name, value] : environment)
        commands += "export " + name + '=' + shell_word(value) + '\n';
    return commands;
}

} // namespace softhfi::command
