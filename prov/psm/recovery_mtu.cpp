// Recovery on a path that has begun to drop large packets in silence.
//
// The sender lowers the path's MTU step by step. A packet that already has its PSN cannot be made
// again in a smaller size, so it goes as a run of fragments, which have no PSNs. If one of them is
// lost, the whole packet is.
#include "prov/base/log.hpp"
#include "prov/psm/engine.hpp"

namespace softhfi::psm {

void Recovery::narrow(Peer &peer) noexcept {
    if (peer.link || peer.path.mtu <= least_mtu)
        return;
    const auto *next =
        std::ranges::find_if(common_mtus, [&](uint32_t mtu) { return mtu < peer.path.mtu; });
    peer.path.mtu = next != common_mtus.end() ? *next : least_mtu;
    warn("the path to %s drops large packets: trying an MTU of %u", peer.address().chars().data(),
         peer.path.mtu);
}

bool Recovery::suspect_path(Peer &peer, LossStreak &streak) noexcept {
    if (peer.link || !streak.extend(now_))
        return false;
    if (streak.hopeless(now_, engine_.peer_timeout))
        engine_.condemn(peer, ETIMEDOUT, "answers, but its path loses all data");
    return true;
}

bool Recovery::send_fragments(Peer &peer, const Header &header, Bytes payload) noexcept {
    IoList whole(&header, sizeof header);
    whole.append(payload.data(), payload.size());
    std::array<std::byte, packet::max_payload_bytes> scratch; // NOLINT: gather() fills it
    const size_t most = engine_.adapter.max_pio_payload(peer);
    for (size_t offset = 0; offset < whole.size(); offset += most) {
        const Bytes part = whole.gather(offset, most, scratch.data());
        Header fragment =
            Engine::header(peer, Opcode::fragment, header.get<packet::bth::Psn>(), offset);
        fragment.set_payload_size(part.size());
        if (!engine_.adapter.send(peer, fragment, part))
            return false;
    }
    return true;
}

void Recovery::on_fragment(Peer &peer, const hfi::Packet &packet) {
    if (!peer.reliability || peer.state != Peer::State::live)
        return;
    Reliability &state = *peer.reliability;
    const uint64_t psn = packet.header.words[field::subject];
    const uint64_t offset = packet.header.words[field::argument];
    if (offset == 0) {
        state.fragments.clear();
        state.fragmented_psn = psn;
    }
    if (offset != state.fragments.size() || psn != state.fragmented_psn)
        return;
    append(state.fragments, packet.payload);

    Header header{};
    Bytes payload = state.fragments;
    if (!take(payload, header))
        return;
    if (header.payload_size() > packet::max_payload_bytes ||
        payload.size() > header.payload_size() || header.get<field::Sequenced>() == 0 ||
        header.expected() || header.opcode() == Opcode::fragment)
        return engine_.garbled(peer);
    if (payload.size() < header.payload_size())
        return;
    const std::vector<std::byte> owner = std::exchange(state.fragments, {});
    const std::optional<uint8_t> mapped =
        engine_.adapter.rsm().context_for(header, packet::rhf::eager);
    receive(peer, mapped.value_or(header.get<packet::bth::Context>()), {header, 0, payload});
}

} // namespace softhfi::psm
