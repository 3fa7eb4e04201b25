#include "prov/ofi/domain.hpp"

#include "prov/ofi/address_vector.hpp"
#include "prov/ofi/calls.hpp"
#include "prov/ofi/extension.hpp"
#include "prov/ofi/memory_region.hpp"
#include "prov/ofi/sets.hpp"

#include <thread>

namespace softhfi::ofi {
namespace {

using namespace std::chrono_literals;

// On a crowded host, polling yields soon if the last yield found somebody else to run, and
// otherwise late enough that its system call adds little to latency.
constexpr uint64_t polls_if_others_wait = 4;
constexpr uint64_t polls_if_alone = 512;
constexpr Time yield_that_switched = 2us;
constexpr int most_polls_a_read = 4;

constinit std::atomic<size_t> domains_in_use{0}; // each probably has a thread that polls it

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
    : handle(*this, FI_CLASS_DOMAIN, context), fabric(parent),
      attributes(accept_info(info, parent.version)),
      gate(*this,
           attributes->domain_attr->threading == FI_THREAD_DOMAIN ? Locking::none : Locking::spin) {
    handle.fid.ops = &domain_ops;
    handle.fid.mr = &region_ops;
    if (attributes->domain_attr->data_progress == FI_PROGRESS_AUTO)
        attend();
}

Domain::~Domain() = default;

void Domain::bind(fid &other, uint64_t flags) {
    auto *queue = as<EventQueue>(&other);
    require(queue != nullptr, FI_EINVAL, "only an event queue can be bound to a domain");
    const ControlVisit visit(gate);
    events = Held(*queue);
    announces_regions = (flags & FI_REG_MR) != 0;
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

void Domain::add(Station &station) {
    domains_in_use += stations_.empty() ? 1 : 0;
    monitor_.open(service);
    stations_.push_back(&station);
    engines_.push_back(station.engine());
    choose_only_engine();
    judge_crowding();
}

void Domain::remove(Station &station) noexcept {
    std::erase(engines_, station.engine());
    choose_only_engine();
    if (std::erase(stations_, &station) > 0 && stations_.empty())
        --domains_in_use;
}

const Topology &Domain::topology() {
    return topology_ ? *topology_ : topology_.emplace();
}

void Domain::attend() noexcept {
    gate.attend();
    service.hurry();
}

const psm::Sink &Domain::sink_for(psm::CompletionQueue *queue, psm::Tally *tally) {
    const auto found = std::ranges::find_if(
        sinks_, [&](const psm::Sink &sink) { return sink.queue == queue && sink.tally == tally; });
    return found != sinks_.end() ? *found : sinks_.emplace_back(psm::Sink{queue, tally});
}

void Domain::forget(const void *queue_or_tally) noexcept {
    for (psm::Sink &sink : sinks_) {
        sink.queue = sink.queue == queue_or_tally ? nullptr : sink.queue;
        sink.tally = sink.tally == queue_or_tally ? nullptr : sink.tally;
    }
}

void Domain::errand_due() noexcept {
    has_errands_ = true;
    choose_only_engine();
    service.hurry();
}

void Domain::choose_only_engine() noexcept {
    only_engine_ = engines_.size() == 1 && !has_errands_ ? engines_.front() : nullptr;
}

bool Domain::progress_all() noexcept {
    bool moved = false;
    for (psm::Engine *engine : engines_)
        moved |= engine->progress();
    return (has_errands_ && run_errands()) || moved;
}

bool Domain::run_errands() noexcept {
    bool moved = triggers.run();
    bool collecting = false;
    for (Station *station : stations_) {
        moved |= station->collectives.progress(*station->engine());
        collecting |= station->collectives.busy();
    }
    has_errands_ = collecting || triggers.any_due();
    choose_only_engine();
    return moved;
}

bool Domain::tend() noexcept {
    bool moved = false;
    for (Station *station : stations_)
        moved |= station->tend();
    if (gate.take_enquiry()) [[unlikely]]
        monitor_.answer(stations_);
    judge_crowding();
    return (has_errands_ && run_errands()) || moved;
}

void Domain::rest() noexcept {
    for (psm::Engine *engine : engines_)
        engine->rest(gate.attended());
    if (has_errands_ && (run_errands() || triggers.any_due()))
        service.hurry();
}

void Domain::judge_crowding() noexcept {
    crowded_ = topology_ && (topology_->scarce() || domains_in_use > topology_->allowed_cpus() ||
                             std::ranges::any_of(engines_, &psm::Engine::crowded));
}

// A caller that finds no completion may give up its core, so this goes on with whatever is moving.
bool Domain::progress_in_crowd(const psm::CompletionQueue &awaited) noexcept {
    int fruitful_polls = 0;
    while (progress_all() && ++fruitful_polls < most_polls_a_read && awaited.entries.empty()) {
    }
    return fruitful_polls > 0;
}

bool Domain::count_poll(bool fruitful) noexcept {
    idle_polls_ = fruitful ? 0 : idle_polls_ + 1;
    if (idle_polls_ <= patience_.load(std::memory_order_relaxed))
        return false;
    idle_polls_ = 0;
    if (!engines_.empty())
        ++engines_.front()->counters.yields;
    return true;
}

void Domain::yield() noexcept {
    const Time start = SteadyClock().now();
    sched_yield();
    patience_.store(SteadyClock().now() - start > yield_that_switched ? polls_if_others_wait
                                                                      : polls_if_alone,
                    std::memory_order_relaxed);
}

Waitable::State Domain::look(bool to_sleep, const std::function<bool()> &has_news) {
    require(gate.enter(), FI_EOPBADSTATE, "this object belongs to the parent process");
    const bool moved = progress();
    const Waitable::State state = has_news() ? Waitable::State::news
                                  : moved    ? Waitable::State::moving
                                             : Waitable::State::still;
    if (state == Waitable::State::still && to_sleep) {
        service.hurry(); // its next look finds what a sender wrote just as we stopped watching
        gate.leave_to_sleep();
        return state;
    }
    const bool idle = should_yield(state != Waitable::State::still);
    gate.leave();
    if (idle)
        yield();
    return state;
}

bool Domain::progress_until(Time limit, const std::function<bool()> &done) {
    constexpr Time eagerness = 200us;
    constexpr Time longest_step = 20ms; // the rest of a longer one we spent stopped, not waiting
    auto step = [before = SteadyClock().now(), longest_step]() mutable {
        const Time now = SteadyClock().now();
        return std::min(now - std::exchange(before, now), longest_step);
    };
    for (Time waited{}; waited < limit; waited += step()) {
        {
            const ControlVisit visit(gate);
            if (done())
                return true;
            if (tend())
                continue;
        }
        std::this_thread::sleep_for(waited < eagerness ? 0us : 50us);
    }
    return false;
}

} // namespace softhfi::ofi
