#include "tests/support/host.hpp"

#include "tests/support/process.hpp"

#include <seccomp.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

std::string read_to_end(int file) {
    std::string text;
    std::array<char, 16 * kib> chunk{};
    while (const ssize_t count = sys(read(file, chunk.data(), chunk.size())))
        text.append(chunk.data(), static_cast<size_t>(count));
    return text;
}

void install_filter(const auto &add_rules) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    ok(seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1));
    add_rules(filter);
    const int result = seccomp_load(filter);
    seccomp_release(filter);
    if (result != 0)
        skip("needs seccomp, which gives " + describe_error(result));
}

} // namespace

void set_variable(const char *name, const std::string &value) {
    sys(setenv(name, value.c_str(), 1));
}

std::string read_file(const std::string &path) {
    const Trace trace(path);
    const int file = sys(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text = read_to_end(file);
    close(file);
    return text;
}

void write_file(const std::string &path, std::string_view text) {
    const Trace trace(path);
    const int file = sys(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    require_eq(sys(write(file, text.data(), text.size())), text.size());
    close(file);
}

std::vector<std::string> list_directory(const std::string &path) {
    DIR *directory = opendir(path.c_str());
    if (directory == nullptr)
        fail(path + ": " + describe_error(errno));
    std::vector<std::string> names;
    while (const dirent *entry = readdir(directory))
        if (const std::string name = entry->d_name; name != "." && name != "..")
            names.push_back(name);
    closedir(directory);
    return names;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (size_t start = 0; start < text.size(); start += parts.back().size() + 1)
        parts.emplace_back(text.substr(start, text.find(separator, start) - start));
    return parts;
}

size_t proc_bytes(const std::string &path, std::string_view field) {
    for (const std::string &line : split(read_file(path), '\n'))
        if (line.starts_with(std::string(field) + ":"))
            return std::stoull(line.substr(field.size() + 1)) * kib;
    fail(path + " has no " + std::string(field));
}

size_t open_descriptors() {
    return list_directory("/proc/self/fd").size() - 1; // less the one that lists them
}

double cpu_seconds() {
    return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

std::string shell(const std::string &command, Where where) {
    FILE *pipe = popen(command.c_str(), "re");
    if (pipe == nullptr)
        fail_with_errno(where);
    std::string output = read_to_end(fileno(pipe));
    require(pclose(pipe) == 0, "`" + command + "` succeeds", where);
    return output;
}

std::string stderr_of(Callback<void> action) {
    const int real = sys(dup(STDERR_FILENO));
    const int capture = sys(memfd_create("stderr", MFD_CLOEXEC));
    sys(dup2(capture, STDERR_FILENO));
    action();
    sys(dup2(real, STDERR_FILENO));
    sys(lseek(capture, 0, SEEK_SET));
    std::string text = read_to_end(capture);
    close(capture);
    close(real);
    return text;
}

ScratchDirectory::ScratchDirectory() {
    require(mkdtemp(path_.data()) != nullptr, "a directory can be made in /tmp");
}

ScratchDirectory::~ScratchDirectory() {
    try {
        for (const std::string &name : list_directory(path_))
            sys(unlink((path_ + "/" + name).c_str()));
        sys(rmdir(path_.c_str()));
    } catch (const Failure &failure) {
        fail_later(failure.what());
    }
}

void need_root() {
    if (geteuid() != 0)
        skip("needs root");
}

void need_program(const std::string &name) {
    if (shell("command -v " + name + " || true").empty())
        skip("needs " + name);
}

void enter_namespaces(int clone_flags) {
    need_root();
    if (unshare(clone_flags) != 0)
        skip("needs namespaces, and unshare gives " + describe_error(errno));
    if ((clone_flags & CLONE_NEWNS) != 0) // or our mounts would show outside
        sys(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
}

void become_user(uid_t user) {
    need_root();
    sys(setgroups(0, nullptr));
    sys(setgid(user));
    sys(setuid(user));
    sys(prctl(PR_SET_DUMPABLE, 1)); // as after a login
    die_with_parent();
}

void limit_resource(int resource, rlim_t limit) {
    const rlimit both{limit, limit};
    sys(setrlimit(resource, &both));
}

bool enter_private_network() {
    if (unshare(CLONE_NEWNET) != 0) {
        const std::string user = std::to_string(geteuid());
        const std::string group = std::to_string(getegid());
        if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0)
            return false;
        write_file("/proc/self/setgroups", "deny");
        write_file("/proc/self/uid_map", user + " " + user + " 1");
        write_file("/proc/self/gid_map", group + " " + group + " 1");
    }
    const int control = sys(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ifreq request{{"lo"}};
    request.ifr_flags = IFF_UP;
    sys(ioctl(control, SIOCSIFFLAGS, &request));
    close(control);
    return true;
}

void deny_system_calls(std::initializer_list<int> numbers, int error) {
    install_filter([&](scmp_filter_ctx filter) {
        for (const int number : numbers)
            ok(seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), number, 0));
    });
}

void disable_socket_options(int level, std::initializer_list<int> options, int error) {
    install_filter([&](scmp_filter_ctx filter) {
        for (const int option : options) {
            const std::array<scmp_arg_cmp, 2> is{
                {{1, SCMP_CMP_EQ, static_cast<scmp_datum_t>(level)},
                 {2, SCMP_CMP_EQ, static_cast<scmp_datum_t>(option)}}};
            ok(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), SCMP_SYS(setsockopt), 2,
                                      is.data()));
        }
    });
}

void keep_socket_buffers_small() {
    disable_socket_options(SOL_SOCKET, {SO_RCVBUF, SO_RCVBUFFORCE}, 0);
}

void deny_cross_memory_copies() {
    deny_system_calls({SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev)}, EPERM);
}

} // namespace softhfi::test
