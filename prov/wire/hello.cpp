#include "prov/wire/hello.hpp"

#include <cerrno>
#include <sys/socket.h>

namespace softhfi::wire {

std::string socket_name(Address endpoint) {
    return "softhfi:" + endpoint.text();
}

int send_hello(const Descriptor &socket, const Hello &hello, const Descriptor &port,
               const Descriptor &lane) noexcept {
    return send_locally(socket, bytes_of(hello), {}, std::array{port.get(), lane.get()});
}

void send_signal(const Descriptor &socket, Signal signal) noexcept {
    send(socket.get(), &signal, sizeof signal, MSG_NOSIGNAL);
}

Letter read_letter(const Descriptor &socket) {
    using Kind = Letter::Kind;
    Letter letter;
    std::array<Descriptor, 2> memfds;
    const auto [size, shortage] = receive_locally(
        socket, std::as_writable_bytes(std::span(&letter.hello, 1)), memfds, MSG_PEEK | MSG_TRUNC);
    if (size <= 0) {
        letter.kind = size < 0 && errno == EAGAIN ? Kind::nothing : Kind::end;
        return letter;
    }
    letter.port = std::move(memfds[0]);
    letter.lane = std::move(memfds[1]);
    if (!letter.lane && shortage)
        return {};

    Signal first{};
    receive_locally(socket, std::as_writable_bytes(std::span(&first, 1)));
    if (size == sizeof first)
        letter.kind = first == Signal::refused ? Kind::refusal : Kind::wake;
    else
        letter.kind = size == sizeof(Hello) && letter.lane ? Kind::hello : Kind::nonsense;
    return letter;
}

} // namespace softhfi::wire
