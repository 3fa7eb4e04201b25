#include "prov/accel/attached_accelerator.hpp"

namespace softhfi::accel {

using Kind = cxl::HostMessage::Kind;

AttachedAccelerator::AttachedAccelerator(cxl::AttachedRegion &region, unsigned port,
                                         Completions &completions)
    : AcceleratorView(region, completions), region_(region), port_(port) {
    const std::lock_guard lock(region_.driver());
    queue_ = region_.add_listener(*this);
    try {
        pid_ = static_cast<pid_t>(
            region_.call({.kind = Kind::join_jobs, .queue = queue_, .value = port}).message.value);
    } catch (...) {
        region_.remove_listener(queue_);
        throw;
    }
}

AttachedAccelerator::~AttachedAccelerator() {
    const std::lock_guard lock(region_.driver());
    region_.remove_listener(queue_);
    region_.tell({.kind = Kind::leave_jobs, .queue = queue_});
}

// The job is listed first, since its end may be reported before this thread has the answer.
void AttachedAccelerator::send(const cxl::JobRecord &record, void *context) {
    const uint64_t job = ++last_job_;
    unfinished_[job] = context;
    try {
        region_.call({.kind = Kind::submit, .queue = queue_, .value = job},
                     {reinterpret_cast<const char *>(&record), offsetof(cxl::JobRecord, why)});
    } catch (...) {
        if (unfinished_.erase(job) != 0) // or else the home's death has ended it
            throw;
    }
}

bool AttachedAccelerator::send_cancel(void *context) {
    const auto found =
        std::ranges::find_if(unfinished_, [&](const auto &job) { return job.second == context; });
    if (found != unfinished_.end())
        region_.tell({.kind = Kind::cancel, .queue = queue_, .value = found->first});
    return found != unfinished_.end();
}

// The device may die, and the home after it, but the queue has room for one such report.
void AttachedAccelerator::report_loss(const char *why) noexcept {
    if (!std::exchange(loss_reported_, true))
        lines_lost(why);
}

void AttachedAccelerator::take(const cxl::HostMessage &news, std::string_view text) noexcept {
    if (news.kind == Kind::lines_lost)
        return report_loss(std::string(text).c_str());
    Bytes bytes = std::as_bytes(std::span(text));
    cxl::Breakdown time;
    const bool timed = news.flag != 0 && softhfi::take(bytes, time);
    loss_reported_ |= !timed;
    if (const auto job = unfinished_.extract(news.value); !job.empty())
        job_ended(job.mapped(), news.error,
                  std::string(text.substr(text.size() - bytes.size())).c_str(),
                  timed ? &time : nullptr);
}

void AttachedAccelerator::home_lost(const std::string &why, size_t poisoned_lines) noexcept {
    if (poisoned_lines != 0 && unfinished_.empty())
        report_loss(why.c_str());
    for (const auto &[job, context] : std::exchange(unfinished_, {}))
        job_ended(context, ECONNRESET, why.c_str(), nullptr);
}

} // namespace softhfi::accel
