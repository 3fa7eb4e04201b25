#pragma once

#include "prov/base/address.hpp"
#include "prov/base/descriptor.hpp"
#include "prov/base/parameters.hpp"

#include <sys/socket.h>

namespace softhfi::wire {

// A socket for this address, which does not block. `type` is SOCK_DGRAM or SOCK_STREAM.
int socket_for(Address address, int type) noexcept;
int with_address(decltype(::connect) call, int fd, Address address) noexcept; // or ::bind
bool set_option(int fd, int level, int name, int value) noexcept;
uint32_t get_option(int fd, int level, int name) noexcept;

// Whether a UDP socket of this user, in this network namespace, is bound to exactly this address.
// Throws if the kernel cannot be asked.
bool is_own_port(Address address);

// The UDP port that is an endpoint's name, whichever wires it uses.
struct BoundPort {
    // Takes `wanted.port`, or if that is 0, a free port of the range. Throws if there is none.
    BoundPort(Address wanted, PortRange range);

    Descriptor socket;
    Address address;
};

} // namespace softhfi::wire
