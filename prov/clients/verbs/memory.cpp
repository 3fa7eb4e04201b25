#include "prov/clients/verbs/memory.hpp"

#include "prov/clients/verbs/device.hpp"
#include "prov/clients/verbs/failure.hpp"

#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

namespace softhfi::verbs {
namespace {

constexpr unsigned remote_changes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned known_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | remote_changes |
                                  IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB |
                                  IBV_ACCESS_OPTIONAL_RANGE;

// An adapter's driver pins the pages, which fails unless they are mapped with the right access.
// Faulting them in fails in the same cases. Linux before 5.14 can say only if they are mapped.
void check_pages(void *start, size_t size, bool writes) {
    constexpr int populate_read = 22, populate_write = 23;
    const auto address = reinterpret_cast<uintptr_t>(start);
    require(address + size >= address, EINVAL, "the region wraps around the address space");
    const size_t lead = address % static_cast<size_t>(getpagesize());
    void *const first = reinterpret_cast<void *>(address - lead);
    const int result = madvise(nullptr, 0, populate_read) == 0
                           ? madvise(first, lead + size, writes ? populate_write : populate_read)
                           : msync(first, lead + size, MS_ASYNC);
    require(size == 0 || result == 0, EFAULT, "the region's memory is not mapped for that access");
}

} // namespace

MemoryRegion::MemoryRegion(Device &device, ProtectionDomain &domain, void *start, size_t size,
                           uint64_t iova, unsigned access)
    : ibv_mr{domain.context, &domain, start, size}, device_(device), domain_(&domain),
      iova_((access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : iova), access_(access) {
    require((access & IBV_ACCESS_ON_DEMAND) == 0, EOPNOTSUPP, "there is no on-demand paging");
    require((access & ~known_access) == 0, EINVAL, "the region has an unknown access flag");
    const bool writes = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
    require(writes || (access & remote_changes) == 0, EINVAL,
            "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE");
    check_pages(start, size, writes);
    handle = lkey = rkey = device.memory.add(*this);
}

MemoryRegion::~MemoryRegion() {
    device_.memory.remove(lkey);
    device_.forget(*this);
}

// Every key begins with the bits 01, so that none is 0 or all ones.
MemoryTable::MemoryTable() {
    checked(getrandom(&salt_, sizeof salt_, 0), "getrandom");
    salt_ = salt_ >> 2 | 1U << 30;
}

uint32_t MemoryTable::add(MemoryRegion &region) {
    // A place rests for a while, so that a stale key comes round again only after 2^18 regions.
    constexpr size_t resting_places = 1024;
    if (free_places_.size() <= resting_places && entries_.size() < limits::objects) {
        entries_.push_back({&region, static_cast<uint32_t>(entries_.size() << 8) ^ salt_});
        return entries_.back().key;
    }
    require(!free_places_.empty(), ENOMEM, "there are too many memory regions");
    Entry &entry = entries_[free_places_.front()];
    free_places_.pop_front();
    entry = {&region, (entry.key & ~0xffU) | ((entry.key + 1) & 0xffU)};
    return entry.key;
}

void MemoryTable::remove(uint32_t key) noexcept {
    const uint32_t place = place_of(key);
    entries_[place].region = nullptr;
    try {
        free_places_.push_back(place);
    } catch (const std::bad_alloc &) { // The place is only never used again.
    }
}

bool MemoryTable::locate(const ibv_pd &domain, std::span<const ibv_sge> list, uint64_t size,
                         unsigned access, Buffer &buffer) const noexcept {
    for (const ibv_sge &entry : list) {
        const uint64_t used = std::min<uint64_t>(entry.length, size);
        if (used == 0)
            continue;
        const std::byte *const start = locate(domain, entry.lkey, entry.addr, used, access);
        if (start == nullptr)
            return false;
        buffer.append(start, used);
        size -= used;
    }
    return true;
}

} // namespace softhfi::verbs
