#include "prov/hfi/ingress.hpp"

#include <algorithm>

namespace softhfi::hfi {

using namespace packet;

constexpr uint32_t membership_bit = 0x8000;

Ingress::Ingress(const Header &blank, const Config &config, Client &client, Egress &egress,
                 Counters &counters)
    : tids(config.tid_entries, counters), blank_(blank), full_member_(blank),
      pkeys_(config.other_pkeys), client_(client), egress_(egress), counters_(counters) {
    full_member_.set<bth::PKey>(blank.get<bth::PKey>() | membership_bit);
    pkeys_.insert(pkeys_.begin(), config.pkey);
}

bool Ingress::check_keys(const Header &header) noexcept {
    const auto admits = [theirs = header.get<bth::PKey>()](uint32_t ours) {
        return ((theirs ^ ours) & ~membership_bit) == 0 && ((theirs | ours) & membership_bit) != 0;
    };
    if (!header.same<kdeth::Version>(blank_))
        ++counters_.header_errors;
    else if (std::ranges::none_of(pkeys_, admits))
        ++counters_.pkey_errors; // another partition, or two limited members
    else if (!header.same<kdeth::JKey>(blank_))
        ++counters_.jkey_errors;
    else
        return true;
    return false;
}

bool Ingress::unusual_entry(Channel &from, Packet &packet) noexcept {
    if (!check_keys(packet.header))
        return false;
    if (rhf::Type::in(packet.rhf) == rhf::bypass)
        unpack(from.address(), &from, packet.payload);
    else
        accept(from, packet);
    return true;
}

void Ingress::accept(Channel &from, Packet &packet) noexcept {
    const bool expected = packet.header.expected();
    packet.rhf = rhf::Length::of(packet.header.get<lrh::Length>()) |
                 rhf::Type::of(expected ? rhf::expected : rhf::eager);
    if (expected) {
        const TidArray::Outcome outcome = tids.place(from, packet.header, packet.payload);
        if (outcome == TidArray::Outcome::dropped || outcome == TidArray::Outcome::suppressed)
            return;
        if (outcome == TidArray::Outcome::out_of_sequence)
            packet.rhf |= rhf::ErrorCode::of(rhf::sequence_error);
    }
    const std::optional<uint8_t> mapped =
        rsm.concerns(packet.header.opcode())
            ? rsm.context_for(packet.header, rhf::Type::in(packet.rhf))
            : std::nullopt;
    counters_.rsm_hits += mapped ? 1 : 0;
    ++counters_.header_entries;
    client_.receive(from, mapped.value_or(packet.header.get<bth::Context>()), packet);
}

void Ingress::unpack(Address from, Channel *known, Bytes datagram) noexcept {
    do {
        const Bytes before = datagram;
        Packet packet{};
        const Damage damage = unseal(datagram, packet.header, packet.payload);
        if (damage != Damage::none) {
            ++(damage == Damage::cut_short ? counters_.short_packets
               : damage == Damage::icrc    ? counters_.icrc_errors
                                           : counters_.hcrc_errors);
            continue;
        }
        ++counters_.packets_received;
        if (egress_.capture) [[unlikely]] {
            const Frame frame{{before.first(before.size() - datagram.size())}};
            egress_.capture->record({&frame, 1});
        }
        const bool keyed = check_keys(packet.header);
        Channel *sender = !keyed             ? nullptr
                          : known != nullptr ? known
                                             : client_.sender_of(from, packet.header);
        if (sender != nullptr && !sender->ignored)
            accept(*sender, packet);
        else if (sender == nullptr && known == nullptr)
            client_.receive_stray(from, packet, keyed);
    } while (!datagram.empty());
}

} // namespace softhfi::hfi
