// The host's side of an accelerator: a device process, and its queue of jobs.
//
//   host                                  device
//   fills a record; CXL.io job --------->
//                                         reads the record and the inputs, writes the results
//                  <--------------------- CXL.io job_done, with an errno value
//
// If the device dies, every unfinished job ends with ECONNRESET. If there is none to report that
// modified lines were lost, lines_lost() reports it.
#pragma once

#include "prov/accel/process.hpp"
#include "prov/cxl/host/region.hpp"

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

// How long a device's program may take to start. OpenCL drivers can take many seconds.
constexpr Time usual_start_limit = std::chrono::minutes(2);

struct Description {
    std::string name;
    std::string kernels;
    std::string text;
};
std::vector<Description> list_accelerators(const std::string &program,
                                           Time start_limit = usual_start_limit);

struct Options {
    std::string program;
    std::string name; // empty or zero: the program's default
    size_t threads = 0;
    size_t cache_bytes = 0;
    cxl::LinkSettings link;
    Time start_limit = usual_start_limit;
};

class Accelerator final : private cxl::JobListener {
public:
    Accelerator(cxl::Region &region, const Options &options, Completions &completions);
    virtual ~Accelerator();

    [[nodiscard]] unsigned port() const noexcept { return port_->index(); }
    [[nodiscard]] pid_t pid() const noexcept { return process_->pid(); }

    // A faulty job is sent as it is, and it is the device that refuses it.
    void submit(std::string_view kernel, std::span<const iovec> buffers,
                std::span<const uint64_t> parameters, void *context);
    void cancel(void *context);
    cxl::Breakdown job_time(void *context); // of the last job that ended with that context

private:
    struct JobTime {
        void *context;
        cxl::Breakdown time;
    };

    void job_done(size_t job_id, int error) override;
    void device_lost(const std::string &why, size_t poisoned_lines) noexcept override;
    void end(size_t job_id, int error, const char *why) noexcept;

    cxl::Region &region_;
    Completions &completions_;
    std::shared_ptr<cxl::Port> port_;
    std::optional<Process> process_;
    std::vector<uint8_t> unfinished_; // job ids, oldest first
    std::vector<uint8_t> free_;
    std::array<void *, cxl::JobRecord::queue_depth> contexts_{};
    std::deque<JobTime> times_; // of the last jobs, oldest first
    bool closing_ = false;      // unfinished jobs then give no completion
};

} // namespace softhfi::accel
