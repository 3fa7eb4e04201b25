#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/base/io_list.hpp"
#include "prov/cxl/host/home_agent.hpp"

#include <set>

namespace softhfi::cxl {

// Lets the home agent see the host's plain accesses, by userfaultfd on the application's mapping.
//
//   devices may have   the host's page is
//   nothing            mapped, or not yet touched: accesses run at full speed
//   read access        write-protected
//   write access       unmapped, though present in memory: any access is a minor fault
//
// A page with a poisoned line stays unmapped. At the host's first fault on it, it is taken offline:
// a page from past the end of the memory's file is mapped in its place, so Linux raises SIGBUS.
class PageGuard {
public:
    struct Fault {
        uint64_t offset = 0;
        bool unmapped = false; // or else write-protected
    };

    // `guarded` and `home` both map the start of `memory`. Throws EPERM if the system forbids this.
    PageGuard(const Descriptor &memory, MutableBytes guarded, std::byte *home);

    // If not, a system call gets EFAULT where a load or store would fault.
    [[nodiscard]] bool handles_kernel_faults() const noexcept { return kernel_faults_; }

    [[nodiscard]] int descriptor() const noexcept { return faults_.get(); }
    [[nodiscard]] uint64_t lines() const noexcept { return guarded_.size() / line_bytes; }
    [[nodiscard]] uint64_t page_lines() const noexcept { return uint64_t{1} << shift_; }
    [[nodiscard]] Lines pages_of(Lines lines) const noexcept {
        return {lines.first >> shift_ << shift_,
                (lines.end + page_lines() - 1) >> shift_ << shift_};
    }
    [[nodiscard]] Access exposure(uint64_t line) const noexcept {
        return exposure_[line >> shift_];
    }

    // These take whole pages. Before restore(), devices must have given up every line. It leaves
    // out pages with poison.
    void expose(Lines pages, Access access);
    void restore(Lines pages, const HomeAgent &home) noexcept;
    // Restores the pages of which no device has a line, if system calls would fail on them.
    void restore_unused(const HomeAgent &home) noexcept;
    // Brings back the offline pages that these lines touch, unless they still have poison.
    void bring_online(Lines lines, const HomeAgent &home) noexcept;

    std::optional<Fault> next_fault() noexcept;
    // Lets the thread go on, after restore(). If the page has poison, it gets SIGBUS.
    void resume(Fault fault, const HomeAgent &home) noexcept;

private:
    void open_userfaultfd();
    int register_pages(Lines pages) noexcept;
    void restore_if(Lines pages, auto &&wanted) noexcept;
    void remap(Lines page, int protection, uint64_t offset) noexcept;
    void map(Lines pages) noexcept;
    int protect(Lines pages, bool on) noexcept;

    Descriptor memory_;
    MutableBytes guarded_;
    std::byte *home_;
    unsigned shift_; // from lines to pages
    Descriptor faults_;
    bool kernel_faults_ = false;
    std::vector<Access> exposure_;      // by page
    std::set<uint64_t> exposed_blocks_; // where restore_unused() has to look
    std::set<uint64_t> offline_;        // the first line of each page
};

} // namespace softhfi::cxl
