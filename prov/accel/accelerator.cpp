#include "prov/accel/accelerator.hpp"

#include "prov/cxl/link/boundary.hpp"

#include <fcntl.h>
#include <numeric>
#include <poll.h>
#include <unistd.h>

namespace softhfi::accel {
namespace {

using cxl::IoPacket;
using cxl::JobRecord;

// For how long submit() does the home agent's work. By then the device has woken and read its
// record, and perhaps finished, without any other thread of ours having had to wake.
constexpr Time submit_polling = std::chrono::microseconds(100);
constexpr int exit_grace_ms = 200;
constexpr size_t max_threads = 4096;
constexpr size_t kept_times = 4096;

std::vector<std::string> command_for(const Options &options) {
    if (options.threads > max_threads)
        throw Error(EINVAL, "an accelerator has at most 4096 threads");
    std::vector<std::string> command{options.program};
    if (!options.name.empty())
        command.push_back("--engine=" + options.name);
    if (options.threads != 0)
        command.push_back("--threads=" + std::to_string(options.threads));
    if (options.cache_bytes != 0)
        command.push_back("--cache-bytes=" + std::to_string(options.cache_bytes));
    return command;
}

std::string take_until(std::string_view &text, char end) {
    const std::string_view field = text.substr(0, text.find(end));
    text.remove_prefix(std::min(text.size(), field.size() + 1));
    return std::string(field);
}

std::string read_to_end(const Descriptor &pipe, Time deadline) {
    std::string text;
    std::array<char, 4096> block{};
    for (;;) {
        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(deadline - cxl::monotonic_now());
        if (left.count() <= 0)
            throw Error(ETIMEDOUT, "the accelerators were not listed in time");
        if (pollfd ready{pipe.get(), POLLIN, 0};
            poll(&ready, 1, static_cast<int>(left.count())) <= 0)
            continue;
        const ssize_t got = checked(read(pipe.get(), block.data(), block.size()), "read");
        if (got == 0)
            return text;
        text.append(block.data(), static_cast<size_t>(got));
    }
}

} // namespace

std::vector<Description> list_accelerators(const std::string &program, Time start_limit) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
    const Descriptor reading(ends[0]);
    const Process process({program, "--list"}, Descriptor(ends[1]), STDOUT_FILENO);
    const std::string output = read_to_end(reading, cxl::monotonic_now() + start_limit);

    std::vector<Description> found;
    for (std::string_view left = output; !left.empty();)
        found.push_back({take_until(left, '\t'), take_until(left, '\t'), take_until(left, '\n')});
    if (found.empty())
        throw Error(EIO, program + " listed no accelerators");
    return found;
}

Accelerator::Accelerator(cxl::Region &region, const Options &options, Completions &completions)
    : region_(region), completions_(completions), free_(JobRecord::queue_depth) {
    std::iota(free_.rbegin(), free_.rend(), 0);
    unfinished_.reserve(JobRecord::queue_depth);
    const std::vector<std::string> command = command_for(options);
    auto [ours, theirs] = cxl::socket_pair();
    port_ = region.open_port(std::move(ours), options.link);
    try {
        process_.emplace(command, theirs, cxl::inherited_device_fd);
        theirs = {};
        port_->await_device(options.start_limit);
    } catch (const Error &error) {
        region.close_port(*port_);
        if (error.code() != ENOTCONN)
            throw;
        process_->await_exit(exit_grace_ms);
        throw Error(ENODEV, options.program + " did not start as the accelerator \"" +
                                (options.name.empty() ? "cpu" : options.name) +
                                "\"; it gives its reason on standard error");
    }
    const std::lock_guard lock(region_.driver());
    port_->listen(this);
}

Accelerator::~Accelerator() {
    {
        const std::lock_guard lock(region_.driver());
        closing_ = true;
    }
    region_.close_port(*port_);
    process_->await_exit(exit_grace_ms);
}

void Accelerator::submit(std::string_view kernel, std::span<const iovec> buffers,
                         std::span<const uint64_t> parameters, void *context) {
    // Built before the lock is taken, since the caller's arrays may themselves be in the region.
    JobRecord record{};
    kernel.copy(record.kernel.data(), record.kernel.size());
    record.buffer_count = static_cast<uint32_t>(std::min<size_t>(buffers.size(), UINT32_MAX));
    record.parameter_count = static_cast<uint32_t>(std::min<size_t>(parameters.size(), UINT32_MAX));
    for (size_t index = 0; index < std::min(buffers.size(), JobRecord::max_items); ++index)
        if (const iovec buffer = buffers[index]; buffer.iov_len != 0)
            record.buffers[index] = {region_.offset_of(buffer.iov_base, 0).value_or(UINT64_MAX),
                                     buffer.iov_len};
    std::copy_n(parameters.begin(), std::min(parameters.size(), JobRecord::max_items),
                record.parameters.begin());

    const std::lock_guard lock(region_.driver());
    port_->check_device();
    if (free_.empty())
        throw Error(EAGAIN, "the accelerator has 256 unfinished jobs");
    const uint8_t job_id = free_.back();
    port_->connection().link().send({IoPacket::Kind::job, 0, 0, 0, job_id});
    free_.pop_back();
    unfinished_.push_back(job_id);
    contexts_[job_id] = context;
    // Devices read records by RdCurr and keep no copy, so there is none to snoop.
    region_.job_queue(port())[job_id] = record;
    if (unfinished_.size() == 1)
        region_.driver().poll_briefly([&] { return unfinished_.empty(); }, submit_polling);
    else
        region_.driver().step();
}

void Accelerator::cancel(void *context) {
    const std::lock_guard lock(region_.driver());
    const auto found = std::ranges::find_if(
        unfinished_, [&](uint8_t job_id) { return contexts_[job_id] == context; });
    if (found == unfinished_.end())
        throw Error(ENOENT, "no unfinished job has that context");
    port_->connection().link().send({IoPacket::Kind::cancel, 0, 0, 0, *found});
    region_.driver().step();
}

cxl::Breakdown Accelerator::job_time(void *context) {
    const std::lock_guard lock(region_.driver());
    const auto found =
        std::ranges::find(times_.rbegin(), times_.rend(), context, &JobTime::context);
    if (found == times_.rend())
        throw Error(ENOENT, "none of the last 4096 jobs that the device ended had that context");
    return found->time;
}

void Accelerator::end(size_t job_id, int error, const char *why) noexcept {
    std::erase(unfinished_, job_id);
    free_.push_back(static_cast<uint8_t>(job_id));
    if (!closing_)
        completions_.complete(contexts_[job_id], error, why);
}

void Accelerator::job_done(size_t job_id, int error) {
    if (std::ranges::find(unfinished_, job_id) == unfinished_.end() || error < 0)
        cxl::protocol_error("it finished a job that it did not have");
    auto why = region_.job_queue(port())[job_id].why;
    why.back() = '\0';
    if (error != 0 && why.front() == '\0')
        cxl::copy_text(why, describe_errno(error));
    if (times_.size() == kept_times)
        times_.pop_front();
    times_.push_back({contexts_[job_id], port_->connection().times().jobs[job_id].load()});
    region_.restore_unused_pages();
    end(job_id, error, why.data());
}

void Accelerator::device_lost(const std::string &why, size_t poisoned_lines) noexcept {
    region_.restore_unused_pages();
    if (poisoned_lines != 0 && (unfinished_.empty() || closing_))
        completions_.lines_lost(why.c_str());
    while (!unfinished_.empty()) {
        // The job has no time, and an older one's with the same context must not pass for it.
        void *context = contexts_[unfinished_.front()];
        std::erase_if(times_, [&](const JobTime &ended) { return ended.context == context; });
        end(unfinished_.front(), ECONNRESET, why.c_str());
    }
}

} // namespace softhfi::accel
