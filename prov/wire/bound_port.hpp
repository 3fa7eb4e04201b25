#pragma once

#include "prov/base/address.hpp"
#include "prov/base/descriptor.hpp"
#include "prov/base/parameters.hpp"

#include <sys/socket.h>

namespace softhfi::wire {

int udp_socket() noexcept;
int with_address(decltype(::connect) call, int fd, Address address) noexcept; // or ::bind

// The UDP port that is an endpoint's name, whichever wires it uses.
struct BoundPort {
    // Takes `wanted.port`, or if that is 0, a free port of the range. Throws if there is none.
    BoundPort(Address wanted, PortRange range);

    Descriptor socket;
    Address address;
};

} // namespace softhfi::wire
