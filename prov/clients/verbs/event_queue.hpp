#pragma once

#include "prov/clients/verbs/failure.hpp"

#include <array>
#include <deque>
#include <optional>
#include <sys/socket.h>
#include <unistd.h>

namespace softhfi::verbs {

// Events for the program, and a descriptor that is readable while there are any. It is a socket
// that holds one byte then, so waiting obeys O_NONBLOCK and SA_RESTART as the kernel's own does.
// The caller keeps a lock around all but wait().
template <class Event> class EventQueue {
public:
    EventQueue() {
        checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_.data()), "socketpair");
    }
    EventQueue(const EventQueue &) = delete;
    EventQueue &operator=(const EventQueue &) = delete;
    ~EventQueue() {
        for (const int end : ends_)
            close(end);
    }

    [[nodiscard]] int descriptor() const noexcept { return ends_[0]; }

    void push(Event event) {
        events_.push_back(std::move(event));
        if (events_.size() == 1)
            send(ends_[1], "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    }

    std::optional<Event> pop() {
        if (events_.empty())
            return {};
        Event event = std::move(events_.front());
        events_.pop_front();
        settle();
        return event;
    }

    void erase_if(auto &&condition) {
        if (std::erase_if(events_, condition) > 0)
            settle();
    }

    // Returns when there may be an event. False, with errno set, if it cannot wait for one.
    // A thread can be cancelled here.
    [[nodiscard]] bool wait() const {
        char byte = 0;
        const ssize_t count = recv(ends_[0], &byte, 1, MSG_PEEK);
        if (count == 0)
            errno = EBADF; // Another thread has destroyed the queue.
        return count == 1;
    }

private:
    void settle() noexcept {
        if (char byte = 0; events_.empty())
            recv(ends_[0], &byte, 1, MSG_DONTWAIT);
    }

    std::array<int, 2> ends_{};
    std::deque<Event> events_;
};

} // namespace softhfi::verbs
