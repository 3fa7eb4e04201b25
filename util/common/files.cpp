#include "util/common/files.hpp"

#include "util/common/failure.hpp"
#include "util/common/text.hpp"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <optional>
#include <sys/stat.h>
#include <unistd.h>

namespace softhfi {
namespace {

namespace fs = std::filesystem;

// The mask can be read only by setting it, so that is done before there are threads.
const mode_t usual_mode = []() noexcept {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}();

[[noreturn]] void cannot_write(const std::string &path, int error) {
    fail("cannot write {}: {}", path == "-" ? "the output" : path, std::strerror(error));
}

// This and the next function return 0 or an errno.
int write_all(int fd, std::string_view text) noexcept {
    while (!text.empty()) {
        const ssize_t written = write(fd, text.data(), text.size());
        if (written < 0 && errno != EINTR)
            return errno;
        text.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
    }
    return 0;
}

int write_and_close(int fd, std::string_view text, bool sync) noexcept {
    if (fd < 0)
        return errno;
    int error = write_all(fd, text);
    if (error == 0 && sync && fsync(fd) != 0)
        error = errno;
    return close(fd) != 0 && error == 0 ? errno : error;
}

// The descriptor that a name such as /dev/stderr or /dev/fd/3 stands for. "-" is `usual`.
std::optional<int> named_descriptor(std::string_view path, int usual) {
    if (path == "-")
        return usual;
    int fd = 0;
    for (const char *name : {"/dev/stdin", "/dev/stdout", "/dev/stderr"})
        if (++fd; path == name)
            return fd - 1;
    for (const std::string_view directory : {"/dev/fd/", "/proc/self/fd/"})
        if (path.starts_with(directory))
            return parse<int>(path.substr(directory.size()));
    return {};
}

// Only a regular file has an identity.
using FileIdentity = std::optional<std::pair<dev_t, ino_t>>;
FileIdentity identity_of(const std::string &path, int usual) {
    struct stat status{};
    const auto fd = named_descriptor(path, usual);
    if ((fd ? fstat(*fd, &status) : stat(path.c_str(), &status)) != 0 || !S_ISREG(status.st_mode))
        return {};
    return std::pair(status.st_dev, status.st_ino);
}

// To replace a file that is open as the standard output or error would lose what they hold.
std::optional<int> output_descriptor(const std::string &path) {
    if (const auto fd = named_descriptor(path, STDOUT_FILENO))
        return fd;
    const FileIdentity file = identity_of(path, STDOUT_FILENO);
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
        if (file && file == identity_of("-", fd))
            return fd;
    return {};
}

bool is_device_or_pipe(const std::string &path) {
    std::error_code absent;
    return fs::is_other(path, absent);
}

// Follows symbolic links, so that a write replaces the target and keeps the link.
fs::path target_of(const std::string &path) {
    std::error_code error;
    const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
    return error ? fs::path(path) : target;
}

int replace_file(const fs::path &target, std::string_view text) {
    std::string draft = target.parent_path() / ".softhfi-XXXXXX";
    const int fd = mkostemp(draft.data(), O_CLOEXEC);
    if (fd < 0)
        return errno;
    struct stat old{};
    fchmod(fd, stat(target.c_str(), &old) == 0 ? old.st_mode & 07777 : usual_mode);
    int error = write_and_close(fd, text, true);
    if (error == 0 && rename(draft.c_str(), target.c_str()) != 0)
        error = errno;
    if (error != 0)
        unlink(draft.c_str());
    return error;
}

// `usual` is the descriptor that "-" means in `other`: the standard input or the standard output.
bool shares_file(const std::string &output, const std::string &other, int usual) {
    if (output_descriptor(output) || named_descriptor(other, usual)) {
        const FileIdentity file = identity_of(output, STDOUT_FILENO);
        return file && file == identity_of(other, usual);
    }
    return !is_device_or_pipe(output) && target_of(output) == target_of(other);
}

} // namespace

void write_file(const std::string &path, std::string_view text) {
    int error = 0;
    if (const auto fd = output_descriptor(path))
        error = write_all(*fd, text);
    else if (is_device_or_pipe(path))
        error = write_and_close(open(path.c_str(), O_WRONLY | O_CLOEXEC), text, false);
    else
        error = replace_file(target_of(path), text);
    if (error != 0)
        cannot_write(path, error);
}

void check_writable(const std::string &path) {
    if (const auto fd = output_descriptor(path)) {
        // One that closes on exec was not inherited, but is some file of this process's own.
        if (fcntl(*fd, F_GETFD) != 0 || (fcntl(*fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
            cannot_write(path, EBADF);
        return;
    }
    if (is_device_or_pipe(path))
        return;
    if (std::error_code absent; fs::is_directory(path, absent))
        cannot_write(path, EISDIR);
    if (access((target_of(path).parent_path() / ".").c_str(), W_OK) != 0)
        cannot_write(path, errno);
}

bool writes_over_input(const std::string &output, const std::string &input) {
    return shares_file(output, input, STDIN_FILENO);
}

bool writes_over_output(const std::string &output, const std::string &other) {
    const bool in_turn =
        named_descriptor(output, STDOUT_FILENO) && named_descriptor(other, STDOUT_FILENO);
    return !in_turn && shares_file(output, other, STDOUT_FILENO);
}

void make_directory(const std::string &path) {
    std::error_code error;
    fs::create_directories(path, error);
    if (error)
        fail("cannot make the directory {}: {}", path, error.message());
}

} // namespace softhfi
