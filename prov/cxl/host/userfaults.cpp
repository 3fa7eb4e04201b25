#include "prov/cxl/host/userfaults.hpp"

#include "prov/base/error.hpp"
#include "prov/base/log.hpp"
#include "prov/cxl/host/userfaultfd.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

uffdio_range range_of(MutableBytes pages) noexcept {
    return {reinterpret_cast<uintptr_t>(pages.data()), pages.size()};
}

} // namespace

// Anyone may handle faults in user mode. For the kernel's own faults, a process needs
// CAP_SYS_PTRACE, vm.unprivileged_userfaultfd, or access to /dev/userfaultfd.
Userfaults::Userfaults(MutableBytes watched, Kind kind, const char *advice)
    : watched_(watched), kind_(kind) {
    const auto permitted = [&](long result, const char *step) {
        if (result >= 0)
            return;
        const int code = errno;
        throw Error(EPERM,
                    std::string("this system forbids or lacks userfaultfd on shared memory (") +
                        step + ": " + describe_errno(code) + "); " + advice);
    };
    constexpr int flags = O_CLOEXEC | O_NONBLOCK;
    long fd = syscall(SYS_userfaultfd, flags);
    kernel_faults_ = fd >= 0;
    if (!kernel_faults_)
        fd = syscall(SYS_userfaultfd, flags | UFFD_USER_MODE_ONLY);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        checked(fd, "userfaultfd");
    permitted(fd, "opening it");
    faults_ = Descriptor(static_cast<int>(fd));
    if (!kernel_faults_) {
        const Descriptor device(open("/dev/userfaultfd", O_RDWR | O_CLOEXEC));
        if (Descriptor full(device ? ioctl(device.get(), USERFAULTFD_IOC_NEW, flags) : -1); full) {
            faults_ = std::move(full);
            kernel_faults_ = true;
        }
    }
    uffdio_api api{UFFD_API, UFFD_FEATURE_MINOR_SHMEM | UFFD_FEATURE_WP_HUGETLBFS_SHMEM |
                                 UFFD_FEATURE_EXACT_ADDRESS};
    permitted(ioctl(descriptor(), UFFDIO_API, &api), "asking for Linux 5.19's features");
    // A huge page would bring in neighbours that the host has not mapped, and they would fault.
    madvise(watched.data(), watched.size(), MADV_NOHUGEPAGE);
    permitted(watch(watched), "registering the memory");
}

std::optional<Userfaults::Fault> Userfaults::next() noexcept {
    uffd_msg event{};
    if (read(descriptor(), &event, sizeof event) != sizeof event ||
        event.event != UFFD_EVENT_PAGEFAULT)
        return std::nullopt;
    return Fault{event.arg.pagefault.address - reinterpret_cast<uintptr_t>(watched_.data()),
                 (event.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WP) == 0,
                 (event.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WRITE) != 0};
}

int Userfaults::watch(MutableBytes pages) const noexcept {
    uffdio_register request{range_of(pages), UFFDIO_REGISTER_MODE_WP};
    request.mode |=
        kind_ == Kind::minor ? UFFDIO_REGISTER_MODE_MINOR : UFFDIO_REGISTER_MODE_MISSING;
    return ioctl(descriptor(), UFFDIO_REGISTER, &request);
}

int Userfaults::unwatch(MutableBytes pages) const noexcept {
    uffdio_range range = range_of(pages);
    return ioctl(descriptor(), UFFDIO_UNREGISTER, &range);
}

int Userfaults::protect(MutableBytes pages, bool on) const noexcept {
    uffdio_writeprotect request{range_of(pages), on ? UFFDIO_WRITEPROTECT_MODE_WP
                                                    : UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
    return ioctl(descriptor(), UFFDIO_WRITEPROTECT, &request);
}

int Userfaults::fill(MutableBytes pages, const std::byte *from, bool writable) const noexcept {
    uffdio_copy request{range_of(pages).start, reinterpret_cast<uintptr_t>(from), pages.size(),
                        UFFDIO_COPY_MODE_DONTWAKE | (writable ? 0 : UFFDIO_COPY_MODE_WP)};
    return ioctl(descriptor(), UFFDIO_COPY, &request);
}

size_t Userfaults::map(MutableBytes pages) const noexcept {
    uffdio_continue request{range_of(pages), UFFDIO_CONTINUE_MODE_DONTWAKE};
    ioctl(descriptor(), UFFDIO_CONTINUE, &request);
    return request.mapped > 0 ? static_cast<size_t>(request.mapped) : 0;
}

void Userfaults::wake(MutableBytes pages) const noexcept {
    uffdio_range range = range_of(pages);
    ioctl(descriptor(), UFFDIO_WAKE, &range);
}

// If this fails, the pages may be gone, and no thread that waits for one could ever go on.
void replace_pages(MutableBytes pages, int protection, int file, uint64_t offset) noexcept {
    const int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    if (mmap(pages.data(), pages.size(), protection, flags | MAP_FIXED, file,
             static_cast<off_t>(offset)) == MAP_FAILED) {
        warn("a poisoned page cannot be remapped: %s", describe_errno(errno).c_str());
        std::abort();
    }
    madvise(pages.data(), pages.size(), MADV_DONTFORK);
    madvise(pages.data(), pages.size(), MADV_NOHUGEPAGE);
}

} // namespace softhfi::cxl
