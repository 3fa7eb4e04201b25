// The socket addresses that programs give.
#pragma once

#include "prov/clients/verbs/address.hpp"

namespace softhfi::rdmacm {

using verbs::EndpointName;
using verbs::Gid;

// Throws unless it is an address of IPv4 or IPv6.
EndpointName name_of(const sockaddr *address);

bool is_ipv4(const Gid &host) noexcept;
bool is_wildcard(const Gid &host) noexcept;
Gid loopback_like(const Gid &host) noexcept; // in the same version of IP
bool is_of_this_host(const Gid &host);

} // namespace softhfi::rdmacm
