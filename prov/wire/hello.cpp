#include "wire/hello.hpp"

#include "base/error.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

using Memfds = std::array<int, 2>;

// A message of one buffer, with room for the two memfds.
struct Envelope {
    Envelope(void *data, size_t size) noexcept : buffer{data, size} {}

    iovec buffer;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Memfds))> control{};
    msghdr message{.msg_iov = &buffer,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
};

int with_name(decltype(::connect) call, const Descriptor &socket, const std::string &path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path + 1, path.size()); // the leading zero makes it abstract
    return call(socket.get(), reinterpret_cast<sockaddr *>(&address),
                static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + path.size()));
}

int open_socket() noexcept {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

// A peer that closes with our words unread causes one ECONNRESET, ahead of its own last words.
ssize_t receive(const Descriptor &socket, msghdr &message, int flags) noexcept {
    const ssize_t size = recvmsg(socket.get(), &message, flags);
    return size < 0 && errno == ECONNRESET ? recvmsg(socket.get(), &message, flags) : size;
}

} // namespace

std::string socket_name(Address endpoint) {
    return "softhfi:" + endpoint.text();
}

Descriptor listen_locally(const std::string &name) {
    Descriptor listener(checked(open_socket(), "socket"));
    checked(with_name(bind, listener, name), "binding a local socket");
    checked(listen(listener.get(), SOMAXCONN), "listen");
    return listener;
}

Descriptor connect_locally(const std::string &name) {
    Descriptor socket(open_socket());
    if (socket && with_name(connect, socket, name) != 0) {
        const int error = errno;
        socket = {};
        errno = error;
    }
    return socket;
}

std::optional<pid_t> same_user_pid(const Descriptor &socket) noexcept {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        peer.uid != geteuid())
        return std::nullopt;
    return peer.pid;
}

int send_hello(const Descriptor &socket, const Hello &hello, const Descriptor &port,
               const Descriptor &lane) noexcept {
    Envelope envelope(const_cast<Hello *>(&hello), sizeof hello);
    const Memfds memfds{port.get(), lane.get()};
    cmsghdr *rights = CMSG_FIRSTHDR(&envelope.message);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof memfds), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), memfds.data(), sizeof memfds);
    return sendmsg(socket.get(), &envelope.message, MSG_NOSIGNAL) < 0 ? errno : 0;
}

void send_signal(const Descriptor &socket, Signal signal) noexcept {
    send(socket.get(), &signal, sizeof signal, MSG_NOSIGNAL);
}

Letter read_letter(const Descriptor &socket) {
    using Kind = Letter::Kind;
    Letter letter;
    Envelope envelope(&letter.hello, sizeof letter.hello);
    const ssize_t size = receive(socket, envelope.message, MSG_PEEK | MSG_TRUNC | MSG_CMSG_CLOEXEC);
    if (size <= 0) {
        letter.kind = size < 0 && errno == EAGAIN ? Kind::nothing : Kind::end;
        return letter;
    }
    Memfds memfds{-1, -1};
    if (const cmsghdr *rights = CMSG_FIRSTHDR(&envelope.message))
        std::memcpy(memfds.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    letter.port = Descriptor(memfds[0]);
    letter.lane = Descriptor(memfds[1]);
    if (!letter.lane && (envelope.message.msg_flags & MSG_CTRUNC) != 0)
        return {};

    Signal first{};
    Envelope rest(&first, sizeof first);
    rest.message.msg_controllen = 0;
    receive(socket, rest.message, 0);
    if (size == sizeof first)
        letter.kind = first == Signal::refused ? Kind::refusal : Kind::wake;
    else
        letter.kind = size == sizeof(Hello) && letter.lane ? Kind::hello : Kind::nonsense;
    return letter;
}

} // namespace softhfi::wire
