#include "prov/wire/hello.hpp"

#include <cerrno>
#include <sys/socket.h>

namespace softhfi::wire {

std::string socket_name(const std::string &realm, Address endpoint) {
    return realm + ':' + endpoint.text();
}

int send_hello(const Descriptor &socket, const Hello &hello, const Descriptor &port,
               const Descriptor &fastbox) noexcept {
    return send_locally(socket, bytes_of(hello), {}, std::array{port.get(), fastbox.get()});
}

void send_signal(const Descriptor &socket, Signal signal) noexcept {
    send(socket.get(), &signal, sizeof signal, MSG_NOSIGNAL);
}

ShmMessage read_shm_message(const Descriptor &socket) {
    using Kind = ShmMessage::Kind;
    ShmMessage message;
    std::array<Descriptor, 2> memfds;
    const auto [size, shortage] = receive_locally(
        socket, std::as_writable_bytes(std::span(&message.hello, 1)), memfds, MSG_PEEK | MSG_TRUNC);
    if (size <= 0) {
        message.kind = size < 0 && errno == EAGAIN ? Kind::nothing : Kind::end;
        return message;
    }
    message.port = std::move(memfds[0]);
    message.fastbox = std::move(memfds[1]);
    if (!message.fastbox && shortage)
        return {.kind = Kind::held_back};

    Signal first{};
    receive_locally(socket, std::as_writable_bytes(std::span(&first, 1)));
    if (size == sizeof first)
        message.kind = first == Signal::refused          ? Kind::refusal
                       : first == Signal::no_descriptors ? Kind::no_descriptors
                                                         : Kind::wake;
    else
        message.kind = size == sizeof(Hello) && message.fastbox ? Kind::hello : Kind::nonsense;
    return message;
}

} // namespace softhfi::wire
