#include "prov/cxl/host/region.hpp"

#include "prov/cxl/host/attached_hosts.hpp"

#include <sys/epoll.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

constexpr unsigned faults_tag = max_ports;
constexpr unsigned hosts_tag = max_ports + 1;

uint64_t whole_pages(uint64_t bytes) {
    if (bytes == 0 || bytes > Region::max_bytes)
        throw Error(EINVAL, "a region's length is from 1 byte to 64 GiB");
    const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
    return (bytes + page - 1) / page * page;
}

} // namespace

Region::Region(uint64_t bytes, Mode mode, Rules rules)
    : RegionView(create_shared_memory("softhfi-cxl-region", memory_bytes(whole_pages(bytes))),
                 whole_pages(bytes), mode),
      holds_(make_guard()),
      home_(unguarded(), memory_bytes(whole_pages(bytes)) / line_bytes, holds_, max_ports, rules),
      events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
    if (const PageGuard *guard = holds_.guard())
        watch(guard->descriptor(), faults_tag);
    driver_.start(events_.get());
    enlist();
}

// Other hosts keep the memory, so they must get what the devices have modified.
Region::~Region() {
    delist();
    std::vector<std::shared_ptr<Port>> open;
    if (const std::lock_guard lock(driver_); hosts_ && hosts_->stop_admitting())
        open = ports_;
    for (const auto &port : open)
        close_port(*port);
    driver_.stop();
}

std::string Region::handle() {
    const std::lock_guard lock(driver_);
    if (!hosts_) {
        auto hosts = std::make_unique<AttachedHosts>(*this, memory(), home_, holds_);
        watch(hosts->descriptor(), hosts_tag);
        hosts_ = std::move(hosts);
        hosts_->start();
    }
    return hosts_->handle();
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

// The hosts come last, since answering one may handle the ports' events again.
void Region::handle_events() noexcept {
    if (!handle_own_events())
        return;
    hosts_->handle_events();
    for (const auto &port : ports_)
        if (JobQueue *jobs = port->jobs())
            jobs->report_finished();
}

bool Region::handle_own_events() noexcept {
    bool from_hosts = false;
    std::array<epoll_event, max_ports + 2> events{};
    const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
    for (const epoll_event &event : std::span(events).first(std::max(count, 0))) {
        had_event_ = true;
        if (event.data.u32 == faults_tag)
            holds_.take_faults(home_);
        from_hosts |= event.data.u32 == hosts_tag;
        for (const auto &port : ports_)
            if (port->index() == event.data.u32)
                port->handle_events(events_.get());
    }
    return from_hosts;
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
    // After a fault, the thread that made it needs a processor more than we do. So does another
    // host for which a device is waiting.
    if (live == 0 || holds_.deadline() != never || holds_.awaits_hosts())
        return Driver::IdlePolicy::rest;
    return beside_us == 0 ? Driver::IdlePolicy::spin : Driver::IdlePolicy::crowded;
}

bool Region::handles_kernel_faults() const noexcept {
    return holds_.guard() != nullptr && holds_.guard()->handles_kernel_faults();
}

uint64_t Region::restore_unused_pages() noexcept {
    if (PageGuard *guard = holds_.guard())
        guard->restore_unused(home_);
    return hosts_ ? hosts_->fence() : 0;
}

bool Region::hosts_confirmed(uint64_t ticket) const noexcept {
    return ticket == 0 || hosts_->confirmed(ticket);
}

bool Region::hold(Lines lines, Access access) {
    const std::lock_guard lock(driver_);
    Holds::Hold &hold = holds_.acquire(lines, access);
    driver_.step();
    driver_.await([&] { return hold.granted; });
    hold.seen = true;
    return !home_.poisoned().touch(hold.lines);
}

bool Region::unhold(Lines lines, Access access) {
    const std::lock_guard lock(driver_);
    const bool held = holds_.release(home_, lines, access);
    driver_.step();
    return held;
}

std::vector<uint64_t> Region::poisoned() {
    const std::lock_guard lock(driver_);
    handle_own_events(); // so that a caller who has seen a device die is told what it took
    return home_.poisoned().offsets_below(bytes().size());
}

void Region::unpoison(Lines lines) {
    const std::lock_guard lock(driver_);
    home_.clear_poison(lines);
    restore_unused_pages();
    if (hosts_) // The caller may tell another host at once that the lines can be used.
        driver_.await([this, ticket = hosts_->last_ticket()] { return hosts_->confirmed(ticket); });
}

CounterSet Region::count() {
    const std::lock_guard lock(driver_);
    return totals();
}

CounterSet Region::totals() const {
    CounterSet totals = closed_ports_;
    for (const auto &port : ports_)
        port->count(totals);
    totals.add_efficiency();
    totals.add(home_);
    totals.add("page_faults", holds_.faults());
    totals.add("attached_hosts", hosts_ ? hosts_->count() : 0);
    return totals;
}

CounterSet Region::count(unsigned port) {
    const std::lock_guard lock(driver_);
    return totals(port);
}

CounterSet Region::totals(unsigned port) const {
    CounterSet totals;
    find_port(port)->count(totals);
    totals.add_efficiency();
    return totals;
}

Breakdown Region::port_time(unsigned port) {
    const std::lock_guard lock(driver_);
    return find_port(port)->time();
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
    return bytes().size() + port * queue_bytes;
}

std::span<JobRecord> Region::job_records(unsigned port) noexcept {
    return {reinterpret_cast<JobRecord *>(unguarded() + queue_offset(port)),
            JobRecord::queue_depth};
}

std::shared_ptr<Port> Region::open_port(Descriptor socket, const LinkSettings &link) {
    link.validate();
    const std::lock_guard lock(driver_);
    unsigned index = 0;
    while (std::ranges::find(ports_, index, &Port::index) != ports_.end())
        ++index;
    if (index == max_ports)
        throw Error(ENOSPC, "all 8 ports of the region are taken");
    const Handshake handshake{Handshake::current_version, bytes().size(), queue_offset(index),
                              link};
    const auto port = std::make_shared<Port>(index, std::move(socket), handshake, home_, driver_);
    if (trace_)
        port->connection().link().observe(&trace_->tap(index));
    watch(port->descriptor(), index);
    return ports_.emplace_back(port);
}

std::shared_ptr<Port> Region::port(unsigned index) {
    const std::lock_guard lock(driver_);
    return find_port(index);
}

std::shared_ptr<Port> Region::find_port(unsigned index) const {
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
    had_event_ = true;
    if (const uint64_t ticket = restore_unused_pages(); !hosts_confirmed(ticket))
        driver_.await([&] { return hosts_confirmed(ticket); }, limit);
}

} // namespace softhfi::cxl
