#include "prov/cxl/host/page_guard.hpp"

#include "prov/base/error.hpp"
#include "prov/base/log.hpp"
#include "prov/cxl/host/userfaultfd.hpp"

#include <bit>
#include <sys/mman.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr uint64_t block_lines = (uint64_t{1} << 20) / line_bytes; // a multiple of any page
constexpr uint64_t past_the_file = uint64_t{1} << 40; // an offset beyond the largest region
constexpr uint64_t most_zones = 4096; // Each may count as one of a process's 65530 mappings.

} // namespace

PageGuard::PageGuard(const Descriptor &memory, MutableBytes guarded, std::byte *home)
    : memory_(memory), guarded_(guarded), home_(home),
      shift_(std::countr_zero(static_cast<size_t>(sysconf(_SC_PAGESIZE)) / line_bytes)),
      faults_(guarded, Userfaults::Kind::minor, "open the region with SOFTHFI_REGION_EXPLICIT"),
      exposure_(lines() >> shift_) {
    madvise(home, guarded.size(), MADV_NOHUGEPAGE);
}

void PageGuard::lead(Followers &followers, bool they_handle_kernel_faults) {
    if (followers_ == nullptr)
        watch_only_exposed_zones();
    followers_ = &followers;
    if (they_handle_kernel_faults || std::exchange(restores_unused_, true))
        return;
    for (Lines run; run.end < lines();)
        if (run = run_from(run.end, lines()); exposure(run.first) != Access::none)
            note_exposed(run);
}

Lines PageGuard::run_from(uint64_t first, uint64_t limit) const noexcept {
    Lines run{first, first};
    while (run.end < std::min(limit, lines()) && exposure(run.end) == exposure(first))
        run.end += page_lines();
    return run;
}

void PageGuard::note_exposed(Lines pages) {
    for (uint64_t block = pages.first / block_lines; block * block_lines < pages.end; ++block)
        exposed_blocks_.insert(block);
}

// The pages are made to exist first, or another host could bring one into being, unmapped here.
void PageGuard::map_all(Lines pages) noexcept {
    MutableBytes left = bytes_of(pages);
    madvise(home_ + pages.first * line_bytes, left.size(), MADV_POPULATE_READ);
    while (!left.empty())
        left = left.subspan(std::max<size_t>(faults_.map(left), page_lines() * line_bytes));
}

uint64_t PageGuard::zone_lines() const noexcept {
    return std::max(block_lines, std::bit_ceil(lines()) / most_zones);
}

Lines PageGuard::zone(uint64_t index) const noexcept {
    return {index * zone_lines(), std::min((index + 1) * zone_lines(), lines())};
}

void PageGuard::watch_only_exposed_zones() {
    watched_.assign((lines() + zone_lines() - 1) / zone_lines(), true);
    for (uint64_t index = 0; index < watched_.size(); ++index) {
        const Lines pages = zone(index);
        if (exposure(pages.first) == Access::none && run_from(pages.first, pages.end) == pages &&
            faults_.unwatch(bytes_of(pages)) == 0) {
            watched_[index] = false;
            continue;
        }
        for (Lines run{pages.first, pages.first}; run.end < pages.end;)
            if (run = run_from(run.end, pages.end); exposure(run.first) == Access::none)
                map_all(run);
    }
}

void PageGuard::watch_zones(Lines pages) {
    for (uint64_t index = pages.first / zone_lines(); zone(index).first < pages.end; ++index) {
        if (watched_[index])
            continue;
        const MutableBytes bytes = bytes_of(zone(index));
        checked(madvise(bytes.data(), bytes.size(), MADV_POPULATE_READ), "filling the region");
        checked(faults_.watch(bytes), "watching the region");
        watched_[index] = true;
    }
}

void PageGuard::expose(Lines pages, Access access) {
    const bool shared = !watched_.empty();
    if (shared)
        watch_zones(pages);
    const MutableBytes bytes = bytes_of(pages);
    if (access == Access::read) {
        // Mapped now, the pages can be read without a fault that would take their lines away.
        // But if we handle the kernel's faults, populating them could make this thread wait for
        // itself.
        if (!shared && !handles_kernel_faults())
            madvise(bytes.data(), bytes.size(), MADV_POPULATE_READ);
        checked(faults_.protect(bytes, true), "write-protecting the region");
    } else {
        // Only a page that exists gives a minor fault.
        checked(madvise(home_ + pages.first * line_bytes, bytes.size(), MADV_POPULATE_WRITE),
                "filling the region");
        // The home refuses a device a page that is locked in memory. A follower cannot refuse.
        const bool follows = shared && followers_ == nullptr;
        checked(madvise(bytes.data(), bytes.size(), follows ? MADV_DONTNEED_LOCKED : MADV_DONTNEED),
                "unmapping the region");
    }
    for (uint64_t line = pages.first; line < pages.end; line += page_lines())
        exposure_[line >> shift_] = access;
    if (restores_unused_)
        note_exposed(pages);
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
            faults_.protect(bytes_of(run), false);
        // Where we handle kernel faults, expose() may not have mapped the pages that devices only
        // read. A page that this misses is mapped when it faults.
        if (was == Access::write || (was == Access::read && handles_kernel_faults()))
            faults_.map(bytes_of(run));
        if (was != Access::none && followers_ != nullptr)
            followers_->restore(run);
    }
}

void PageGuard::restore(Lines pages, const PoisonedLines &poisoned) noexcept {
    restore_if(pages, [&](Lines page) { return !poisoned.touch(page); });
}

void PageGuard::restore_unused(const HomeAgent &home) noexcept {
    std::erase_if(exposed_blocks_, [&](uint64_t block) {
        bool all_restored = true;
        restore_if({block * block_lines, std::min((block + 1) * block_lines, lines())},
                   [&](Lines page) {
                       const bool unused = home.unused(page) && !home.poisoned().touch(page);
                       all_restored &= unused;
                       return unused;
                   });
        return all_restored;
    });
}

void PageGuard::take_offline(Lines page) noexcept {
    if (offline_.insert(page.first).second)
        replace_pages(bytes_of(page), PROT_READ | PROT_WRITE, memory_.get(),
                      past_the_file + page.first * line_bytes);
}

// Each page ends as it was before it went offline: guarded and unmapped. Until it is guarded, a
// page of which a device may have a line must not be accessible.
void PageGuard::bring_online(Lines lines, const PoisonedLines &poisoned,
                             const HomeAgent *home) noexcept {
    const Lines pages = pages_of(lines);
    for (auto first = offline_.lower_bound(pages.first);
         first != offline_.end() && *first < pages.end;) {
        const Lines page{*first, *first + page_lines()};
        if (poisoned.touch(page)) {
            ++first;
            continue;
        }
        first = offline_.erase(first);
        const MutableBytes bytes = bytes_of(page);
        const bool unused = home != nullptr && home->unused(page);
        replace_pages(bytes, unused ? PROT_READ | PROT_WRITE : PROT_NONE, memory_.get(),
                      page.first * line_bytes);
        if (faults_.watch(bytes) != 0 ||
            mprotect(bytes.data(), bytes.size(), PROT_READ | PROT_WRITE) != 0 ||
            madvise(bytes.data(), bytes.size(), MADV_DONTNEED) != 0) {
            warn("a page stays offline, since it cannot be guarded again: %s",
                 describe_errno(errno).c_str());
            take_offline(page);
        }
    }
}

// The kernel unmaps pages of its own accord too, so a fault need not be one that we arranged.
void PageGuard::resume(Fault fault, bool poisoned) noexcept {
    const Lines page = pages_of(Lines::covering(fault.offset, 1));
    if (poisoned)
        take_offline(page);
    else if (fault.unmapped)
        faults_.map(bytes_of(page));
    else
        faults_.protect(bytes_of(page), false);
    faults_.wake(bytes_of(page));
}

} // namespace softhfi::cxl
