#include "prov/ofi/poll_list.hpp"

#include "prov/ofi/endpoint_core.hpp"

#include <sys/epoll.h>

namespace softhfi::ofi {
namespace {

using namespace std::chrono_literals;

constexpr Time idle_before_rest = 1ms;
constexpr Time short_rest = 32ms; // the service thread may be late by more
constexpr Time longest_rest = 1s; // its counters are written out this often
// Looking at the sleepers takes a system call, so a busy poller does it only this often.
constexpr Time look_interval = 10us;

// Keepalives and acknowledgements are left out, since they do not show that an endpoint is in use.
uint64_t operations_of(const Counters &counters) noexcept {
    return counters.tiny_sent + counters.short_sent + counters.eager_sent +
           counters.rendezvous_sent + counters.messages_received + counters.rma_writes +
           counters.rma_reads + counters.atomics + counters.remote_accesses +
           counters.sdma_requests;
}

// A modelled clock runs slower than ours, so its endpoints merely wake early.
Time time_until_due(psm::Engine &engine) noexcept {
    const Time now = engine.transport.clock().now();
    return std::clamp(engine.next_deadline(), now, now + longest_rest) - now;
}

} // namespace

PollList::Entry::Entry(EndpointCore &owner)
    : Hook{}, core(owner), node_(Sleepers{{Time{}, this}}.extract(Time{})) {}

void PollList::Entry::resume_polling() noexcept {
    list_->watch_descriptors(*this, EPOLL_CTL_DEL);
    node_ = list_->sleepers_.extract(place_);
    list_->awake_.push_back(*this);
}

void PollList::add(Entry &entry, psm::Engine &engine) noexcept {
    entry.list_ = this;
    entry.engine = &engine;
    awake_.push_back(entry);
    ++size_;
}

void PollList::remove(Entry &entry) noexcept {
    entry.engine->transport.resume();
    List<Entry>::remove(entry);
    --size_;
    while (size_ <= most_always_polled && !sleepers_.empty())
        sleepers_.begin()->second->engine->transport.resume();
}

bool PollList::soon_due() const noexcept {
    return !sleepers_.empty() && sleepers_.begin()->first <= short_rests_end_;
}

Time PollList::next_deadline() noexcept {
    const Time now = clock_.now();
    Time next = sleepers_.empty() ? Time::max() : sleepers_.begin()->first;
    for (const Entry &entry : awake_)
        next = std::min(next, now + time_until_due(*entry.engine));
    return next;
}

bool PollList::full_progress() noexcept {
    bool moved = false;
    for (const Entry &entry : awake_)
        moved |= entry.core.full_progress();
    return (size_ > most_always_polled && review(true)) || moved;
}

bool PollList::review(bool thoroughly) noexcept {
    const Time now = clock_.now();
    if (!thoroughly && now < next_look_)
        return false;
    next_look_ = now + look_interval;
    const bool moved = wake_those_due(now);
    for (Entry &entry : awake_) {
        const uint64_t operations = operations_of(entry.engine->counters);
        if (std::exchange(entry.operations_, operations) != operations)
            entry.idle_since_ = now;
        else if (now - entry.idle_since_ >= idle_before_rest)
            rest(entry, now);
    }
    return moved;
}

bool PollList::wake_those_due(Time now) noexcept {
    bool moved = false;
    while (!sleepers_.empty() && sleepers_.begin()->first <= now)
        moved |= sleepers_.begin()->second->core.full_progress();
    std::array<epoll_event, 64> events; // NOLINT: epoll_wait() fills it
    for (int count = events.size(); count == events.size() && !sleepers_.empty();) {
        count = epoll_wait(events_.get(), events.data(), events.size(), 0);
        for (const epoll_event &event :
             std::span(events).first(static_cast<size_t>(std::max(count, 0))))
            moved |= static_cast<Entry *>(event.data.ptr)->core.full_progress();
    }
    return moved;
}

void PollList::rest(Entry &entry, Time now) noexcept {
    psm::Engine &engine = *entry.engine;
    if (!engine.rest(entry))
        return;
    entry.node_.key() = now + time_until_due(engine);
    if (entry.node_.key() < now + short_rest)
        short_rests_end_ = std::max(short_rests_end_, entry.node_.key());
    entry.place_ = sleepers_.insert(std::move(entry.node_));
    List<Entry>::remove(entry);
    if (!watch_descriptors(entry, EPOLL_CTL_ADD)) {
        entry.idle_since_ = now + longest_rest;
        engine.transport.resume();
    }
}

bool PollList::watch_descriptors(Entry &entry, int operation) noexcept try {
    if (!events_)
        events_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &entry}};
    bool done = true;
    for (const int fd : entry.engine->transport.descriptors())
        done &= fd < 0 || epoll_ctl(events_.get(), operation, fd, &event) == 0;
    return done;
} catch (const std::bad_alloc &) {
    return false;
}

} // namespace softhfi::ofi
