#include "util/fabric/engine/packet.hpp"

#include "prov/packet/header16.hpp"

#include <algorithm>
#include <cstring>
#include <isa-l/crc.h>

namespace softhfi::fabric {
namespace {

namespace lrh = packet::lrh;
namespace bth = packet::bth;
namespace l16 = packet::l16;

constexpr size_t lrh_bytes = 8;

// No packet of the model is shorter than this.
packet::Header header_of(Bytes bytes) noexcept {
    packet::Header header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    return header;
}

void edit_header(MutableBytes bytes, auto &&edit) noexcept {
    packet::Header header = header_of(bytes);
    edit(header);
    std::memcpy(bytes.data(), &header, sizeof header);
}

uint32_t narrow(Lid lid) noexcept {
    return lid < first_multicast_lid ? lid : lid - first_multicast_lid + first_multicast_lid_9b;
}

uint32_t crc32(uint32_t so_far, Bytes bytes) noexcept {
    return crc32_gzip_refl(so_far, reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size());
}

PacketRef make(const Route &route, size_t size, bool wide) {
    auto packet = std::make_shared<Packet>();
    packet->route = route;
    packet->size = static_cast<uint32_t>(size);
    packet->wide = wide;
    return packet;
}

} // namespace

PacketRef Packet::synthetic(const Route &route, size_t payload) {
    if (fits_9b(route.source) && fits_9b(route.destination))
        return make(route, packet::Header::length_dw(payload) * 4, false);
    return make(route, l16::packet_bytes(packet::header_bytes - lrh_bytes + payload), true);
}

PacketRef Packet::management(PKey pkey, Bytes content) {
    PacketRef packet =
        make({permissive_lid, permissive_lid, pkey}, l16::packet_bytes(content.size()), true);
    packet->bytes_.resize(packet->size);
    packet->write_header(l16::management_follows);
    std::ranges::copy(content, packet->content().begin());
    return packet;
}

PacketRef Packet::carrying(const Route &route, std::vector<std::byte> packet_9b) {
    PacketRef packet = make(route, packet_9b.size(), false);
    packet->route.becn = header_of(packet_9b).get<bth::Becn>() != 0;
    packet->bytes_ = std::move(packet_9b);
    return packet;
}

MutableBytes Packet::image() {
    if (bytes_.empty()) {
        bytes_.resize(size);
        write_header(l16::bth_follows);
    }
    return bytes_;
}

MutableBytes Packet::content() {
    return image().first(icrc_offset()).subspan(wide ? l16::header_bytes : lrh_bytes);
}

void Packet::write_header(uint32_t transport) {
    edit_header(bytes_, [&](packet::Header &header) {
        if (wide) {
            header.set<l16::Head>(1);
            header.set<l16::Format>(l16::format);
            header.set<l16::Length>(size / 8);
            header.set<l16::SlidLow>(route.source);
            header.set<l16::SlidHigh>(route.source >> 20);
            header.set<l16::DlidLow>(route.destination);
            header.set<l16::DlidHigh>(route.destination >> 20);
            header.set<l16::PKey>(route.pkey);
            header.set<l16::Becn>(route.becn ? 1 : 0);
            header.set<l16::Transport>(transport);
        } else {
            header.set<lrh::ServiceLevel>(route.sl);
            header.set<lrh::NextHeader>(lrh::bth_follows);
            header.set<lrh::Length>(size / 4);
            header.set<lrh::Slid>(route.source);
            header.set<lrh::Dlid>(narrow(route.destination));
            header.set<bth::PKey>(route.pkey);
            header.set<bth::Becn>(route.becn ? 1 : 0);
        }
    });
}

void Packet::write_marks(const Marks &marks) {
    edit_header(image(), [&](packet::Header &header) {
        const int fecn = marks.fecn ? 1 : 0;
        if (wide) {
            header.set<l16::Sc>(marks.sc);
            header.set<l16::Fecn>(fecn);
        } else {
            header.set<lrh::ServiceChannel>(marks.sc);
            header.set<bth::Fecn>(fecn);
        }
    });
}

size_t Packet::icrc_offset() const noexcept {
    return size - (wide ? l16::trailer_bytes : packet::icrc_bytes);
}

// Switches may change some fields, so the ICRC is computed as if all their bits were set.
uint32_t Packet::icrc() {
    packet::Header header = header_of(image());
    if (wide) {
        header.words[0] |= l16::Sc::mask | l16::Fecn::mask | l16::Becn::mask;
    } else {
        header.words[0] |= lrh::ServiceChannel::mask;
        header.words[1] |= packet::BigField<12, 31, 24>::mask;
    }
    return crc32(crc32(0, bytes_of(header)), image().first(icrc_offset()).subspan(sizeof header));
}

void Packet::seal() {
    const uint32_t sum = icrc();
    std::memcpy(&bytes_[icrc_offset()], &sum, sizeof sum);
}

bool Packet::intact() {
    const uint32_t sum = icrc();
    return std::memcmp(&bytes_[icrc_offset()], &sum, sizeof sum) == 0;
}

size_t size_of_9b(Bytes bytes) noexcept {
    if (bytes.size() < packet::overhead_bytes)
        return 0;
    const size_t size = size_t{header_of(bytes).get<lrh::Length>()} * 4;
    return size >= packet::overhead_bytes && size <= bytes.size() ? size : 0;
}

} // namespace softhfi::fabric
