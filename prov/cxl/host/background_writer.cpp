#include "prov/cxl/host/background_writer.hpp"

#include "prov/base/signals_blocked.hpp"

#include <unistd.h>
#include <utility>

namespace softhfi::cxl {
namespace {

constexpr size_t most_queued_bytes = size_t{64} << 20;

// Returns an errno value, or 0.
int write_whole(int fd, std::string_view text) noexcept {
    while (!text.empty()) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(fd, text.data(), text.size()));
        if (written < 0)
            return errno;
        text.remove_prefix(static_cast<size_t>(written));
    }
    return 0;
}

} // namespace

BackgroundWriter::BackgroundWriter(Descriptor file) : file_(std::move(file)) {
    const SignalsBlocked blocked;
    thread_ = std::thread([this] { run(); });
}

void BackgroundWriter::take(std::string &text) noexcept {
    if (text.empty())
        return;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return queued_.size() < most_queued_bytes; });
    try {
        if (error_ == 0)
            queued_ += text;
    } catch (const std::bad_alloc &) {
        error_ = ENOMEM;
    }
    text.clear();
    changed_.notify_all();
}

int BackgroundWriter::finish() noexcept {
    if (thread_.joinable()) {
        {
            const std::lock_guard lock(mutex_);
            finishing_ = true;
        }
        changed_.notify_all();
        thread_.join();
    }
    return error_;
}

void BackgroundWriter::run() noexcept {
    std::unique_lock lock(mutex_);
    for (;;) {
        changed_.wait(lock, [&] { return finishing_ || !queued_.empty(); });
        if (queued_.empty())
            return;
        const std::string text = std::exchange(queued_, {});
        changed_.notify_all();
        lock.unlock();
        const int error = write_whole(file_.get(), text);
        lock.lock();
        if (error_ == 0)
            error_ = error;
    }
}

} // namespace softhfi::cxl
