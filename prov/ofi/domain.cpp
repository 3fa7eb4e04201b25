#include "prov/ofi/domain.hpp"

#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/calls.hpp"
#include "prov/ofi/extension.hpp"
#include "prov/ofi/memory_region.hpp"
#include "prov/ofi/sets.hpp"

#include <bit>

namespace softhfi::ofi {
namespace {

using namespace std::chrono_literals;

// On a crowded host, an idle poller yields the CPU. It does so after a few polls if its last yield
// switched to another thread. Otherwise it waits long enough that the system call adds little to
// latency.
constexpr uint64_t polls_if_others_wait = 4;
constexpr uint64_t polls_if_alone = 512;
constexpr Time yield_that_switched = 2us;
constexpr int most_polls_a_read = 4;

int open_endpoint(fid_domain *domain, fi_info *info, fid_ep **endpoint, uint64_t flags,
                  void *context) noexcept {
    return flags != 0 ? -FI_EBADFLAGS
                      : open<Endpoint>(endpoint, owner<Domain>(domain), FI_CLASS_EP, info, context);
}

constinit fi_ops_domain domain_ops{
    .size = sizeof(fi_ops_domain),
    .av_open =
        [](fid_domain *domain, fi_av_attr *attributes, fid_av **vector, void *context) {
            return open<AddressVector>(vector, owner<Domain>(domain), attributes, context);
        },
    .cq_open =
        [](fid_domain *domain, fi_cq_attr *attributes, fid_cq **queue, void *context) {
            return open<CompletionQueue>(queue, owner<Domain>(domain), attributes, context);
        },
    .endpoint = [](fid_domain *domain, fi_info *info, fid_ep **endpoint,
                   void *context) { return open_endpoint(domain, info, endpoint, 0, context); },
    .scalable_ep =
        [](fid_domain *domain, fi_info *info, fid_ep **endpoint, void *context) {
            return open<Endpoint>(endpoint, owner<Domain>(domain), FI_CLASS_SEP, info, context);
        },
    .cntr_open =
        [](fid_domain *domain, fi_cntr_attr *attributes, fid_cntr **counter, void *context) {
            return open<Counter>(counter, owner<Domain>(domain), attributes, context);
        },
    .poll_open = [](fid_domain *domain, fi_poll_attr *,
                    fid_poll **set) { return open<PollSet>(set, owner<Domain>(domain)); },
    .stx_ctx =
        [](fid_domain *domain, fi_tx_attr *, fid_stx **shared, void *context) {
            return open<SharedTransmit>(shared, owner<Domain>(domain), context);
        },
    .srx_ctx =
        [](fid_domain *domain, fi_rx_attr *attributes, fid_ep **shared, void *context) {
            return open<Endpoint>(shared, owner<Domain>(domain), attributes, context);
        },
    .query_atomic = query_atomic,
    .query_collective = query_collective,
    .endpoint2 = open_endpoint,
};

} // namespace

Domain::Domain(Fabric &parent, const fi_info *info, void *context)
    : handle(*this, FI_CLASS_DOMAIN, context), fabric(parent), host(parent.host),
      attributes(accept_info(info, parent.version)),
      gate(*this,
           attributes->domain_attr->threading == FI_THREAD_DOMAIN ? Locking::none : Locking::spin) {
    handle.fid.ops = &domain_ops;
    handle.fid.mr = &mr_ops;
    if (attributes->domain_attr->data_progress == FI_PROGRESS_AUTO)
        enable_auto_progress();
}

Domain::~Domain() = default;

void Domain::bind(fid &other, uint64_t flags) {
    auto *queue = as<EventQueue>(&other);
    require(queue != nullptr, FI_EINVAL, "only an event queue can be bound to a domain");
    const ControlLock lock(gate);
    events = Held(*queue);
    posts_mr_events = (flags & FI_REG_MR) != 0;
}

void Domain::control(int command, void *argument) {
    if (command == FI_QUEUE_WORK || command == FI_CANCEL_WORK || command == FI_FLUSH_WORK)
        control_work(*this, command, argument);
    else if (command == FI_MAP_RAW_MR)
        map_raw_key(*static_cast<struct fi_mr_map_raw *>(argument));
    else if (command != FI_UNMAP_KEY)
        refuse();
}

void Domain::open_ops(const char *name, uint64_t flags, void **ops) {
    void *extension = extension_named(name);
    if (extension == nullptr)
        refuse();
    require(flags == 0 && ops != nullptr, FI_EINVAL,
            "fi_open_ops takes no flags, and needs a place");
    *ops = extension;
}

void Domain::reserve_for_core() {
    cores_.reserve(std::bit_ceil(cores_.size() + 1));
}

void Domain::add(EndpointCore &core) noexcept {
    host.domains_in_use += cores_.empty() ? 1 : 0;
    monitor_.open(host, *service);
    cores_.push_back(&core);
    polled_.add(core.poll_entry, *core.engine());
    choose_only_engine();
    update_crowding();
}

void Domain::remove(EndpointCore &core) noexcept {
    polled_.remove(core.poll_entry);
    choose_only_engine();
    std::erase(cores_, &core);
    host.domains_in_use -= cores_.empty() ? 1 : 0;
}

const Topology &Domain::topology() {
    if (!topology_)
        topology_ = host.topology();
    return *topology_;
}

void Domain::enable_auto_progress() noexcept {
    gate.enable_auto_progress();
    service->wake_soon();
}

const psm::Sink &Domain::sink_for(psm::CompletionQueue *queue, psm::CompletionHandler *handler) {
    const auto found = std::ranges::find_if(sinks_, [&](const psm::Sink &sink) {
        return sink.queue == queue && sink.handler == handler;
    });
    return found != sinks_.end() ? *found : sinks_.emplace_back(psm::Sink{queue, handler});
}

void Domain::forget(const void *queue_or_handler) noexcept {
    for (psm::Sink &sink : sinks_) {
        sink.queue = sink.queue == queue_or_handler ? nullptr : sink.queue;
        sink.handler = sink.handler == queue_or_handler ? nullptr : sink.handler;
    }
}

void Domain::mark_work_pending() noexcept {
    has_pending_work_ = true;
    choose_only_engine();
    service->wake_soon();
}

void Domain::cancel(coll::Triggers::Queue work) noexcept {
    triggers.fail(std::move(work), FI_ECANCELED);
    triggers.run();
    if (triggers.any_due())
        mark_work_pending();
}

void Domain::choose_only_engine() noexcept {
    only_engine_ = has_pending_work_ ? nullptr : polled_.only_engine();
}

bool Domain::progress_all() noexcept {
    const bool moved = polled_.progress();
    return (has_pending_work_ && run_pending_work()) || moved;
}

bool Domain::run_pending_work() noexcept {
    bool moved = triggers.run();
    bool collecting = false;
    for (EndpointCore *core : cores_) {
        moved |= core->collectives.progress(*core->engine());
        collecting |= core->collectives.busy();
    }
    has_pending_work_ = collecting || triggers.any_due();
    choose_only_engine();
    return moved;
}

bool Domain::full_progress() noexcept {
    const bool moved = polled_.full_progress();
    if (gate.take_report_request()) [[unlikely]]
        answer_report_requests();
    update_crowding();
    return (has_pending_work_ && run_pending_work()) || moved;
}

Time Domain::next_deadline() noexcept {
    return has_pending_work_ ? Time::min() : polled_.next_deadline();
}

Timers Domain::timers() noexcept {
    Timers next{triggers.any_due() ? Time{} : Time::max()};
    for (const EndpointCore *core : cores_)
        next.include(core->engine()->timers());
    return next;
}

std::string Domain::report() {
    return monitor_.report(cores_, host.now());
}

void Domain::answer_report_requests() noexcept {
    monitor_.answer(cores_, host.now());
    for (const EndpointCore *core : cores_)
        core->answer_stop_probes();
}

bool Domain::progress_exit() noexcept {
    bool done = true;
    for (EndpointCore *core : cores_)
        done &= core->progress_exit();
    return done;
}

void Domain::arm_wakeups() noexcept {
    for (const PollList::Entry &entry : polled_.awake())
        entry.engine->arm_wakeups(gate.auto_progress());
    if ((has_pending_work_ && (run_pending_work() || triggers.any_due())) || polled_.soon_due())
        service->wake_soon();
}

void Domain::update_crowding() noexcept {
    // An observer must hear of each poll, and they are counted only in a crowd.
    crowded_ =
        gate.observer() != nullptr ||
        (topology_ && (topology_->scarce() || host.domains_in_use > topology_->allowed_cpus()));
    for (const PollList::Entry &entry : polled_.awake())
        crowded_ |= entry.engine->transport.crowded();
}

// A caller that finds no completion may yield its core, so this polls again while anything moves.
bool Domain::progress_when_crowded(const psm::CompletionQueue &awaited) noexcept {
    int productive_polls = 0;
    while (progress_all() && ++productive_polls < most_polls_a_read && awaited.entries.empty()) {
    }
    return productive_polls > 0;
}

bool Domain::count_poll(bool productive) noexcept {
    if (Gate::Observer *observer = gate.observer()) {
        observer->polled(productive);
        return false;
    }
    idle_polls_ = productive ? 0 : idle_polls_ + 1;
    if (idle_polls_ <= polls_before_yield_.load(std::memory_order_relaxed))
        return false;
    idle_polls_ = 0;
    if (!cores_.empty())
        ++cores_.front()->engine()->counters.yields;
    return true;
}

void Domain::yield() noexcept {
    const Time start = host.now();
    host.yield();
    polls_before_yield_.store(host.now() - start > yield_that_switched ? polls_if_others_wait
                                                                       : polls_if_alone,
                              std::memory_order_relaxed);
}

Waitable::State Domain::check(bool to_sleep, const std::function<bool()> &is_ready) {
    require(gate.enter(), FI_EOPBADSTATE, "this object belongs to the parent process");
    const bool moved = progress();
    const Waitable::State state = is_ready() ? Waitable::State::ready
                                  : moved    ? Waitable::State::progressing
                                             : Waitable::State::idle;
    if (state == Waitable::State::idle && to_sleep) {
        // The service thread must poll once more, since a sender may have written just now.
        service->wake_soon();
        gate.leave_to_sleep();
        return state;
    }
    const bool yields = should_yield(state != Waitable::State::idle);
    gate.leave();
    if (yields)
        yield();
    return state;
}

bool Domain::progress_until(Time limit, const std::function<bool()> &done) {
    constexpr Time spin_time = 200us;
    constexpr Time longest_step = 20ms; // a longer step means that this process was stopped
    auto step = [this, before = host.now(), longest_step]() mutable {
        const Time now = host.now();
        return std::min(now - std::exchange(before, now), longest_step);
    };
    for (Time waited{}; waited < limit; waited += step()) {
        {
            const ControlLock lock(gate);
            if (done())
                return true;
            if (full_progress())
                continue;
        }
        host.wait_until(host.now() + (waited < spin_time ? 0us : 50us));
    }
    return false;
}

} // namespace softhfi::ofi
