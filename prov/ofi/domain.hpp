#pragma once

#include "prov/base/service_thread.hpp"
#include "prov/base/topology.hpp"
#include "prov/coll/triggers.hpp"
#include "prov/ofi/event_queue.hpp"
#include "prov/ofi/monitor.hpp"

#include <rdma/fi_domain.h>

namespace softhfi::ofi {

// Everything opened from a domain lies behind its gate, and progresses together.
class Domain final : public Object, Gate::Tenant {
public:
    Domain(Fabric &parent, const fi_info *info, void *context);
    ~Domain() override;

    // The rest needs the gate.

    // True if anything moved.
    [[gnu::always_inline]] bool progress() noexcept {
        return only_engine_ != nullptr ? only_engine_->progress() : progress_all();
    }
    [[gnu::always_inline]] bool progress_for(const psm::CompletionQueue &awaited) noexcept {
        if (crowded_) [[unlikely]]
            return progress_in_crowd(awaited);
        return progress();
    }
    void errand_due() noexcept; // a collective has started, or triggered work is due

    // Call after each poll. True if the caller, once out of the gate, should yield().
    bool should_yield(bool fruitful) noexcept { return crowded_ && count_poll(fruitful); }
    void yield() noexcept;

    // For a Waitable's look(). It takes the gate, makes progress, and asks has_news().
    Waitable::State look(bool to_sleep, const std::function<bool()> &has_news);
    // Takes the gate and makes progress until done() holds. False if `limit` passes first.
    bool progress_until(Time limit, const std::function<bool()> &done);

    void add(Station &station);
    void remove(Station &station) noexcept;
    const Topology &topology();
    // Makes progress automatic from now on.
    void attend() noexcept;

    // A sink that lasts until the domain closes, or forget() empties it.
    const psm::Sink &sink_for(psm::CompletionQueue *queue, psm::Tally *tally);
    void forget(const void *queue_or_tally) noexcept;

    Handle<fid_domain> handle;
    const Held<Fabric> fabric;
    const Info attributes;
    Gate gate;
    psm::Stock stock;
    psm::Regions regions;
    uint64_t last_key = 0; // of the regions whose keys we choose
    coll::Triggers triggers;
    Held<EventQueue> events;
    bool announces_regions = false;

private:
    void bind(fid &other, uint64_t flags) override;
    void control(int command, void *argument) override;
    void open_ops(const char *name, uint64_t flags, void **ops) override;
    bool tend() noexcept override;
    void rest() noexcept override;
    bool progress_all() noexcept;
    bool progress_in_crowd(const psm::CompletionQueue &awaited) noexcept;
    void choose_only_engine() noexcept;
    bool run_errands() noexcept;
    bool count_poll(bool fruitful) noexcept;
    void judge_crowding() noexcept;

    psm::Engine *only_engine_ = nullptr; // set while it is all that needs progress
    std::vector<psm::Engine *> engines_;
    bool has_errands_ = false;
    bool crowded_ = false;
    uint64_t idle_polls_ = 0;
    std::atomic<uint64_t> patience_{0}; // idle polls before a yield
    std::vector<Station *> stations_;
    std::optional<Topology> topology_;
    std::list<psm::Sink> sinks_;
    Monitor monitor_;

public:
    Service service{gate}; // last, since it calls tend()
};

} // namespace softhfi::ofi
