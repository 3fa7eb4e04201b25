#include "util/softhfi/run/job_key.hpp"

#include "prov/base/error.hpp"
#include "util/softhfi/run/environment.hpp"

#include <array>
#include <cstdlib>
#include <fstream>
#include <sodium.h>
#include <sys/random.h>
#include <sys/socket.h>

namespace softhfi::command {
namespace {

using KeyBytes = std::array<unsigned char, 16>;

long number_in(const char *name) {
    return std::strtol(variable(name).c_str(), nullptr, 10);
}

// MPICH's launcher names the job nowhere in a rank's environment. But the proxy at the other end
// of PMI_FD was told mpiexec's address, as was the proxy on every other host.
std::string hydra_address() {
    ucred proxy{};
    socklen_t size = sizeof proxy;
    if (variable("PMI_FD").empty() || getsockopt(static_cast<int>(number_in("PMI_FD")), SOL_SOCKET,
                                                 SO_PEERCRED, &proxy, &size) != 0)
        return {};
    std::ifstream arguments("/proc/" + std::to_string(proxy.pid) + "/cmdline");
    for (std::string argument; std::getline(arguments, argument, '\0');)
        if (argument == "--control-port" && std::getline(arguments, argument, '\0'))
            return argument;
    return {};
}

// The innermost launcher comes first, since mpirun's daemons may themselves be a Slurm step.
std::string launchers_job_name() {
    // The first of these is a random number, and so the only one that is also a secret.
    for (const char *name : {"OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE"})
        if (std::string value = variable(name); !value.empty())
            return value;
    if (std::string address = hydra_address(); !address.empty())
        return address;
    if (!variable("SLURM_STEP_ID").empty())
        return variable("SLURM_JOB_ID") + "." + variable("SLURM_STEP_ID");
    return {};
}

std::string hexadecimal(const KeyBytes &bytes) {
    std::array<char, 2 * sizeof bytes + 1> text{};
    return sodium_bin2hex(text.data(), text.size(), bytes.data(), bytes.size());
}

} // namespace

bool started_per_rank() {
    for (const char *size : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"})
        if (number_in(size) > 1)
            return true;
    // PMIx alone does not tell the job's size.
    return !variable("PMIX_RANK").empty() && variable("OMPI_COMM_WORLD_SIZE").empty() &&
           variable("SLURM_STEP_NUM_TASKS").empty();
}

std::string make_job_key() {
    KeyBytes key{};
    if (!started_per_rank()) {
        checked(getrandom(key.data(), key.size(), 0), "getrandom");
        return hexadecimal(key);
    }
    const std::string name = launchers_job_name();
    if (name.empty())
        return {};
    if (sodium_init() < 0)
        throw Error(EIO, "libsodium cannot start");
    crypto_generichash(key.data(), key.size(), reinterpret_cast<const unsigned char *>(name.data()),
                       name.size(), nullptr, 0);
    return hexadecimal(key);
}

} // namespace softhfi::command
