#pragma once

#include "prov/base/io_list.hpp"
#include "prov/packet/header.hpp"

namespace softhfi::packet {

// A whole packet on its way out, from the LRH through the ICRC, in up to three places.
struct Frame {
    std::array<Bytes, 3> parts;

    [[nodiscard]] size_t size() const noexcept {
        return parts[0].size() + parts[1].size() + parts[2].size();
    }
    void append_to(auto &bytes) const { append(bytes, parts[0], parts[1], parts[2]); }
};

constexpr size_t max_trailer_bytes = 3 + icrc_bytes;

// Fills in the header's HCRC, and writes the padding and the ICRC at `trailer`. Returns their size.
//
// The ICRC is Ethernet's CRC-32, as in InfiniBand. No definition of the HCRC is public: ours is
// CRC-16/T10-DIF over the BTH and KDETH up to itself. Both take what switches change (the SC, and
// the byte with FECN and BECN) as ones.
size_t seal(Header &header, Bytes payload, std::byte *trailer) noexcept;

enum class Damage : uint8_t { none, cut_short, icrc, hcrc };

// Takes the first packet off a datagram and checks it. If its length is implausible, the rest of
// the datagram is dropped with it.
Damage unseal(Bytes &datagram, Header &header, Bytes &payload) noexcept;

} // namespace softhfi::packet
