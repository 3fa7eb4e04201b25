#include "prov/cxl/host/page_guard.hpp"

#include "prov/base/error.hpp"
#include "prov/base/log.hpp"
#include "prov/cxl/host/userfaultfd.hpp"

#include <bit>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr uint64_t block_lines = (uint64_t{1} << 20) / line_bytes; // a multiple of any page
constexpr uint64_t past_the_file = uint64_t{1} << 40; // an offset beyond the largest region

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

PageGuard::PageGuard(const Descriptor &memory, MutableBytes guarded, std::byte *home)
    : memory_(checked(fcntl(memory.get(), F_DUPFD_CLOEXEC, 0), "the region's descriptor")),
      guarded_(guarded), home_(home),
      shift_(std::countr_zero(static_cast<size_t>(sysconf(_SC_PAGESIZE)) / line_bytes)),
      exposure_(lines() >> shift_) {
    open_userfaultfd();
    uffdio_api api{UFFD_API, UFFD_FEATURE_MINOR_SHMEM | UFFD_FEATURE_WP_HUGETLBFS_SHMEM |
                                 UFFD_FEATURE_EXACT_ADDRESS};
    permitted(ioctl(descriptor(), UFFDIO_API, &api), "asking for Linux 5.19's features");
    // A huge page would bring in neighbours that the host has not mapped, and they would fault.
    madvise(guarded.data(), guarded.size(), MADV_NOHUGEPAGE);
    madvise(home, guarded.size(), MADV_NOHUGEPAGE);
    permitted(register_pages({0, lines()}), "registering the region");
}

// Anyone may handle faults in user mode. For the kernel's own faults, a process needs
// CAP_SYS_PTRACE, vm.unprivileged_userfaultfd, or access to /dev/userfaultfd.
void PageGuard::open_userfaultfd() {
    constexpr int flags = O_CLOEXEC | O_NONBLOCK;
    long fd = syscall(SYS_userfaultfd, flags);
    kernel_faults_ = fd >= 0;
    if (!kernel_faults_)
        fd = syscall(SYS_userfaultfd, flags | UFFD_USER_MODE_ONLY);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        checked(fd, "userfaultfd");
    permitted(fd, "opening it");
    faults_ = Descriptor(static_cast<int>(fd));
    if (kernel_faults_)
        return;
    const Descriptor device(open("/dev/userfaultfd", O_RDWR | O_CLOEXEC));
    if (Descriptor full(device ? ioctl(device.get(), USERFAULTFD_IOC_NEW, flags) : -1); full) {
        faults_ = std::move(full);
        kernel_faults_ = true;
    }
}

int PageGuard::register_pages(Lines pages) noexcept {
    uffdio_register request{range_of(guarded_, pages),
                            UFFDIO_REGISTER_MODE_MINOR | UFFDIO_REGISTER_MODE_WP};
    return ioctl(descriptor(), UFFDIO_REGISTER, &request);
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
        // But if we handle the kernel's faults, this thread could end up waiting for itself.
        if (!kernel_faults_)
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
    if (!kernel_faults_)
        for (uint64_t block = pages.first / block_lines; block * block_lines < pages.end; ++block)
            exposed_blocks_.insert(block);
}

void PageGuard::restore_if(Lines pages, auto &&wanted) noexcept {
    const auto to_undo = [&](uint64_t line) {
        return exposure(line) != Access::none && wanted(Lines{line, line + page_lines()})
                   ? exposure(line)
                   : Access::none;
    };
    for (Lines run{pages.first, pages.first}; run.first < pages.end; run.first = run.end) {
        const Access was = to_undo(run.first);
        for (; run.end < pages.end && to_undo(run.end) == was; run.end += page_lines())
            if (was != Access::none)
                exposure_[run.end >> shift_] = Access::none;
        if (was == Access::read)
            protect(run, false);
        // Where we handle kernel faults, expose() has not mapped the pages that devices only read.
        if (was == Access::write || (was == Access::read && kernel_faults_))
            map(run);
    }
}

void PageGuard::restore(Lines pages, const HomeAgent &home) noexcept {
    restore_if(pages, [&](Lines page) { return !home.has_poison(page); });
}

void PageGuard::restore_unused(const HomeAgent &home) noexcept {
    std::erase_if(exposed_blocks_, [&](uint64_t block) {
        bool all_restored = true;
        restore_if({block * block_lines, std::min((block + 1) * block_lines, lines())},
                   [&](Lines page) {
                       const bool unused = home.unused(page) && !home.has_poison(page);
                       all_restored &= unused;
                       return unused;
                   });
        return all_restored;
    });
}

// If this fails, the page may be gone, and no thread that waits for it could ever go on.
void PageGuard::remap(Lines page, int protection, uint64_t offset) noexcept {
    std::byte *const start = guarded_.data() + page.first * line_bytes;
    if (mmap(start, bytes_in(page), protection, MAP_SHARED | MAP_FIXED, memory_.get(),
             static_cast<off_t>(offset)) == MAP_FAILED) {
        warn("a poisoned page cannot be remapped: %s", describe_errno(errno).c_str());
        std::abort();
    }
    madvise(start, bytes_in(page), MADV_DONTFORK);
    madvise(start, bytes_in(page), MADV_NOHUGEPAGE);
}

// Each page ends as it was before it went offline: guarded and unmapped. Until it is guarded, a
// page of which a device has a line must not be accessible.
void PageGuard::bring_online(Lines lines, const HomeAgent &home) noexcept {
    const Lines pages = pages_of(lines);
    for (auto first = offline_.lower_bound(pages.first);
         first != offline_.end() && *first < pages.end;) {
        const Lines page{*first, *first + page_lines()};
        if (home.has_poison(page)) {
            ++first;
            continue;
        }
        first = offline_.erase(first);
        std::byte *const start = guarded_.data() + page.first * line_bytes;
        remap(page, home.unused(page) ? PROT_READ | PROT_WRITE : PROT_NONE,
              page.first * line_bytes);
        if (register_pages(page) != 0 ||
            mprotect(start, bytes_in(page), PROT_READ | PROT_WRITE) != 0 ||
            madvise(start, bytes_in(page), MADV_DONTNEED) != 0) {
            warn("a page stays offline, since it cannot be guarded again: %s",
                 describe_errno(errno).c_str());
            remap(page, PROT_READ | PROT_WRITE, past_the_file + page.first * line_bytes);
            offline_.insert(page.first);
        }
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
void PageGuard::resume(Fault fault, const HomeAgent &home) noexcept {
    const Lines page = pages_of(Lines::covering(fault.offset, 1));
    if (home.has_poison(page)) {
        if (offline_.insert(page.first).second)
            remap(page, PROT_READ | PROT_WRITE, past_the_file + page.first * line_bytes);
    } else if (fault.unmapped) {
        map(page);
    } else {
        protect(page, false);
    }
    uffdio_range range = range_of(guarded_, page);
    ioctl(descriptor(), UFFDIO_WAKE, &range);
}

} // namespace softhfi::cxl
