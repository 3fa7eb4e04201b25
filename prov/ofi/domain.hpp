#pragma once

#include "prov/coll/triggers.hpp"
#include "prov/ofi/event_queue.hpp"
#include "prov/ofi/monitor.hpp"
#include "prov/ofi/poll_list.hpp"

#include <rdma/fi_domain.h>

namespace softhfi::ofi {

// The domain's gate guards every object opened from it, and progress on one is progress on all.
class Domain final : public Object, Gate::Client {
public:
    Domain(Fabric &parent, const fi_info *info, void *context);
    ~Domain() override;

    // The caller of these functions must hold the gate, unless a comment says otherwise.

    // Makes progress, and returns true if anything moved.
    [[gnu::always_inline]] bool progress() noexcept {
        return only_engine_ != nullptr ? only_engine_->progress() : progress_all();
    }
    [[gnu::always_inline]] bool progress_for(const psm::CompletionQueue &awaited) noexcept {
        if (crowded_) [[unlikely]]
            return progress_when_crowded(awaited);
        return progress();
    }
    void mark_work_pending() noexcept; // a collective has started, or triggered work is due
    void cancel(coll::Triggers::Queue work) noexcept;

    // Call after each poll. True if the caller, once out of the gate, should yield().
    bool should_yield(bool productive) noexcept { return crowded_ && count_poll(productive); }
    void yield() noexcept;

    // For a Waitable's check(). It takes the gate, makes progress, and asks is_ready().
    Waitable::State check(bool to_sleep, const std::function<bool()> &is_ready);
    // Takes the gate and makes progress until done() holds. False if `limit` passes first.
    bool progress_until(Time limit, const std::function<bool()> &done);

    void reserve_for_core(); // so that add() cannot fail
    void add(EndpointCore &core) noexcept;
    void remove(EndpointCore &core) noexcept;
    const Topology &topology();
    // Makes progress automatic from now on.
    void enable_auto_progress() noexcept;

    // A sink that lasts until the domain closes, or forget() empties it.
    const psm::Sink &sink_for(psm::CompletionQueue *queue, psm::CompletionHandler *handler);
    void forget(const void *queue_or_handler) noexcept;

    Handle<fid_domain> handle;
    const Held<Fabric> fabric;
    Host &host;
    const Info attributes;
    Gate gate;
    psm::RequestPool pool;
    psm::MemoryRegions regions;
    uint64_t last_key = 0; // the last memory region key that we chose
    coll::Triggers triggers;
    Held<EventQueue> events;
    bool posts_mr_events = false;

private:
    void bind(fid &other, uint64_t flags) override;
    void control(int command, void *argument) override;
    void open_ops(const char *name, uint64_t flags, void **ops) override;
    bool full_progress() noexcept override;
    void arm_wakeups() noexcept override;
    Time next_deadline() noexcept override;
    Timers timers() noexcept override;
    std::string report() override;
    void answer_report_requests() noexcept override;
    bool progress_exit() noexcept override;
    bool progress_all() noexcept;
    bool progress_when_crowded(const psm::CompletionQueue &awaited) noexcept;
    void choose_only_engine() noexcept;
    bool run_pending_work() noexcept;
    bool count_poll(bool productive) noexcept;
    void update_crowding() noexcept;

    psm::Engine *only_engine_ = nullptr; // set while it is all that needs progress
    PollList polled_{host};
    bool has_pending_work_ = false;
    bool crowded_ = false;
    uint64_t idle_polls_ = 0;
    std::atomic<uint64_t> polls_before_yield_{0}; // idle polls before a yield
    std::vector<EndpointCore *> cores_;
    std::shared_ptr<const Topology> topology_;
    std::list<psm::Sink> sinks_;
    Monitor monitor_;

public:
    const std::unique_ptr<Waker> service = host.serve(gate); // last, since it calls full_progress()
};

} // namespace softhfi::ofi
