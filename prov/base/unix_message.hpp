#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/base/io_list.hpp"

#include <sys/types.h>

// A message on a Unix socket, with up to two descriptors attached.
namespace softhfi {

// Sends `head` and `rest` as one message, and never waits. Returns 0 or an errno value.
int send_unix_message(int socket, Bytes head, Bytes rest, std::span<const int> attached) noexcept;

struct Received {
    ssize_t size;  // as recvmsg() gives it, with errno
    bool shortage; // descriptors came for which there was no room, here or in the process
};
Received receive_unix_message(int socket, MutableBytes buffer, std::span<Descriptor> attached,
                              int flags);

} // namespace softhfi
