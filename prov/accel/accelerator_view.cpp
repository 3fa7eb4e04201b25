#include "prov/accel/accelerator_view.hpp"

namespace softhfi::accel {
namespace {

using cxl::JobRecord;

constexpr size_t kept_times = 4096;

} // namespace

void AcceleratorView::submit(std::string_view kernel, std::span<const iovec> buffers,
                             std::span<const uint64_t> parameters, void *context) {
    // Built before the lock is taken, since the caller's arrays may themselves be in the region.
    JobRecord record{};
    kernel.copy(record.kernel.data(), record.kernel.size());
    record.buffer_count = static_cast<uint32_t>(std::min<size_t>(buffers.size(), UINT32_MAX));
    record.parameter_count = static_cast<uint32_t>(std::min<size_t>(parameters.size(), UINT32_MAX));
    for (size_t index = 0; index < std::min(buffers.size(), JobRecord::max_items); ++index)
        if (const iovec buffer = buffers[index]; buffer.iov_len != 0)
            record.buffers[index] = {view_.offset_of(buffer.iov_base, 0).value_or(UINT64_MAX),
                                     buffer.iov_len};
    std::copy_n(parameters.begin(), std::min(parameters.size(), JobRecord::max_items),
                record.parameters.begin());

    const std::lock_guard lock(view_.driver());
    send(record, context);
}

void AcceleratorView::cancel(void *context) {
    const std::lock_guard lock(view_.driver());
    if (!send_cancel(context))
        throw Error(ENOENT, "no unfinished job has that context");
}

cxl::Breakdown AcceleratorView::job_time(void *context) {
    const std::lock_guard lock(view_.driver());
    const auto found =
        std::ranges::find(times_.rbegin(), times_.rend(), context, &JobTime::context);
    if (found == times_.rend())
        throw Error(ENOENT, "none of the last 4096 jobs that the device ended had that context");
    return found->time;
}

void AcceleratorView::job_ended(void *context, int error, const char *why,
                                const cxl::Breakdown *time) noexcept {
    if (time == nullptr) {
        // The time of an older job with the same context must not pass for this one's.
        std::erase_if(times_, [&](const JobTime &ended) { return ended.context == context; });
    } else {
        if (times_.size() == kept_times)
            times_.pop_front();
        times_.push_back({context, *time});
    }
    completions_.complete(context, error, why);
}

} // namespace softhfi::accel
