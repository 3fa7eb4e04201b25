#include "prov/cxl/device/job_clock.hpp"

namespace softhfi::cxl {

JobClock::JobClock(const LinkSettings &link, LinkMemory::Times &shown)
    : timeline_(link), shown_(shown),
      signal_ns_(link.timed != 0 ? whole_ticks(timeline_.cost(Exchange::doorbell).latency_ns) : 0),
      job_starts_(JobRecord::queue_depth) {}

void JobClock::signal_host() noexcept {
    signal_arrival_ns_ = timeline_.now_ns() + signal_ns_;
    Breakdown on_arrival = timeline_.elapsed();
    on_arrival[Cause::latency] += signal_ns_;
    shown_.port.store(on_arrival);
}

void JobClock::wait_for_signal() noexcept {
    timeline_.spend(Cause::latency, std::max(signal_arrival_ns_ - timeline_.now_ns(), 0.0));
}

// Snoops arrive whenever the host's threads run. They are charged here, where the program
// itself has put them in order with the device.
void JobClock::let_host_work(Snooped answered) noexcept {
    wait_for_signal();
    Work work;
    work.add(Exchange::snoop, answered.lines - answered.dirty);
    work.add(Exchange::dirty_snoop, answered.dirty);
    if (!work.empty())
        timeline_.spend(Cause::snoops, timeline_.start(work).duration.total_ns());
}

void JobClock::hear_host(Snooped answered) noexcept {
    let_host_work(answered);
    timeline_.spend(Cause::latency, signal_ns_);
}

void JobClock::begin_job(size_t job_id, Snooped answered) noexcept {
    let_host_work(answered);
    shown_.jobs[job_id].prepare_to_store();
    job_starts_[job_id] = timeline_.elapsed();
    timeline_.spend(Cause::latency, signal_ns_);
}

void JobClock::end_job(size_t job_id) noexcept {
    signal_host();
    wait_for_signal();
    shown_.jobs[job_id].store(timeline_.elapsed() - job_starts_[job_id]);
}

} // namespace softhfi::cxl
