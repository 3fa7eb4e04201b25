#pragma once

#include <cstdlib>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

namespace softhfi::tpacf {

// A regular file that has a path, but leaves nothing behind.
class MemoryFile {
public:
    explicit MemoryFile(std::string_view content) : fd_(memfd_create("tpacf-test", 0)) {
        append(content);
    }
    MemoryFile(const MemoryFile &) = delete;
    MemoryFile &operator=(const MemoryFile &) = delete;
    ~MemoryFile() { close(fd_); }

    void append(std::string_view content) const {
        if (write(fd_, content.data(), content.size()) != std::ssize(content))
            std::abort();
    }

    [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(fd_); }

private:
    int fd_;
};

} // namespace softhfi::tpacf
