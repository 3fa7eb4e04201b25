#pragma once

#include "prov/cxl/host/home_agent.hpp"
#include "prov/cxl/host/userfaults.hpp"

#include <set>

namespace softhfi::cxl {

// Lets the home agent see a host's plain accesses, by userfaultfd on the application's mapping.
//
//   devices may have   the host's page is
//   nothing            mapped, or not yet touched: accesses run at full speed
//   read access        write-protected
//   write access       unmapped, though present in memory: any access is a minor fault
//
// A page with a poisoned line stays unmapped. At the host's first fault on it, it is taken offline:
// a page from past the end of the memory's file is mapped in its place, so Linux raises SIGBUS.
//
// Where hosts share a region, each has a guard, and the others follow that of the home. A page that
// another host touched first would be a minor fault too, and system calls would fail on it. So a
// shared region is watched in zones, each from when a device first wants one of its pages, and all
// of a zone is mapped before it is watched.
class PageGuard {
public:
    using Fault = Userfaults::Fault;

    // Passes what the home's guard restores on to the other hosts.
    class Followers {
    public:
        virtual void restore(Lines pages) noexcept = 0;

    protected:
        ~Followers() = default;
    };

    // `guarded` and `home` both map the start of `memory`, which must outlive this. Throws EPERM if
    // the system forbids this.
    PageGuard(const Descriptor &memory, MutableBytes guarded, std::byte *home);

    // These make it the guard of a shared region: that of the home, or of an attached host.
    void lead(Followers &followers, bool they_handle_kernel_faults);
    void follow() { watch_only_exposed_zones(); }

    [[nodiscard]] bool handles_kernel_faults() const noexcept {
        return faults_.handles_kernel_faults();
    }
    [[nodiscard]] int descriptor() const noexcept { return faults_.descriptor(); }
    [[nodiscard]] uint64_t lines() const noexcept { return guarded_.size() / line_bytes; }
    [[nodiscard]] uint64_t page_lines() const noexcept { return uint64_t{1} << shift_; }
    [[nodiscard]] Lines pages_of(Lines lines) const noexcept {
        return {lines.first >> shift_ << shift_,
                (lines.end + page_lines() - 1) >> shift_ << shift_};
    }
    [[nodiscard]] Access exposure(uint64_t line) const noexcept {
        return exposure_[line >> shift_];
    }
    // The pages from `first` that have its exposure, up to `limit`.
    [[nodiscard]] Lines run_from(uint64_t first, uint64_t limit) const noexcept;

    // These take whole pages. Before restore(), devices must have given up every line. It leaves
    // out pages with poison.
    void expose(Lines pages, Access access);
    void restore(Lines pages, const PoisonedLines &poisoned) noexcept;
    // Restores the pages of which no device has a line, if system calls would fail on them.
    void restore_unused(const HomeAgent &home) noexcept;

    void take_offline(Lines page) noexcept;
    // Brings back the offline pages that these lines touch, unless they still have poison. `home`
    // is null in an attached host.
    void bring_online(Lines lines, const PoisonedLines &poisoned, const HomeAgent *home) noexcept;

    std::optional<Fault> next_fault() noexcept { return faults_.next(); }
    // Lets the thread go on, after restore(). If the page has poison, it gets SIGBUS.
    void resume(Fault fault, bool poisoned) noexcept;

private:
    [[nodiscard]] MutableBytes bytes_of(Lines pages) const noexcept {
        return guarded_.subspan(pages.first * line_bytes, (pages.end - pages.first) * line_bytes);
    }
    void note_exposed(Lines pages);
    void restore_if(Lines pages, auto &&wanted) noexcept;
    void map_all(Lines pages) noexcept;
    [[nodiscard]] uint64_t zone_lines() const noexcept;
    [[nodiscard]] Lines zone(uint64_t index) const noexcept;
    void watch_only_exposed_zones();
    void watch_zones(Lines pages);

    const Descriptor &memory_;
    MutableBytes guarded_;
    std::byte *home_;
    unsigned shift_; // from lines to pages
    Userfaults faults_;
    bool restores_unused_ = !handles_kernel_faults();
    Followers *followers_ = nullptr;
    std::vector<bool> watched_;         // by zone; empty until the region is shared
    std::vector<Access> exposure_;      // by page
    std::set<uint64_t> exposed_blocks_; // where restore_unused() has to look
    std::set<uint64_t> offline_;        // the first line of each page
};

} // namespace softhfi::cxl
