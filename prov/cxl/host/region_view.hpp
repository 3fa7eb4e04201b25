#pragma once

#include "prov/base/mapping.hpp"
#include "prov/cxl/host/counter_set.hpp"
#include "prov/cxl/host/page_guard.hpp"
#include "prov/cxl/link/breakdown.hpp"
#include "prov/cxl/link/driver.hpp"
#include "prov/cxl/link/io.hpp"

namespace softhfi::cxl {

// A region as one host has it: the Region that it opened, or an AttachedRegion. Any thread may call
// it. Calls throw an Error if they fail.
class RegionView {
public:
    static constexpr uint64_t max_bytes = uint64_t{64} << 30;
    enum class Mode : uint8_t { faults, explicit_acquire };

    RegionView(const RegionView &) = delete;
    RegionView &operator=(const RegionView &) = delete;
    virtual ~RegionView() = default;

    [[nodiscard]] MutableBytes bytes() const noexcept { return view_.bytes().first(size_); }
    [[nodiscard]] Mode mode() const noexcept {
        return second_view_ ? Mode::faults : Mode::explicit_acquire;
    }
    // The size of its snoop filter.
    [[nodiscard]] uint64_t filter_bytes() const noexcept {
        return memory_bytes(size_) / line_bytes * sizeof(SnoopFilter::Entry);
    }
    // Where a range lies in the region, if all of it does.
    [[nodiscard]] std::optional<uint64_t> offset_of(const void *start,
                                                    size_t length) const noexcept;

    // Throws EIO, and holds nothing, if the range has poison. Where pages are guarded, so does
    // poison elsewhere in its pages.
    void acquire(const void *start, size_t length, Access access);
    // The same, except that poison is no error. Those pages stay inaccessible.
    void pin(const void *start, size_t length, Access access);
    void release(const void *start, size_t length, Access access);
    virtual std::vector<uint64_t> poisoned() = 0; // offsets
    void clear_poison(const void *start, size_t length);

    virtual CounterSet count() = 0;
    virtual CounterSet count(unsigned port) = 0;
    virtual Breakdown port_time(unsigned port) = 0;

    // What another process of this user needs to attach the region.
    virtual std::string handle() = 0;
    // The region's lock in this process, which its accelerators use too.
    virtual Driver &driver() noexcept = 0;

protected:
    // The job queues follow the region in its memory.
    static constexpr uint64_t queue_bytes = JobRecord::queue_depth * sizeof(JobRecord);
    static constexpr uint64_t memory_bytes(uint64_t size) noexcept {
        return size + max_ports * queue_bytes;
    }

    RegionView(Descriptor memory, uint64_t size, Mode mode);

    // Between these two calls, the functions pin() and unpin() find the region.
    void enlist();
    void delist() noexcept;

    [[nodiscard]] const Descriptor &memory() const noexcept { return memory_; }
    // All of the memory, through a mapping that never faults.
    [[nodiscard]] std::byte *unguarded() const noexcept {
        return second_view_ ? second_view_.data() : view_.data();
    }
    [[nodiscard]] std::unique_ptr<PageGuard> make_guard() const; // null in an explicit region

private:
    virtual bool hold(Lines lines, Access access) = 0;   // false if what it holds has poison
    virtual bool unhold(Lines lines, Access access) = 0; // false if there is no such hold
    virtual void unpoison(Lines lines) = 0;

    [[nodiscard]] Lines lines_of(const void *start, size_t length) const;

    Descriptor memory_;
    uint64_t size_;
    Mapping view_; // the application's
    Mapping second_view_;
};

// For the provider, around copies that the kernel makes: these acquire and release whatever part of
// a buffer lies in a region of this process.
void pin(const void *start, size_t length, bool write) noexcept;
void unpin(const void *start, size_t length, bool write) noexcept;

} // namespace softhfi::cxl
