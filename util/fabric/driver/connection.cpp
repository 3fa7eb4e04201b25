#include "util/fabric/driver/connection.hpp"

#include "prov/wire/local_socket.hpp"

#include <sys/epoll.h>

namespace softhfi::fabric {

Connection::Connection(Descriptor accepted, const Descriptor &events)
    : socket_(std::move(accepted)), events_(events.get()) {
    constexpr int buffer_bytes = 2 << 20; // the kernel may allow less
    setsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
    watch(EPOLL_CTL_ADD);
}

void Connection::watch(int operation) noexcept {
    epoll_event event{.events = EPOLLIN | (awaits_room_ ? EPOLLOUT : 0U), .data = {.ptr = this}};
    epoll_ctl(events_, operation, socket_.get(), &event);
}

void Connection::answer(int error, const std::string &text) {
    append(messages_.emplace_back(), bytes_of(packet::Answer{static_cast<uint32_t>(error),
                                                             static_cast<uint32_t>(text.size())}));
    for (Bytes rest = std::as_bytes(std::span(text)); !rest.empty();) {
        const Bytes part = rest.first(std::min(rest.size(), packet::max_fabric_message));
        append(messages_.emplace_back(), part);
        rest = rest.subspan(part.size());
    }
    flush();
}

void Connection::post(const packet::Record &record, Bytes body) {
    constexpr size_t small_body = 1024;
    if (messages_.size() == flushed_ ||
        messages_.back().size() + sizeof record + body.size() > packet::max_fabric_message)
        messages_.emplace_back();
    if (body.size() > small_body) // more of its kind will follow
        messages_.back().reserve(packet::max_fabric_message);
    packet::Record sized = record;
    sized.size = body.size();
    append(messages_.back(), bytes_of(sized), body);
}

void Connection::flush() {
    flushed_ = messages_.size();
    send_rest();
}

// After an error other than a full socket the message is dropped, and the next read will show that
// the peer has gone.
void Connection::send_rest() {
    for (; flushed_ > 0 && wire::send_locally(socket_, messages_.front()) != EAGAIN; --flushed_)
        messages_.pop_front();
    if (std::exchange(awaits_room_, has_unsent()) != has_unsent())
        watch(EPOLL_CTL_MOD);
}

} // namespace softhfi::fabric
