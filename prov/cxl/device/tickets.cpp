// Accesses that a program starts, and collects later by their tickets.
//
// Whether a poll finds an access done is decided in modelled time, so that a kernel takes the same
// path in every run. If the model says that it is done, the poll waits for the emulation to agree.
#include "prov/cxl/device/device.hpp"

namespace softhfi::cxl {
namespace {

constexpr size_t max_tickets = 65536;
constexpr double poll_ns = 1;
constexpr Time return_time = std::chrono::microseconds(500);
// A poll waits this long for a line that the host has acquired, once for each access.
constexpr Time poll_patience = std::chrono::seconds(1);

} // namespace

// The entry is made first, so that nothing can fail once the cache points at it. It joins the
// others only when it has a schedule, since other threads run while its requests are sent.
Device::Tickets Device::new_ticket() {
    if (started_.size() >= max_tickets)
        throw Error(EAGAIN, "65536 accesses have been started and not collected");
    do
        ++last_ticket_;
    while (last_ticket_ == 0 || started_.contains(last_ticket_));
    uses_tickets_.store(true, std::memory_order_relaxed);
    Tickets fresh;
    fresh[last_ticket_].outcome.ticket = last_ticket_;
    return fresh;
}

uint32_t Device::start(std::span<const RangeOperation> ranges) {
    const std::lock_guard lock(driver_);
    check_host();
    Tickets fresh = new_ticket();
    Started &access = fresh.begin()->second;
    Work work;
    for (RangeOperation range : ranges)
        begin(range, access.outcome, work);
    if (gone_)
        access.outcome.error = ENOTCONN;
    access.schedule = schedule_of(access.outcome, work);
    started_.merge(fresh);
    // The program will soon be back, so the requests wait to leave with its next ones, and the host
    // need not wake our thread for each answer. That thread takes over if the program stays away.
    expected_back_ = monotonic_now() + return_time;
    connection_.disarm_wakeup();
    return access.outcome.ticket;
}

// The bytes move at once, since the memory serves one transfer at a time. Only its time overlaps.
uint32_t Device::start_memory(Request request, uint64_t offset, std::byte *bytes, uint64_t length) {
    check_memory(offset, length);
    const std::lock_guard turn(memory_turn_);
    const std::lock_guard lock(driver_);
    Tickets fresh = new_ticket();
    Started &access = fresh.begin()->second;
    access.schedule = clock_.timeline().start(transfer({request, offset, length, bytes}));
    started_.merge(fresh);
    return access.outcome.ticket;
}

Device::Started &Device::started(uint64_t ticket) {
    const auto found =
        ticket <= UINT32_MAX ? started_.find(static_cast<uint32_t>(ticket)) : started_.end();
    if (found == started_.end())
        throw Error(EINVAL, "that is not the ticket of an access that has yet to be collected");
    return found->second;
}

void Device::settle(Started &access) noexcept {
    if (!std::exchange(access.settled, true))
        clock_.timeline().add_snoops(access.schedule, access.outcome.snooped);
}

// Looks the ticket up each time, because another thread may collect it while we wait.
bool Device::await_answers(uint32_t ticket, Time timeout) {
    return driver_.await(
        [&] {
            const auto found = started_.find(ticket);
            return found == started_.end() || found->second.outcome.pending == 0;
        },
        timeout);
}

bool Device::collect(uint64_t ticket, bool wait) {
    const std::lock_guard lock(driver_);
    Timeline &timeline = clock_.timeline();
    Started *access = &started(ticket);
    if (!access->settled && (wait || timeline.now_ns() >= access->schedule.end_ns)) {
        const Time patience = std::exchange(access->overdue, true) ? Time{} : poll_patience;
        if (!await_answers(access->outcome.ticket, wait ? never : patience))
            return false;
        access = &started(ticket);
        settle(*access);
    }
    if (!wait && timeline.now_ns() < access->schedule.end_ns) {
        timeline.wait_for(access->schedule, poll_ns);
        return false;
    }
    timeline.wait_for(access->schedule);
    const int error = access->outcome.error;
    started_.erase(static_cast<uint32_t>(ticket));
    check_outcome(error);
    return true;
}

// Threads may end jobs at the same time, and each must wait for every access.
void Device::finish_accesses() {
    if (!uses_tickets_.load(std::memory_order_relaxed))
        return;
    const std::lock_guard lock(driver_);
    std::vector<uint32_t> tickets;
    for (const auto &[ticket, access] : started_)
        if (!access.finished)
            tickets.push_back(ticket);
    int error = 0;
    for (const uint32_t ticket : tickets) {
        await_answers(ticket, never);
        if (const auto found = started_.find(ticket); found != started_.end()) {
            found->second.finished = true;
            settle(found->second);
            clock_.timeline().wait_for(found->second.schedule);
            error = error != 0 ? error : found->second.outcome.error;
        }
    }
    check_outcome(error);
}

} // namespace softhfi::cxl
