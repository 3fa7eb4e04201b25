#include "prov/base/unix_message.hpp"

#include <cerrno>
#include <sys/socket.h>

namespace softhfi {
namespace {

constexpr size_t most_attached = 2;

struct alignas(cmsghdr) Rights {
    std::array<std::byte, CMSG_SPACE(most_attached * sizeof(int))> bytes{};
};

} // namespace

int send_unix_message(int socket, Bytes head, Bytes rest, std::span<const int> attached) noexcept {
    std::array parts{iovec{const_cast<std::byte *>(head.data()), head.size()},
                     iovec{const_cast<std::byte *>(rest.data()), rest.size()}};
    msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    Rights rights;
    if (!attached.empty()) {
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(attached.size_bytes());
        cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = {CMSG_LEN(attached.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
        std::memcpy(CMSG_DATA(header), attached.data(), attached.size_bytes());
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

Received receive_unix_message(int socket, MutableBytes buffer, std::span<Descriptor> attached,
                              int flags) {
    iovec whole{buffer.data(), buffer.size()};
    Rights rights;
    msghdr message{.msg_iov = &whole,
                   .msg_iovlen = 1,
                   .msg_control = &rights,
                   .msg_controllen =
                       attached.empty() ? 0 : CMSG_LEN(attached.size() * sizeof(int))};
    flags |= MSG_CMSG_CLOEXEC;
    ssize_t size = recvmsg(socket, &message, flags);
    // A peer that closes with our messages unread causes one ECONNRESET, ahead of its own last
    // messages.
    if (size < 0 && errno == ECONNRESET)
        size = recvmsg(socket, &message, flags);
    if (size < 0)
        return {size, false};
    if (const cmsghdr *header = CMSG_FIRSTHDR(&message)) {
        Bytes fds(reinterpret_cast<const std::byte *>(CMSG_DATA(header)),
                  header->cmsg_len - CMSG_LEN(0));
        for (Descriptor &each : attached)
            if (int fd = -1; take(fds, fd))
                each = Descriptor(fd);
    }
    return {size, (message.msg_flags & MSG_CTRUNC) != 0};
}

} // namespace softhfi
