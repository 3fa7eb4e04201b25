#include "prov/ofi/wait_object.hpp"

#include "prov/ofi/object.hpp"

#include <poll.h>
#include <sys/eventfd.h>

namespace softhfi::ofi {

// FI_WAIT_UNSPEC gets an eventfd too, but signals it only after the application has asked for it.
WaitObject::WaitObject(fi_wait_obj kind)
    : kind_(kind), has_event_(kind == FI_WAIT_FD || kind == FI_WAIT_POLLFD) {
    require(kind != FI_WAIT_NONE && kind != FI_WAIT_SET && kind <= FI_WAIT_POLLFD, FI_EINVAL,
            "there is no such wait object");
    // The application would call us with the mutex held, and we need that mutex to signal safely.
    require(kind != FI_WAIT_MUTEX_COND, FI_ENOSYS, "FI_WAIT_MUTEX_COND is not offered");
    if (has_event_ || kind == FI_WAIT_UNSPEC)
        event_ = Descriptor(checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "eventfd"));
    pthread_condattr_t attributes{};
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&condition_, &attributes);
    pthread_condattr_destroy(&attributes);
}

WaitObject::~WaitObject() {
    pthread_cond_destroy(&condition_);
    pthread_mutex_destroy(&mutex_);
}

void WaitObject::describe(void *argument) {
    require(kind_ != FI_WAIT_YIELD, FI_ENODATA, "");
    if (kind_ == FI_WAIT_POLLFD) {
        auto &set = *static_cast<fi_wait_pollfd *>(argument);
        set.change_index = 1;
        require(std::exchange(set.nfds, 1) >= 1, FI_ETOOSMALL, "");
        set.fd[0] = {event_.get(), POLLIN, 0};
    } else {
        has_event_ = true;
        *static_cast<int *>(argument) = event_.get();
    }
}

void WaitObject::wake() noexcept {
    // Either sleep() sees the new count, or we see the sleeper.
    ++wake_count_;
    if (sleepers_ > 0) {
        pthread_mutex_lock(&mutex_);
        pthread_mutex_unlock(&mutex_);
        pthread_cond_broadcast(&condition_);
    }
    if (has_event_ && !readable_.exchange(true))
        eventfd_write(event_.get(), 1);
}

void WaitObject::reset() noexcept {
    eventfd_t ignored = 0;
    if (has_event_)
        eventfd_read(event_.get(), &ignored);
    readable_ = false;
}

void WaitObject::sleep(uint64_t wakes_seen, const Deadline &deadline) noexcept {
    if (kind_ == FI_WAIT_YIELD) {
        sched_yield();
        return;
    }
    pthread_mutex_lock(&mutex_);
    ++sleepers_;
    if (wake_count_ == wakes_seen && !deadline) {
        pthread_cond_wait(&condition_,
                          &mutex_); // NOLINT(bugprone-spuriously-wake-up-functions): callers loop
    } else if (wake_count_ == wakes_seen) {
        const timespec until{deadline->count() / 1'000'000'000, deadline->count() % 1'000'000'000};
        pthread_cond_timedwait(&condition_, &mutex_, &until);
    }
    --sleepers_;
    pthread_mutex_unlock(&mutex_);
}

} // namespace softhfi::ofi
