#include "prov/accel/accelerator.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

namespace softhfi::accel {
namespace {

// For how long submit() does the home agent's work. By then the device has woken and read its
// record, and perhaps finished, without any other thread of ours having had to wake.
constexpr Time submit_polling = std::chrono::microseconds(100);
constexpr int exit_grace_ms = 200;
constexpr size_t max_threads = 4096;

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
    : AcceleratorView(region, completions), region_(region) {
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
    jobs_.emplace(region, *port_, process_->pid()).join(*this);
    port_->listen(&*jobs_);
}

Accelerator::~Accelerator() {
    {
        const std::lock_guard lock(region_.driver());
        jobs_->disown_jobs(*this);
    }
    region_.close_port(*port_);
    process_->await_exit(exit_grace_ms);
}

void Accelerator::send(const cxl::JobRecord &record, void *context) {
    port_->check_device();
    jobs_->submit(record, *this, context);
    if (jobs_->unfinished() == 1)
        region_.driver().poll_briefly([&] { return jobs_->unfinished() == 0; }, submit_polling);
    else
        region_.driver().step();
}

bool Accelerator::send_cancel(void *context) {
    const bool found = jobs_->cancel(*this, context);
    region_.driver().step();
    return found;
}

} // namespace softhfi::accel
