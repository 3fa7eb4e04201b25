#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/packet/fabric_messages.hpp"

#include <deque>
#include <string>
#include <vector>

namespace softhfi::fabric {

// A client's socket, in an epoll set whose events name this object. Sending never blocks.
class Connection {
public:
    Connection(Descriptor accepted, const Descriptor &events);
    Connection(const Connection &) = delete;
    Connection &operator=(const Connection &) = delete;

    [[nodiscard]] const Descriptor &socket() const noexcept { return socket_; }

    void answer(int error, const std::string &text);
    void post(const packet::Record &record, Bytes body = {}); // it waits for flush()
    void flush();
    void send_rest(); // of what has been flushed, when the socket has room again
    [[nodiscard]] bool has_unsent() const noexcept { return flushed_ > 0; }

private:
    void watch(int operation) noexcept;

    Descriptor socket_;
    int events_;
    std::deque<std::vector<std::byte>> messages_;
    size_t flushed_ = 0; // so many of them may go
    bool awaits_room_ = false;
};

} // namespace softhfi::fabric
