#pragma once

// What the operating system can tell a test, and the ways in which it can confine this process.

#include "tests/support/wait.hpp"

#include <sys/resource.h>
#include <vector>

namespace softhfi::test {

void set_variable(const char *name, const std::string &value);

std::string read_file(const std::string &path);
void write_file(const std::string &path, std::string_view text);
std::vector<std::string> list_directory(const std::string &path);
std::vector<std::string> split(std::string_view text, char separator);

// A field of /proc/PID/status or the like, in bytes: proc_bytes("/proc/self/status", "VmRSS").
size_t proc_bytes(const std::string &path, std::string_view field);
size_t open_descriptors();
double cpu_seconds();

// Runs a shell command that must succeed, and gives its standard output.
std::string shell(const std::string &command, Where where = Where());
// What `action` wrote to standard error.
std::string stderr_of(Callback<void> action);

// A directory that goes, with its files, when this object does.
class ScratchDirectory {
public:
    ScratchDirectory();
    ScratchDirectory(const ScratchDirectory &) = delete;
    ScratchDirectory &operator=(const ScratchDirectory &) = delete;
    ~ScratchDirectory();

    [[nodiscard]] const std::string &path() const { return path_; }

private:
    std::string path_ = "/tmp/softhfi-test-XXXXXX";
};

// These skip the test, and say why, where it cannot have what it needs.
void need_root();
void need_program(const std::string &name);
void enter_namespaces(int clone_flags);

constexpr uid_t ordinary_user = 65534;
void become_user(uid_t user); // skips the test unless it is root
void limit_resource(int resource, rlim_t limit);

// Moves this process to a new network whose only interface is loopback, if it is allowed to.
bool enter_private_network();

// From here on, in this process and its children, these system calls fail with `error`.
void deny_system_calls(std::initializer_list<int> numbers, int error);
void deny_cross_memory_copies();
// The same for setting these options. With an `error` of 0 it seems to work, and does nothing.
void disable_socket_options(int level, std::initializer_list<int> options, int error);
// Sockets keep the kernel's default receive buffer, 212,992 bytes, whatever they ask for.
void keep_socket_buffers_small();

} // namespace softhfi::test
