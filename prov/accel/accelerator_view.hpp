#pragma once

#include "prov/cxl/host/job_queue.hpp"
#include "prov/cxl/host/region_view.hpp"

#include <sys/uio.h>

namespace softhfi::accel {

// Is told of each job's end, on any thread and under the region's lock, so it must not wait for a
// thread that may be touching the region.
class Completions {
public:
    virtual void complete(void *context, int error, const char *why) noexcept = 0;
    virtual void lines_lost(const char *why) noexcept = 0;

protected:
    ~Completions() = default;
};

// An accelerator as one host has it: the Accelerator that it started, or an AttachedAccelerator.
class AcceleratorView : protected cxl::Submitter {
public:
    AcceleratorView(const AcceleratorView &) = delete;
    AcceleratorView &operator=(const AcceleratorView &) = delete;
    virtual ~AcceleratorView() = default;

    [[nodiscard]] virtual unsigned port() const noexcept = 0;
    [[nodiscard]] virtual pid_t pid() const noexcept = 0;

    void submit(std::string_view kernel, std::span<const iovec> buffers,
                std::span<const uint64_t> parameters, void *context);
    void cancel(void *context);
    cxl::Breakdown job_time(void *context); // of this host's last job that ended with that context

protected:
    AcceleratorView(cxl::RegionView &region, Completions &completions) noexcept
        : view_(region), completions_(completions) {}

    void job_ended(void *context, int error, const char *why,
                   const cxl::Breakdown *time) noexcept final;
    void lines_lost(const char *why) noexcept final { completions_.lines_lost(why); }

private:
    struct JobTime {
        void *context;
        cxl::Breakdown time;
    };

    // These have the region's lock.
    virtual void send(const cxl::JobRecord &record, void *context) = 0;
    virtual bool send_cancel(void *context) = 0; // false if there is no such unfinished job

    cxl::RegionView &view_;
    Completions &completions_;
    std::deque<JobTime> times_; // of the last jobs, oldest first
};

} // namespace softhfi::accel
