#pragma once

#include "prov/base/clock.hpp"
#include "prov/base/descriptor.hpp"
#include "prov/base/io_list.hpp"

#include <optional>

namespace softhfi::cxl {

// How long a page stays with a host after a fault, so that the thread can make its access.
constexpr Time fault_hold = std::chrono::microseconds(50);

// A userfaultfd, through which a thread of ours sees the application's page faults. The calls that
// return a number take whole pages, and fail as ioctl() does.
class Userfaults {
public:
    // Beside writes to protected pages, it reports accesses to pages that are:
    enum class Kind : uint8_t {
        minor,   // in shared memory, but not mapped
        missing, // not there at all
    };
    struct Fault {
        uint64_t offset = 0;
        bool unmapped = false; // or else write-protected
        bool write = false;
    };

    // Throws EPERM, with the advice, if the system forbids this.
    Userfaults(MutableBytes watched, Kind kind, const char *advice);

    [[nodiscard]] int descriptor() const noexcept { return faults_.get(); }
    // If not, a system call gets EFAULT where a load or store would fault.
    [[nodiscard]] bool handles_kernel_faults() const noexcept { return kernel_faults_; }
    std::optional<Fault> next() noexcept;

    int watch(MutableBytes pages) const noexcept; // after unwatch(), or a new mapping
    int unwatch(MutableBytes pages) const noexcept;
    // These three wake no thread.
    int protect(MutableBytes pages, bool on) const noexcept;
    int fill(MutableBytes pages, const std::byte *from, bool writable) const noexcept;
    // Maps pages of shared memory, up to the first that is mapped already or does not exist.
    // Returns how many bytes that was.
    size_t map(MutableBytes pages) const noexcept;
    void wake(MutableBytes pages) const noexcept;

private:
    MutableBytes watched_;
    Kind kind_;
    Descriptor faults_;
    bool kernel_faults_ = false;
};

// Replaces mapped pages by those at `offset` in `file`, or by private ones if `file` is -1. Past
// the file's end, Linux raises SIGBUS for every access.
void replace_pages(MutableBytes pages, int protection, int file, uint64_t offset) noexcept;

} // namespace softhfi::cxl
