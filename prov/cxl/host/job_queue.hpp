// An accelerator's jobs, from every host that submits them.
//
//   home                                  device
//   fills a record; CXL.io job --------->
//                                         reads the record and the inputs, writes the results
//                  <--------------------- CXL.io job_done, with an errno value
//
// If the device dies, every unfinished job ends with ECONNRESET. A submitter that has none, and so
// would not learn that modified lines were lost, is told by lines_lost().
#pragma once

#include "prov/cxl/link/breakdown.hpp"
#include "prov/cxl/link/io.hpp"

#include <deque>
#include <string>
#include <sys/types.h>
#include <vector>

namespace softhfi::cxl {

class Port;
class Region;

// Is told of its jobs' ends, on any thread and under the region's lock.
class Submitter {
public:
    // `time` is null if the device did not live to end the job.
    virtual void job_ended(void *context, int error, const char *why,
                           const Breakdown *time) noexcept = 0;
    virtual void lines_lost(const char *why) noexcept = 0;

protected:
    ~Submitter() = default;
};

// Every method needs the region's lock.
class JobQueue {
public:
    JobQueue(Region &region, Port &port, pid_t device);

    [[nodiscard]] pid_t device() const noexcept { return device_; }
    [[nodiscard]] size_t unfinished() const noexcept { return unfinished_.size(); }

    void join(Submitter &submitter) { submitters_.push_back(&submitter); }
    void leave(Submitter &submitter) noexcept; // cancels its jobs
    // Its unfinished jobs go on, and it is not told of their ends.
    void disown_jobs(Submitter &submitter) noexcept;

    // A faulty job is sent as it is, and it is the device that refuses it.
    void submit(const JobRecord &record, Submitter &submitter, void *context);
    bool cancel(Submitter &submitter, void *context); // false if it has no such unfinished job

    // Reports the ends of jobs that have waited for other hosts to restore their pages.
    void report_finished() noexcept;

    // For the port.
    void job_done(size_t job_id, int error); // throws if there is no such job
    void device_lost(const std::string &why, size_t poisoned_lines) noexcept;

private:
    struct Owner {
        Submitter *submitter = nullptr;
        void *context = nullptr;
    };

    struct Finished {
        size_t job_id;
        int error;
        decltype(JobRecord::why) why;
        Breakdown time;
        uint64_t ticket; // for the other hosts to confirm
    };

    void report(const Finished &job) noexcept {
        end(job.job_id, job.error, job.why.data(), &job.time);
    }
    void end(size_t job_id, int error, const char *why, const Breakdown *time) noexcept;

    Region &region_;
    Port &port_;
    pid_t device_;
    std::vector<Submitter *> submitters_;
    std::vector<uint8_t> unfinished_; // job ids, oldest first
    std::deque<Finished> finished_;   // and not yet reported, oldest first
    std::vector<uint8_t> free_;
    std::array<Owner, JobRecord::queue_depth> owners_{};
};

} // namespace softhfi::cxl
