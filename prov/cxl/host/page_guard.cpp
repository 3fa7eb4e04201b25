#include "prov/cxl/host/page_guard.hpp"

#include "prov/base/error.hpp"

#include <bit>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

void permitted(long result, const char *step) {
    if (result >= 0)
        return;
    const int code = errno;
    throw Error(EPERM, std::string("this system forbids or lacks userfaultfd on shared memory (") +
                           step + ": " + describe_errno(code) +
                           "); open the region with SOFTHFI_REGION_EXPLICIT");
}

size_t bytes_in(Lines lines) noexcept {
    return (lines.end - lines.first) * line_bytes;
}

uffdio_range range_of(MutableBytes mapping, Lines lines) noexcept {
    return {reinterpret_cast<uintptr_t>(mapping.data() + lines.first * line_bytes),
            bytes_in(lines)};
}

} // namespace

// Faults in user mode need no privilege. The kernel's own accesses get EFAULT in their place.
PageGuard::PageGuard(MutableBytes guarded, std::byte *home)
    : guarded_(guarded), home_(home),
      shift_(std::countr_zero(static_cast<size_t>(sysconf(_SC_PAGESIZE)) / line_bytes)),
      exposure_(lines() >> shift_) {
    const long fd = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        checked(fd, "userfaultfd");
    permitted(fd, "opening it");
    faults_ = Descriptor(static_cast<int>(fd));
    uffdio_api api{UFFD_API, UFFD_FEATURE_MINOR_SHMEM | UFFD_FEATURE_WP_HUGETLBFS_SHMEM |
                                 UFFD_FEATURE_EXACT_ADDRESS};
    permitted(ioctl(descriptor(), UFFDIO_API, &api), "asking for Linux 5.19's features");
    // A huge page would bring in neighbours that the host has not mapped, and they would fault.
    madvise(guarded.data(), guarded.size(), MADV_NOHUGEPAGE);
    madvise(home, guarded.size(), MADV_NOHUGEPAGE);
    uffdio_register registration{range_of(guarded, {0, lines()}),
                                 UFFDIO_REGISTER_MODE_MINOR | UFFDIO_REGISTER_MODE_WP};
    permitted(ioctl(descriptor(), UFFDIO_REGISTER, &registration), "registering the region");
}

int PageGuard::protect(Lines pages, bool on) noexcept {
    uffdio_writeprotect request{range_of(guarded_, pages), on ? UFFDIO_WRITEPROTECT_MODE_WP
                                                              : UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
    return ioctl(descriptor(), UFFDIO_WRITEPROTECT, &request);
}

// A page that this misses is mapped when it faults.
void PageGuard::map(Lines pages) noexcept {
    uffdio_continue request{range_of(guarded_, pages), UFFDIO_CONTINUE_MODE_DONTWAKE};
    ioctl(descriptor(), UFFDIO_CONTINUE, &request);
}

void PageGuard::expose(Lines pages, Access access) {
    std::byte *const start = guarded_.data() + pages.first * line_bytes;
    if (access == Access::read) {
        // Mapped now, the pages can be read without a fault that would take their lines away.
        madvise(start, bytes_in(pages), MADV_POPULATE_READ);
        checked(protect(pages, true), "write-protecting the region");
    } else {
        // Only a page that exists gives a minor fault.
        checked(madvise(home_ + pages.first * line_bytes, bytes_in(pages), MADV_POPULATE_WRITE),
                "filling the region");
        checked(madvise(start, bytes_in(pages), MADV_DONTNEED), "unmapping the region");
    }
    for (uint64_t line = pages.first; line < pages.end; line += page_lines())
        exposure_[line >> shift_] = access;
}

void PageGuard::restore(Lines pages) noexcept {
    for (Lines run{pages.first, pages.first}; run.first < pages.end; run.first = run.end) {
        const Access was = exposure(run.first);
        for (; run.end < pages.end && exposure(run.end) == was; run.end += page_lines())
            exposure_[run.end >> shift_] = Access::none;
        if (was == Access::read)
            protect(run, false);
        else if (was == Access::write)
            map(run);
    }
}

std::optional<PageGuard::Fault> PageGuard::next_fault() noexcept {
    uffd_msg event{};
    if (read(descriptor(), &event, sizeof event) != sizeof event ||
        event.event != UFFD_EVENT_PAGEFAULT)
        return std::nullopt;
    return Fault{event.arg.pagefault.address - reinterpret_cast<uintptr_t>(guarded_.data()),
                 (event.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WP) == 0};
}

// The kernel unmaps pages of its own accord too, so a fault need not be one that we arranged.
void PageGuard::resume(Fault fault) noexcept {
    const Lines page = pages_of(Lines::covering(fault.offset, 1));
    if (fault.unmapped)
        map(page);
    else
        protect(page, false);
    uffdio_range range = range_of(guarded_, page);
    ioctl(descriptor(), UFFDIO_WAKE, &range);
}

} // namespace softhfi::cxl
