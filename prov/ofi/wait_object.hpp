#pragma once

#include "prov/base/clock.hpp"
#include "prov/base/descriptor.hpp"
#include "prov/psm/request.hpp"

#include <atomic>
#include <optional>
#include <pthread.h>
#include <rdma/fi_eq.h>

namespace softhfi::ofi {

using Deadline = std::optional<Time>; // on the host's clock; nothing: never

// libfabric's wait object. It wakes the threads that sleep in our blocking calls or on its
// descriptor. Any thread may use it at any time.
class WaitObject final : public psm::CompletionQueue::Waiter {
public:
    explicit WaitObject(fi_wait_obj kind); // throws if there is no such kind
    WaitObject(const WaitObject &) = delete;
    WaitObject &operator=(const WaitObject &) = delete;
    ~WaitObject();

    [[nodiscard]] fi_wait_obj kind() const noexcept { return kind_; }
    // Whether the application can wait on it without calling us.
    [[nodiscard]] bool is_native() const noexcept {
        return kind_ != FI_WAIT_UNSPEC && kind_ != FI_WAIT_YIELD;
    }
    void describe(void *argument); // for FI_GETWAIT

    void wake() noexcept override;
    void reset() noexcept; // makes the descriptor unreadable until the next wake()

    // Read the count, check for entries, and then pass the count to sleep(), which returns at once
    // if wake() was called in between.
    [[nodiscard]] uint64_t wake_count() const noexcept { return wake_count_.load(); }
    void sleep(uint64_t wakes_seen, const Deadline &deadline) noexcept;

private:
    fi_wait_obj kind_;
    std::atomic<uint64_t> wake_count_{0};
    std::atomic<unsigned> sleepers_{0};
    std::atomic<bool> readable_{false};
    std::atomic<bool> has_event_{false};
    Descriptor event_;
    pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition_{};
};

} // namespace softhfi::ofi
