#include "prov/cxl/host/host_channel.hpp"

#include "prov/base/error.hpp"
#include "prov/wire/local_socket.hpp"

#include <sys/epoll.h>

namespace softhfi::cxl {
namespace {

// After any other error the other end has gone, which receive() finds out.
constexpr bool is_shortage(int error) noexcept {
    return error == EAGAIN || error == ENOBUFS || error == ENOMEM;
}

} // namespace

HostChannel::HostChannel(Descriptor socket, int events, uint64_t tag)
    : socket_(std::move(socket)), events_(events), tag_(tag) {
    checked(watch(EPOLL_CTL_ADD), "watching another host");
}

HostChannel::~HostChannel() {
    watch(EPOLL_CTL_DEL);
}

int HostChannel::watch(int operation) noexcept {
    epoll_event wanted{unsent_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT, {.u64 = tag_}};
    return epoll_ctl(events_, operation, socket_.get(), &wanted);
}

void HostChannel::send(const HostMessage &message, std::string_view text) {
    text = text.substr(0, HostMessage::most_text);
    if (unsent_.empty() && !is_shortage(wire::send_locally(socket_, bytes_of(message),
                                                           std::as_bytes(std::span(text)))))
        return;
    unsent_.emplace_back(reinterpret_cast<const char *>(&message), sizeof message) += text;
    if (unsent_.size() == 1)
        watch(EPOLL_CTL_MOD);
}

void HostChannel::flush() {
    while (!unsent_.empty() &&
           !is_shortage(wire::send_locally(socket_, std::as_bytes(std::span(unsent_.front()))))) {
        unsent_.pop_front();
        if (unsent_.empty())
            watch(EPOLL_CTL_MOD);
    }
}

bool HostChannel::receive(HostMessage &message, std::string_view &text) {
    const ssize_t size =
        wire::receive_locally(socket_, std::as_writable_bytes(std::span(received_))).size;
    if (size < static_cast<ssize_t>(sizeof message)) {
        // If the other end left messages unread, Linux reports a reset once, ahead of all that it
        // sent.
        closed_ = size >= 0 || !(is_shortage(errno) || errno == ECONNRESET);
        return false;
    }
    std::memcpy(&message, received_.data(), sizeof message);
    text = std::string_view(received_.data(), static_cast<size_t>(size)).substr(sizeof message);
    return true;
}

} // namespace softhfi::cxl
