#pragma once

// The library offloads its counts through a process of tpacf-offload, which is the host of the CXL
// region. libfabric and what it loads take over signals and are configured by the environment, so
// they stay out of the caller's process. The two are of one build, and share a stream socket:
//
//     library                                  tpacf-offload
//     threads, engines, Plan            ->
//                                       <-     ready
//     Order, the sets that it loads     ->                      for each count
//                                       <-     progress ...
//                                       <-     counted, Counts
//
// A refusal or failure may take the place of any reply, and is the last. If either side dies, the
// other finds the socket closed: the library then throws, and tpacf-offload exits.

#include "util/tpacf/backend/plan.hpp"

#include <functional>
#include <poll.h>
#include <stdexcept>
#include <sys/socket.h>

namespace softhfi::tpacf {

struct Order {
    struct Side {
        Role role;
        bool loads; // otherwise the set is the last that was loaded in this role
        SetSize size;
    };
    std::array<Side, 2> sides;
};

struct Reply {
    enum Kind : uint8_t { ready, progress, counted, refused, failed }; // The last two bring a text.
    Kind kind;
    double done = 0;
};

class Channel {
public:
    class Closed : public std::runtime_error {
    public:
        Closed() : std::runtime_error("tpacf-offload, which drives the accelerators, has died") {}
    };

    // `while_waiting` is called several times a second, and may throw.
    explicit Channel(
        int socket, std::function<void()> while_waiting = [] {})
        : socket_(socket), while_waiting_(std::move(while_waiting)) {}

    void send_bytes(std::span<const std::byte> bytes) const {
        transfer(bytes, POLLOUT, [&](auto left) {
            return ::send(socket_, left.data(), left.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        });
    }
    void receive_bytes(std::span<std::byte> bytes) const {
        transfer(bytes, POLLIN,
                 [&](auto left) { return recv(socket_, left.data(), left.size(), MSG_DONTWAIT); });
    }

    void send(const auto &value) const { send_bytes(std::as_bytes(std::span(&value, 1))); }
    template <class Value> [[nodiscard]] Value receive() const {
        Value value{};
        receive_bytes(std::as_writable_bytes(std::span(&value, 1)));
        return value;
    }

    void send_text(std::string_view text) const {
        send(text.size());
        send_bytes(std::as_bytes(std::span(text)));
    }
    [[nodiscard]] std::string receive_text() const {
        std::string text(receive<size_t>(), '\0');
        receive_bytes(std::as_writable_bytes(std::span(text)));
        return text;
    }

private:
    void transfer(auto left, short event, auto &&step) const {
        while (!left.empty()) {
            while_waiting_();
            pollfd ready{socket_, event, 0};
            if (poll(&ready, 1, 50) <= 0)
                continue;
            const ssize_t moved = step(left);
            if (moved > 0)
                left = left.subspan(static_cast<size_t>(moved));
            else if (moved == 0 || (errno != EAGAIN && errno != EINTR))
                throw Closed();
        }
    }

    int socket_;
    std::function<void()> while_waiting_;
};

} // namespace softhfi::tpacf
