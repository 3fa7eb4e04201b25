#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/wire/packet_wire.hpp"

// Tells a peer that is stopped, as in a debugger, from one that is cut off. No datagram can, since
// both are silent, but a kernel answers TCP for its stopped processes. So an endpoint also listens
// on the TCP port of its own number, and closes whatever connects. Nothing is ever sent there.
//
//   The probe's connection        The peer
//   opens, and stays open         is stopped
//   opens, and is closed          runs, so the path loses its datagrams
//   is refused, or times out      has died, is cut off, or has no such listener
namespace softhfi::wire {

// Empty if the TCP port is in use.
Descriptor bind_for_stop_probes(Address own);
// Call this only once somebody will answer, or the endpoint would seem stopped.
bool listen_for_stop_probes(const Descriptor &listener) noexcept;
void answer_stop_probes(const Descriptor &listener) noexcept;

// Null if there is no descriptor or memory for it.
std::unique_ptr<StopProbe> probe_by_tcp(const IpAddress &own, Address peer, Time patience) noexcept;

} // namespace softhfi::wire
