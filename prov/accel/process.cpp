#include "prov/accel/process.hpp"

#include "prov/base/error.hpp"
#include "prov/base/relocation.hpp"
#include "prov/cxl/link/connection.hpp"

#include <csignal>
#include <dlfcn.h>
#include <fcntl.h>
#include <filesystem>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::accel {
namespace {

// Where the file that holds this code is, without its last slash.
std::string own_directory() {
    Dl_info found{};
    if (dladdr(reinterpret_cast<void *>(&own_directory), &found) == 0 || found.dli_fname == nullptr)
        return ".";
    const std::unique_ptr<char, decltype(&std::free)> path(realpath(found.dli_fname, nullptr),
                                                           &std::free);
    const std::string file = path ? path.get() : "./";
    return file.substr(0, file.rfind('/'));
}

std::vector<char *> c_strings(const std::vector<std::string> &strings) {
    std::vector<char *> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string &text : strings)
        pointers.push_back(const_cast<char *>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> device_environment() {
    const std::string ours = std::string(cxl::device_fd_variable) + "=";
    std::vector<std::string> variables{ours + std::to_string(cxl::inherited_device_fd)};
    for (char **variable = environ; *variable != nullptr; ++variable)
        if (!std::string_view(*variable).starts_with(ours))
            variables.emplace_back(*variable);
    return variables;
}

// Has the child close its descriptors from `first` up.
void close_in_child(posix_spawn_file_actions_t &actions, int first) {
#if __GLIBC_PREREQ(2, 34)
    posix_spawn_file_actions_addclosefrom_np(&actions, first);
#else
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd"))
        if (const int fd = std::stoi(entry.path().filename()); fd >= first)
            posix_spawn_file_actions_addclose(&actions, fd);
#endif
}

} // namespace

std::string accelerator_program() {
    const std::string here = own_directory();
    const std::string name = "/softhfi-accel";
    // From the installed provider; from softhfi-cxl, which lies beside it; and in a build tree.
    for (const std::string &directory :
         {relocated(SOFTHFI_PKGLIBEXECDIR, SOFTHFI_LIBDIR "/libfabric", here).string(), here,
          here + "/../../util/accel", std::string(SOFTHFI_PKGLIBEXECDIR)})
        if (access((directory + name).c_str(), X_OK) == 0)
            return directory + name;
    throw Error(ENOENT, SOFTHFI_PKGLIBEXECDIR + name + " is not installed");
}

Process::Process(const std::vector<std::string> &arguments, const Descriptor &fd, int as) {
    const std::vector<std::string> variables = device_environment();
    const std::vector<char *> argv = c_strings(arguments);
    const std::vector<char *> envp = c_strings(variables);

    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd.get(), as);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    close_in_child(actions, std::max(as, STDERR_FILENO) + 1);
    posix_spawnattr_t attributes{};
    posix_spawnattr_init(&attributes);
    sigset_t none{};
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int error = posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), envp.data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        throw Error(error, "starting " + arguments[0] + ": " + describe_errno(error));
    handle_ = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
}

void Process::await_exit(int timeout_ms) const noexcept {
    if (pollfd ended{handle_.get(), POLLIN, 0}; handle_) {
        poll(&ended, 1, timeout_ms);
        return;
    }
    for (int waited_ms = 0; waited_ms < timeout_ms; ++waited_ms) { // pidfds came in Linux 5.3
        siginfo_t status{};
        if (waitid(P_PID, pid_, &status, WEXITED | WNOHANG | WNOWAIT) != 0 || status.si_pid != 0)
            return;
        poll(nullptr, 0, 1);
    }
}

Process::~Process() {
    siginfo_t status{};
    if (handle_) {
        syscall(SYS_pidfd_send_signal, handle_.get(), SIGKILL, nullptr, 0);
        TEMP_FAILURE_RETRY(waitid(idtype_t(P_PIDFD), handle_.get(), &status, WEXITED));
    } else if (waitpid(pid_, nullptr, WNOHANG) == 0) { // still our child
        kill(pid_, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
    }
}

} // namespace softhfi::accel
