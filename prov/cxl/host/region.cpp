#include "prov/cxl/host/region.hpp"

#include "prov/base/log.hpp"
#include "prov/cxl/link/boundary.hpp"

#include <shared_mutex>
#include <sys/epoll.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr uint64_t queue_bytes = JobRecord::queue_depth * sizeof(JobRecord);
constexpr uint64_t all_queues_bytes = max_ports * queue_bytes;
constexpr unsigned faults_tag = max_ports;

uint64_t whole_pages(uint64_t bytes) {
    if (bytes == 0 || bytes > Region::max_bytes)
        throw Error(EINVAL, "a region's length is from 1 byte to 64 GiB");
    const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
    return (bytes + page - 1) / page * page;
}

struct OpenRegions {
    std::shared_mutex mutex;
    std::vector<Region *> regions;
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
        for (Region *region : open_regions().regions) {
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

Region::Region(uint64_t bytes, Mode mode, Rules rules)
    : Region(whole_pages(bytes), mode, rules,
             create_shared_memory("softhfi-cxl-region", whole_pages(bytes) + all_queues_bytes)) {}

Region::Region(uint64_t bytes, Mode mode, Rules rules, const Descriptor &memory)
    : size_(bytes), view_(memory, bytes + all_queues_bytes),
      second_view_(mode == Mode::faults ? Mapping(memory, bytes + all_queues_bytes) : Mapping()),
      home_view_(second_view_ ? second_view_.data() : view_.data()),
      holds_(second_view_ ? std::make_unique<PageGuard>(memory, this->bytes(), home_view_)
                          : nullptr),
      home_(home_view_, view_.bytes().size() / line_bytes, holds_, max_ports, rules),
      events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
    if (const PageGuard *guard = holds_.guard())
        watch(guard->descriptor(), faults_tag);
    driver_.start(events_.get());
    const std::lock_guard lock(open_regions().mutex);
    open_regions().regions.push_back(this);
}

Region::~Region() {
    {
        const std::lock_guard lock(open_regions().mutex);
        std::erase(open_regions().regions, this);
    }
    driver_.stop();
}

void Region::watch(int fd, unsigned tag) {
    epoll_event wanted{EPOLLIN, {.u32 = tag}};
    checked(epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &wanted), "epoll_ctl");
}

bool Region::progress() noexcept {
    bool moved = std::exchange(had_event_, false);
    for (const auto &port : ports_)
        moved |= port->progress();
    return holds_.progress(home_) || moved;
}

void Region::handle_events() noexcept {
    std::array<epoll_event, max_ports + 1> events{};
    const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
    for (const epoll_event &event : std::span(events).first(std::max(count, 0))) {
        had_event_ = true;
        if (event.data.u32 == faults_tag)
            holds_.take_faults(home_);
        for (const auto &port : ports_)
            if (port->index() == event.data.u32)
                port->handle_events(events_.get());
    }
}

bool Region::arm_wakeup() noexcept {
    if (trace_)
        trace_->flush();
    bool quiet = !had_event_;
    for (const auto &port : ports_)
        quiet &= port->gone() || port->connection().arm_wakeup();
    return quiet;
}

void Region::disarm_wakeup() noexcept {
    for (const auto &port : ports_)
        port->connection().disarm_wakeup();
}

Driver::IdlePolicy Region::idle_policy() noexcept {
    unsigned live = 0;
    unsigned beside_us = 0;
    for (const auto &port : ports_) {
        live += port->gone() ? 0 : 1;
        beside_us += !port->gone() && port->connection().shares_cpu() ? 1 : 0;
    }
    // After a fault, the thread that made it needs a processor more than we do.
    if (live == 0 || holds_.deadline() != never)
        return Driver::IdlePolicy::rest;
    return beside_us == 0 ? Driver::IdlePolicy::spin : Driver::IdlePolicy::crowded;
}

std::optional<uint64_t> Region::offset_of(const void *start, size_t length) const noexcept {
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(view_.data());
    return within(offset, length, size_) ? std::optional(offset) : std::nullopt;
}

Lines Region::lines_of(const void *start, size_t length) const {
    const std::optional<uint64_t> offset = offset_of(start, length);
    if (!offset)
        throw Error(EFAULT, "that range is not within the region");
    return length == 0 ? Lines{} : Lines::covering(*offset, length);
}

bool Region::handles_kernel_faults() const noexcept {
    return holds_.guard() != nullptr && holds_.guard()->handles_kernel_faults();
}

void Region::restore_unused_pages() noexcept {
    if (PageGuard *guard = holds_.guard())
        guard->restore_unused(home_);
}

// Returns the lines that the hold covers.
Lines Region::await_hold(Lines wanted, Access access) {
    Holds::Hold &hold = holds_.acquire(wanted, access);
    driver_.step();
    driver_.await([&] { return hold.granted; });
    hold.seen = true;
    return hold.lines;
}

void Region::acquire(const void *start, size_t length, Access access) {
    const Lines lines = lines_of(start, length);
    const std::lock_guard lock(driver_);
    if (!home_.has_poison(await_hold(lines, access)))
        return;
    holds_.release(home_, lines, access);
    driver_.step();
    throw Error(EIO, "a device died with modified lines in that range, or in its pages; they are "
                     "poisoned until clear_poison()");
}

void Region::pin(const void *start, size_t length, Access access) {
    const Lines lines = lines_of(start, length);
    const std::lock_guard lock(driver_);
    await_hold(lines, access);
}

void Region::release(const void *start, size_t length, Access access) {
    const Lines lines = lines_of(start, length);
    const std::lock_guard lock(driver_);
    if (!holds_.release(home_, lines, access))
        throw Error(EINVAL, "that range was not acquired, or not with that access");
    driver_.step();
}

std::vector<uint64_t> Region::poisoned() {
    const std::lock_guard lock(driver_);
    handle_events(); // so that a caller who has seen a device die is told what it took
    std::vector<uint64_t> offsets;
    for (const uint64_t line : home_.poisoned())
        if (line * line_bytes < size_)
            offsets.push_back(line * line_bytes);
    return offsets;
}

void Region::clear_poison(const void *start, size_t length) {
    const Lines lines = lines_of(start, length);
    const std::lock_guard lock(driver_);
    home_.clear_poison(lines);
    restore_unused_pages();
}

CounterSet Region::count() {
    const std::lock_guard lock(driver_);
    CounterSet totals = closed_ports_;
    for (const auto &port : ports_)
        port->count(totals);
    totals.add_efficiency();
    totals.add(home_);
    totals.add("page_faults", holds_.faults());
    return totals;
}

CounterSet Region::count(unsigned port) {
    const std::shared_ptr<Port> counted = this->port(port);
    const std::lock_guard lock(driver_);
    CounterSet totals;
    counted->count(totals);
    totals.add_efficiency();
    return totals;
}

void Region::trace(int fd, Trace::Format format) {
    std::unique_ptr<Trace> other = fd < 0 ? nullptr : std::make_unique<Trace>(fd, format, clock_);
    {
        const std::lock_guard lock(driver_);
        trace_.swap(other);
        for (const auto &port : ports_)
            port->connection().link().observe(trace_ ? &trace_->tap(port->index()) : nullptr);
    }
    if (other)
        other->finish();
}

uint64_t Region::queue_offset(unsigned port) const noexcept {
    return size_ + port * queue_bytes;
}

std::span<JobRecord> Region::job_queue(unsigned port) noexcept {
    return {reinterpret_cast<JobRecord *>(home_view_ + queue_offset(port)), JobRecord::queue_depth};
}

std::shared_ptr<Port> Region::open_port(Descriptor socket, const LinkSettings &link) {
    link.validate();
    const std::lock_guard lock(driver_);
    unsigned index = 0;
    while (std::ranges::find(ports_, index, &Port::index) != ports_.end())
        ++index;
    if (index == max_ports)
        throw Error(ENOSPC, "all 8 ports of the region are taken");
    const Handshake handshake{Handshake::current_version, size_, queue_offset(index), link};
    const auto port = std::make_shared<Port>(index, std::move(socket), handshake, home_, driver_);
    if (trace_)
        port->connection().link().observe(&trace_->tap(index));
    watch(port->descriptor(), index);
    return ports_.emplace_back(port);
}

std::shared_ptr<Port> Region::port(unsigned index) {
    const std::lock_guard lock(driver_);
    const auto found = std::ranges::find(ports_, index, &Port::index);
    if (found == ports_.end())
        throw Error(ENOENT, "that port is not open");
    return *found;
}

void Region::close_port(Port &port, Time limit) noexcept {
    const std::lock_guard lock(driver_);
    handle_events();
    port.take_back_lines(limit);
    const auto found = std::ranges::find(ports_, &port, &std::shared_ptr<Port>::get);
    if (found == ports_.end())
        return;
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, port.descriptor(), nullptr);
    port.lose("the host has closed the port");
    port.count(closed_ports_);
    ports_.erase(found);
    restore_unused_pages();
    had_event_ = true;
}

void pin(const void *start, size_t length, bool write) noexcept {
    for_parts_in_regions(start, length, [&](Region &region, const void *part, size_t size) {
        region.pin(part, size, write ? Access::write : Access::read);
    });
}

void unpin(const void *start, size_t length, bool write) noexcept {
    for_parts_in_regions(start, length, [&](Region &region, const void *part, size_t size) {
        region.release(part, size, write ? Access::write : Access::read);
    });
}

} // namespace softhfi::cxl
