#include "prov/cxl/host/job_queue.hpp"

#include "prov/cxl/host/region.hpp"
#include "prov/cxl/link/boundary.hpp"

#include <numeric>

namespace softhfi::cxl {

JobQueue::JobQueue(Region &region, Port &port, pid_t device)
    : region_(region), port_(port), device_(device), free_(JobRecord::queue_depth) {
    std::iota(free_.rbegin(), free_.rend(), 0);
    unfinished_.reserve(JobRecord::queue_depth);
}

void JobQueue::leave(Submitter &submitter) noexcept {
    for (const uint8_t job_id : unfinished_)
        if (owners_[job_id].submitter == &submitter)
            port_.connection().link().send({IoPacket::Kind::cancel, 0, 0, 0, job_id});
    disown_jobs(submitter);
    std::erase(submitters_, &submitter);
}

void JobQueue::disown_jobs(Submitter &submitter) noexcept {
    for (Owner &owner : owners_)
        if (owner.submitter == &submitter)
            owner = {};
}

void JobQueue::submit(const JobRecord &record, Submitter &submitter, void *context) {
    if (free_.empty())
        throw Error(EAGAIN, "the accelerator has 256 unfinished jobs");
    const uint8_t job_id = free_.back();
    port_.connection().link().send({IoPacket::Kind::job, 0, 0, 0, job_id});
    free_.pop_back();
    unfinished_.push_back(job_id);
    owners_[job_id] = {&submitter, context};
    // Devices read records by RdCurr and keep no copy, so there is none to snoop.
    region_.job_records(port_.index())[job_id] = record;
}

bool JobQueue::cancel(Submitter &submitter, void *context) {
    const auto found = std::ranges::find_if(unfinished_, [&](uint8_t job_id) {
        return owners_[job_id].submitter == &submitter && owners_[job_id].context == context;
    });
    if (found != unfinished_.end())
        port_.connection().link().send({IoPacket::Kind::cancel, 0, 0, 0, *found});
    return found != unfinished_.end();
}

void JobQueue::end(size_t job_id, int error, const char *why, const Breakdown *time) noexcept {
    free_.push_back(static_cast<uint8_t>(job_id));
    if (const Owner owner = std::exchange(owners_[job_id], {}); owner.submitter != nullptr)
        owner.submitter->job_ended(owner.context, error, why, time);
}

void JobQueue::job_done(size_t job_id, int error) {
    if (std::ranges::find(unfinished_, job_id) == unfinished_.end() || error < 0)
        protocol_error("it finished a job that it did not have");
    auto why = region_.job_records(port_.index())[job_id].why;
    why.back() = '\0';
    if (error != 0 && why.front() == '\0')
        copy_text(why, describe_errno(error));
    const Finished job{job_id, error, why, port_.connection().times().jobs[job_id].load(),
                       region_.restore_unused_pages()};
    if (finished_.empty() && region_.hosts_confirmed(job.ticket))
        report(job);
    else
        finished_.push_back(job);
    std::erase(unfinished_, job_id);
}

void JobQueue::report_finished() noexcept {
    for (; !finished_.empty() && region_.hosts_confirmed(finished_.front().ticket);
         finished_.pop_front())
        report(finished_.front());
}

void JobQueue::device_lost(const std::string &why, size_t poisoned_lines) noexcept {
    for (; !finished_.empty(); finished_.pop_front())
        report(finished_.front());
    region_.restore_unused_pages();
    for (Submitter *submitter : submitters_)
        if (poisoned_lines != 0 &&
            std::ranges::find(owners_, submitter, &Owner::submitter) == owners_.end())
            submitter->lines_lost(why.c_str());
    for (const uint8_t job_id : unfinished_)
        end(job_id, ECONNRESET, why.c_str(), nullptr);
    unfinished_.clear();
}

} // namespace softhfi::cxl
