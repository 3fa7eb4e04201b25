#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/base/io_list.hpp"
#include "prov/cxl/host/home_agent.hpp"

namespace softhfi::cxl {

// Lets the home agent see the host's plain accesses, by userfaultfd on the application's mapping.
//
//   devices may have   the host's page is
//   nothing            mapped, or not yet touched: accesses run at full speed
//   read access        write-protected
//   write access       unmapped, though present in memory: any access is a minor fault
class PageGuard {
public:
    struct Fault {
        uint64_t offset = 0;
        bool unmapped = false; // or else write-protected
    };

    // `home` is a second mapping of the same memory. Throws EPERM if the system forbids this.
    PageGuard(MutableBytes guarded, std::byte *home);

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

    // These take whole pages. Before restore(), devices must have given up every line.
    void expose(Lines pages, Access access);
    void restore(Lines pages) noexcept;

    std::optional<Fault> next_fault() noexcept;
    void resume(Fault fault) noexcept; // once its page is restored

private:
    void map(Lines pages) noexcept;
    int protect(Lines pages, bool on) noexcept;

    MutableBytes guarded_;
    std::byte *home_;
    unsigned shift_; // from lines to pages
    Descriptor faults_;
    std::vector<Access> exposure_; // by page
};

} // namespace softhfi::cxl
