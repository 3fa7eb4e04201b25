#include "prov/wire/fabric_socket.hpp"

#include "prov/base/error.hpp"
#include "prov/packet/fabric_messages.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

constexpr size_t longest_fabric_name = 64;

std::string socket_of(const std::string &fabric) {
    if (fabric.empty() || fabric.size() > longest_fabric_name)
        throw Error(EINVAL,
                    "a fabric's name has 1 to " + std::to_string(longest_fabric_name) + " bytes");
    return "softhfi-fabric/" + std::to_string(geteuid()) + "/" + fabric;
}

} // namespace

Descriptor listen_as_fabric(const std::string &name) {
    try {
        return listen_locally(socket_of(name));
    } catch (const Error &error) {
        if (error.code() != EADDRINUSE)
            throw;
        throw Error(EADDRINUSE, "a fabric named \"" + name + "\" is being served already");
    }
}

Descriptor accept_from_own_user(const Descriptor &listener) {
    const int fd = accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        checked(fd, "accept");
    Descriptor socket(fd);
    return socket && same_user_pid(socket) ? std::move(socket) : Descriptor();
}

Descriptor connect_to_fabric(const std::string &name) {
    Descriptor socket = connect_locally(socket_of(name));
    if (!socket)
        throw Error(ECONNREFUSED, "no fabric named \"" + name +
                                      "\" is being served: start one with softhfi fabric, or use "
                                      "softhfi run --wire fabric");
    if (!same_user_pid(socket))
        throw Error(EACCES, "the fabric named \"" + name + "\" is served by another user");
    return socket;
}

size_t await_fabric_message(const Descriptor &socket, MutableBytes buffer,
                            std::span<Descriptor> attached) {
    constexpr int timeout_ms = 60'000;
    if (pollfd news{socket.get(), POLLIN, 0}; TEMP_FAILURE_RETRY(poll(&news, 1, timeout_ms)) == 0)
        throw Error(ETIMEDOUT, "the fabric model does not answer");
    const ssize_t size = receive_locally(socket, buffer, attached).size;
    if (size <= 0)
        throw Error(ECONNRESET, "the fabric model has ended");
    return static_cast<size_t>(size);
}

std::string await_fabric_answer(const Descriptor &socket) {
    packet::Answer answer;
    await_fabric_message(socket, std::as_writable_bytes(std::span(&answer, 1)));
    std::string text(answer.text_bytes, '\0');
    for (MutableBytes rest = std::as_writable_bytes(std::span(text)); !rest.empty();)
        rest = rest.subspan(await_fabric_message(socket, rest));
    if (answer.error != 0)
        throw Error(static_cast<int>(answer.error), text);
    return text;
}

} // namespace softhfi::wire
