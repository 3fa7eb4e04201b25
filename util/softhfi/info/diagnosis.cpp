#include "util/softhfi/info/diagnosis.hpp"

#include "prov/base/error.hpp"
#include "prov/base/parameters.hpp"
#include "prov/wire/cross_memory.hpp"
#include "util/softhfi/run/environment.hpp"

#include <csignal>
#include <dlfcn.h>
#include <fstream>
#include <rdma/fabric.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::command {
namespace {

// Linking libfabric would add its load time, about 0.2 s on Debian, to every subcommand.
void *load(const std::string &library) {
    void *handle = dlopen(library.c_str(), RTLD_NOW);
    if (handle == nullptr)
        throw Error(ENOENT, dlerror());
    return handle;
}

template <class Function> Function *symbol(void *library, const char *name) {
    void *address = dlsym(library, name);
    if (address == nullptr)
        throw Error(ENOENT, dlerror());
    return reinterpret_cast<Function *>(address);
}

template <class Function> Function *from_libfabric(const char *name) {
    return symbol<Function>(load("libfabric.so.1"), name);
}

// A child stands in for a peer: like a sibling rank, it is no ancestor of what it reads.
int copy_from_child() {
    int word = 0;
    const iovec span{&word, sizeof word};
    const pid_t parent = getpid();
    wire::allow_copies_by_peers();
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = checked(fork(), "fork");
    if (child == 0) {
        const bool allowed = process_vm_readv(parent, &span, 1, &span, 1, 0) > 0 &&
                             process_vm_writev(parent, &span, 1, &span, 1, 0) > 0;
        _exit(allowed ? 0 : errno);
    }
    int status = 0;
    checked(waitpid(child, &status, 0), "waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

} // namespace

Finding diagnose_libfabric() {
    try {
        auto *version = from_libfabric<decltype(fi_version)>("fi_version");
        Dl_info library{};
        dladdr(reinterpret_cast<void *>(version), &library);
        return {true, std::to_string(FI_MAJOR(version())) + "." +
                          std::to_string(FI_MINOR(version())) + ", " + library.dli_fname};
    } catch (const Error &error) {
        return {false, std::string("not found: ") + error.what()};
    }
}

Finding diagnose_provider(const Installation &installation) {
    try {
        // libfabric 1.17 is silent about a provider that does not load, so go step by step.
        symbol<void()>(load(installation.provider()), "fi_prov_ini");
        Parameters::from_environment();
        apply(provider_environment(installation));
        fi_info *offers = nullptr;
        const int result = from_libfabric<decltype(fi_getinfo)>("fi_getinfo")(
            FI_VERSION(1, 17), nullptr, nullptr, 0, nullptr, &offers);
        if (result != 0)
            throw Error(-result, "it loads, but fi_getinfo says: " + describe_errno(-result) +
                                     " (FI_LOG_LEVEL=info tells more)");
        from_libfabric<decltype(fi_freeinfo)>("fi_freeinfo")(offers);
        return {true, "found, " + installation.provider()};
    } catch (const Error &error) {
        return {false, std::string("not found: ") + error.what()};
    }
}

Finding diagnose_cross_memory_copy() {
    const int refusal = copy_from_child();
    if (refusal == 0)
        return {true, "allowed"};
    int scope = 0;
    std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
    const std::string cause = scope > 1 && refusal == EPERM
                                  ? "kernel.yama.ptrace_scope is " + std::to_string(scope)
                                  : describe_errno(refusal);
    return {false, "refused (" + cause + "), so large messages go through shared buffers"};
}

} // namespace softhfi::command
