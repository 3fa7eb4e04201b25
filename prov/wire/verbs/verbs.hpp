#pragma once

#include "prov/wire/udp_wire.hpp"

#include <memory>

// What others need of the verbs wire. A build without libibverbs has these too, and they throw.
namespace softhfi::wire {

// Throws an Error that says what the host lacks.
std::unique_ptr<PacketWire> open_verbs_wire(const BoundPort &port, const VerbsChoice &choice,
                                            Counters &counters);

// Names the port that an endpoint with this IPv4 address would use, or throws the same.
std::string describe_verbs_port(const VerbsChoice &choice, uint32_t host);

} // namespace softhfi::wire
