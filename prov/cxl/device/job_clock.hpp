#pragma once

#include "prov/cxl/link/connection.hpp"
#include "prov/cxl/link/timeline.hpp"

namespace softhfi::cxl {

// Keeps a device's modelled time across doorbells and jobs, and shows it to the host.
//
// The host's own work takes no modelled time. When the device waits for it, its turn lasts from the
// arrival of the device's last signal, through the snoops that it has sent, until its own signal
// has crossed the link.
class JobClock {
public:
    JobClock(const LinkSettings &link, LinkMemory::Times &shown);

    Timeline &timeline() noexcept { return timeline_; }

    void signal_host() noexcept; // the device does not wait for the signal to arrive
    void hear_host(Snooped answered) noexcept;
    void begin_job(size_t job_id, Snooped answered) noexcept;
    void end_job(size_t job_id) noexcept;

private:
    void let_host_work(Snooped answered) noexcept;
    void wait_for_signal() noexcept;

    Timeline timeline_;
    LinkMemory::Times &shown_;
    double signal_ns_;
    double signal_arrival_ns_ = 0;
    std::vector<Breakdown> job_starts_;
};

} // namespace softhfi::cxl
