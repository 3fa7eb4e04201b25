#pragma once

#include "prov/base/unix_message.hpp"

#include <optional>
#include <string>
#include <sys/socket.h>
#include <vector>

// Unix sockets that keep the bounds of messages and never block. Their names are abstract, so they
// leave no file, and reach as far as the network namespace.
namespace softhfi::wire {

Descriptor listen_locally(const std::string &name);
// Empty, with errno set, on failure: ECONNREFUSED if nobody listens, EAGAIN if it is busy.
Descriptor connect_locally(const std::string &name);
// The names of all users' listening sockets that start with `prefix`. They must have no white
// space.
std::vector<std::string> find_listeners(const std::string &prefix);

// The pid at the other end, 0 if it is in another PID namespace, or nothing for another user's.
std::optional<pid_t> same_user_pid(const Descriptor &socket) noexcept;

inline int send_locally(const Descriptor &socket, Bytes head, Bytes rest = {},
                        std::span<const int> attached = {}) noexcept {
    return send_unix_message(socket.get(), head, rest, attached);
}

inline Received receive_locally(const Descriptor &socket, MutableBytes buffer,
                                std::span<Descriptor> attached = {}, int flags = 0) {
    return receive_unix_message(socket.get(), buffer, attached, flags | MSG_DONTWAIT);
}

} // namespace softhfi::wire
