#pragma once

#include "prov/base/address.hpp"
#include "prov/base/parameters.hpp"

// Which of this host's addresses names its endpoints.
namespace softhfi {

// The address of ours from which the kernel would reach a host, if there is a route.
std::optional<IpAddress> source_address_for(const IpAddress &host);

// The address that FI_SOFTHFI_IFACE picks. Without that, it is the one that other hosts are
// likeliest to reach: that of the default route's interface, then of any with a carrier, then of
// the bridges of containers and virtual machines (every host has the same address there), then of
// loopback. IPv4 comes before IPv6, unless `family` is AF_INET6. Throws if there is none.
IpAddress own_address(const Parameters &parameters, int family = AF_UNSPEC);

} // namespace softhfi
