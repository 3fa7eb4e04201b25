#include "prov/wire/local_socket.hpp"

#include "prov/base/error.hpp"

#include <fstream>
#include <sstream>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

int with_name(decltype(::connect) call, const Descriptor &socket, const std::string &path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path + 1, path.size()); // the leading zero makes it abstract
    return call(socket.get(), reinterpret_cast<sockaddr *>(&address),
                static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + path.size()));
}

int open_socket() noexcept {
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

} // namespace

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

std::vector<std::string> find_listeners(const std::string &prefix) {
    std::ifstream table("/proc/net/unix");
    checked(table ? 0 : -1, "/proc/net/unix");
    std::vector<std::string> names;
    for (std::string line; std::getline(table, line);) {
        std::istringstream words(line);
        std::array<std::string, 8> columns;
        for (std::string &column : columns)
            words >> column;
        const std::string &path = columns[7];
        const bool listening = columns[3] == "00010000";
        if (listening && path.starts_with('@' + prefix) &&
            path.size() <= sizeof sockaddr_un::sun_path)
            names.push_back(path.substr(1));
    }
    return names;
}

std::optional<pid_t> same_user_pid(const Descriptor &socket) noexcept {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        peer.uid != geteuid())
        return std::nullopt;
    return peer.pid;
}

} // namespace softhfi::wire
