#include "prov/packet/frame.hpp"

#include "prov/packet/crc32.hpp"

#include <isa-l/crc.h>
#include <utility>

namespace softhfi::packet {
namespace {

constexpr size_t hcrc_from = 8, hcrc_to = 26;

Header without_mutable_fields(Header header) noexcept {
    header.set<lrh::ServiceChannel>(~0U);
    header.set<BigField<12, 31, 24>>(~0U);
    return header;
}

uint16_t hcrc(const Header &masked) noexcept {
    return crc16_t10dif(0, reinterpret_cast<const unsigned char *>(&masked) + hcrc_from,
                        hcrc_to - hcrc_from);
}

} // namespace

size_t seal(Header &header, Bytes payload, std::byte *trailer) noexcept {
    Header masked = without_mutable_fields(header);
    masked.set<kdeth::Hcrc>(hcrc(masked));
    header.set<kdeth::Hcrc>(masked.get<kdeth::Hcrc>());

    const size_t pad = Header::pad_count(payload.size());
    std::memset(trailer, 0, pad);
    const uint32_t icrc = crc32(crc32(crc32(0, bytes_of(masked)), payload), {trailer, pad});
    std::memcpy(trailer + pad, &icrc, icrc_bytes);
    return pad + icrc_bytes;
}

Damage unseal(Bytes &datagram, Header &header, Bytes &payload) noexcept {
    Bytes rest = std::exchange(datagram, {});
    if (!take(rest, header))
        return Damage::cut_short;
    const size_t size = header.payload_size();
    const size_t padded = size + header.get<bth::PadCount>();
    if (size > max_payload_bytes || padded + icrc_bytes > rest.size())
        return Damage::cut_short;
    payload = rest.first(size);
    datagram = rest.subspan(padded);

    uint32_t icrc = 0;
    const Header masked = without_mutable_fields(header);
    if (!take(datagram, icrc) || icrc != crc32(crc32(0, bytes_of(masked)), rest.first(padded)))
        return Damage::icrc;
    return header.get<kdeth::Hcrc>() == hcrc(masked) ? Damage::none : Damage::hcrc;
}

} // namespace softhfi::packet
