#include "prov/cxl/host/region_view.hpp"

#include "prov/base/log.hpp"
#include "prov/cxl/link/boundary.hpp"

#include <shared_mutex>

namespace softhfi::cxl {
namespace {

struct OpenRegions {
    std::shared_mutex mutex;
    std::vector<RegionView *> regions;
    unsigned generation = fork_generation();
};

// Never destroyed, since an application may close its regions late in its exit. A child of fork()
// has none of its parent's regions, and cannot trust the mutex, so it gets a list of its own.
OpenRegions &open_regions() {
    static std::atomic<OpenRegions *> current{new OpenRegions};
    OpenRegions *seen = current.load();
    if (seen->generation != fork_generation()) {
        auto fresh = std::make_unique<OpenRegions>();
        if (current.compare_exchange_strong(seen, fresh.get()))
            seen = fresh.release();
    }
    return *seen;
}

void for_parts_in_regions(const void *start, size_t length, auto &&act) noexcept {
    try {
        const std::shared_lock lock(open_regions().mutex);
        const auto first = reinterpret_cast<uintptr_t>(start);
        for (RegionView *region : open_regions().regions) {
            const auto base = reinterpret_cast<uintptr_t>(region->bytes().data());
            const uintptr_t from = std::max(first, base);
            const uintptr_t to = std::min(first + length, base + region->bytes().size());
            if (from < to)
                act(*region, reinterpret_cast<const void *>(from), to - from);
        }
    } catch (const std::exception &error) {
        warn("a buffer in a coherent region: %s", error.what());
    }
}

} // namespace

RegionView::RegionView(Descriptor memory, uint64_t size, Mode mode)
    : memory_(std::move(memory)), size_(size), view_(memory_, memory_bytes(size)),
      second_view_(mode == Mode::faults ? Mapping(memory_, memory_bytes(size)) : Mapping()) {}

std::unique_ptr<PageGuard> RegionView::make_guard() const {
    return second_view_ ? std::make_unique<PageGuard>(memory_, bytes(), unguarded()) : nullptr;
}

void RegionView::enlist() {
    const std::lock_guard lock(open_regions().mutex);
    open_regions().regions.push_back(this);
}

void RegionView::delist() noexcept {
    const std::lock_guard lock(open_regions().mutex);
    std::erase(open_regions().regions, this);
}

std::optional<uint64_t> RegionView::offset_of(const void *start, size_t length) const noexcept {
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(view_.data());
    return within(offset, length, size_) ? std::optional(offset) : std::nullopt;
}

Lines RegionView::lines_of(const void *start, size_t length) const {
    const std::optional<uint64_t> offset = offset_of(start, length);
    if (!offset)
        throw Error(EFAULT, "that range is not within the region");
    return length == 0 ? Lines{} : Lines::covering(*offset, length);
}

void RegionView::acquire(const void *start, size_t length, Access access) {
    const Lines lines = lines_of(start, length);
    if (hold(lines, access))
        return;
    unhold(lines, access);
    throw Error(EIO, "a device or the region's home died with modified lines in that range, or in "
                     "its pages; they are poisoned until clear_poison()");
}

void RegionView::pin(const void *start, size_t length, Access access) {
    hold(lines_of(start, length), access);
}

void RegionView::release(const void *start, size_t length, Access access) {
    if (!unhold(lines_of(start, length), access))
        throw Error(EINVAL, "that range was not acquired, or not with that access");
}

void RegionView::clear_poison(const void *start, size_t length) {
    unpoison(lines_of(start, length));
}

void pin(const void *start, size_t length, bool write) noexcept {
    for_parts_in_regions(start, length, [&](RegionView &region, const void *part, size_t size) {
        region.pin(part, size, write ? Access::write : Access::read);
    });
}

void unpin(const void *start, size_t length, bool write) noexcept {
    for_parts_in_regions(start, length, [&](RegionView &region, const void *part, size_t size) {
        region.release(part, size, write ? Access::write : Access::read);
    });
}

} // namespace softhfi::cxl
