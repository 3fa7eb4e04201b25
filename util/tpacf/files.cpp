#include "tpacf/files.hpp"

#include "tpacf/failure.hpp"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <unistd.h>

namespace softhfi::tpacf {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const std::string &path, int error) {
    fail("cannot write {}: {}", path == "-" ? "the output" : path, std::strerror(error));
}

// These give 0, or errno.
int write_all(int fd, std::string_view text) noexcept {
    while (!text.empty()) {
        const ssize_t written = write(fd, text.data(), text.size());
        if (written < 0 && errno != EINTR)
            return errno;
        text.remove_prefix(static_cast<size_t>(std::max<ssize_t>(written, 0)));
    }
    return 0;
}

int write_to(const fs::path &path, int flags, std::string_view text) noexcept {
    const int fd = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return errno;
    int error = write_all(fd, text);
    if (error == 0 && (flags & O_CREAT) != 0 && fsync(fd) != 0)
        error = errno;
    return close(fd) != 0 && error == 0 ? errno : error;
}

bool is_stream(const std::string &path) {
    std::error_code absent;
    return path == "-" || path == "/dev/stdout" || fs::is_other(path, absent);
}

// Through any symbolic links, which stay as they are.
fs::path target_of(const std::string &path) {
    std::error_code error;
    const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
    return error ? fs::path(path) : target;
}

} // namespace

void write_file(const std::string &path, std::string_view text) {
    if (is_stream(path)) {
        const bool standard = path == "-" || path == "/dev/stdout";
        if (const int error = standard ? write_all(STDOUT_FILENO, text) : write_to(path, 0, text))
            cannot_write(path, error);
        return;
    }
    const fs::path target = target_of(path);
    const fs::path draft = target.parent_path() / fmt::format(".tpacf-{}.part", getpid());
    unlink(draft.c_str());
    int error = write_to(draft, O_CREAT | O_EXCL, text);
    std::error_code absent;
    if (const fs::file_status old = fs::status(target, absent); error == 0 && !absent)
        fs::permissions(draft, old.permissions(), absent);
    if (error == 0 && rename(draft.c_str(), target.c_str()) != 0)
        error = errno;
    if (error != 0) {
        unlink(draft.c_str());
        cannot_write(path, error);
    }
}

void check_writable(const std::string &path) {
    if (is_stream(path))
        return;
    if (std::error_code absent; fs::is_directory(path, absent))
        cannot_write(path, EISDIR);
    if (access((target_of(path).parent_path() / ".").c_str(), W_OK) != 0)
        cannot_write(path, errno);
}

bool same_file(const std::string &a, const std::string &b) {
    return !is_stream(a) && !is_stream(b) && target_of(a) == target_of(b);
}

void make_directory(const std::string &path) {
    std::error_code error;
    fs::create_directories(path, error);
    if (error)
        fail("cannot make the directory {}: {}", path, error.message());
}

} // namespace softhfi::tpacf
