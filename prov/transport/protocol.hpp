#pragma once

#include "prov/packet/header.hpp"

#include <array>

// The transport's part of each packet. The user's part is in psm/protocol.hpp.
//
//   bytes     28-31        32-35               40-47           48-55
//   ACK       next PSN     connection, flags   window, delay   check answered
//   others                 connection, flags   subject         argument
namespace softhfi::transport {

using packet::Header;
using packet::Opcode;

constexpr uint32_t protocol_version = 3; // of the user's packets too

namespace field {
using packet::LittleField;
using AckPsn = LittleField<28, 30, 0>;
using Sequenced = LittleField<32, 26, 26>; // its PSN counts, and it is resent until acknowledged
using HasMore = LittleField<32, 27, 27>;   // the sender of this ACK has data of its own to deliver
using AckWindow = LittleField<40>;
using AckDelayNs = LittleField<44>;
constexpr size_t subject = 5, argument = 6; // in Header::words
} // namespace field

constexpr uint32_t least_mtu = 512;
// What UDP leaves of Ethernet's frame over IPv4, and of the least MTU that IPv6 allows.
constexpr std::array<uint32_t, 2> common_mtus{1472, 1232};

// The subject of an error check.
enum class Check : uint8_t { acknowledge, port_probe };

// The subject of a disconnect. The argument of `closing` is 1 if the process is exiting without
// having closed its endpoint.
enum class Farewell : uint8_t { closing, no_such_connection, wrong_key };

// True for a packet that an application has sent, and false for the protocols' own.
inline bool is_application_data(const Header &header) noexcept {
    return header.opcode() <= Opcode::rts || header.opcode() == Opcode::am_request;
}

} // namespace softhfi::transport
