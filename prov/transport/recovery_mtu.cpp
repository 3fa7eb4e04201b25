// Recovery on a path that has begun to drop large packets in silence.
//
// The sender lowers the path's MTU step by step. A packet that already has its PSN cannot be made
// again in a smaller size, so it goes as a run of fragments, which have no PSNs. If one of them is
// lost, the whole packet is.
#include "prov/base/log.hpp"
#include "prov/transport/recovery.hpp"

namespace softhfi::transport {

void Recovery::narrow(Connection &connection) noexcept {
    if (connection.local() || connection.path.mtu <= least_mtu)
        return;
    const auto *next =
        std::ranges::find_if(common_mtus, [&](uint32_t mtu) { return mtu < connection.path.mtu; });
    connection.path.mtu = next != common_mtus.end() ? *next : least_mtu;
    warn("the path to %s drops large packets: trying an MTU of %u",
         connection.address().chars().data(), connection.path.mtu);
}

bool Recovery::suspect_path(Connection &connection, LossStreak &streak) noexcept {
    if (connection.local() || !streak.extend(environment_.now))
        return false;
    if (streak.hopeless(environment_.peer_timeout))
        failures_.add(connection, ETIMEDOUT, "answers, but its path loses all data");
    return true;
}

bool Recovery::send_fragments(Connection &connection, const Header &header,
                              Bytes payload) noexcept {
    IoList whole(&header, sizeof header);
    whole.append(payload.data(), payload.size());
    std::array<std::byte, packet::max_payload_bytes> scratch; // NOLINT: gather() fills it
    const size_t most = adapter_.max_pio_payload(connection);
    for (size_t offset = 0; offset < whole.size(); offset += most) {
        const Bytes part = whole.gather(offset, most, scratch.data());
        Header fragment =
            connection.header(Opcode::fragment, header.get<packet::bth::Psn>(), offset);
        fragment.set_payload_size(part.size());
        if (!adapter_.send(connection, fragment, part))
            return false;
    }
    return true;
}

std::optional<ReceiveWindow::Kept> Recovery::reassemble(Connection &connection,
                                                        const hfi::Packet &fragment) {
    if (!connection.lossy() || !connection.live())
        return std::nullopt;
    Reliability &state = *connection.reliability;
    const uint64_t psn = fragment.header.words[field::subject];
    const uint64_t offset = fragment.header.words[field::argument];
    if (offset == 0) {
        state.fragments.clear();
        state.fragmented_psn = psn;
    }
    if (offset != state.fragments.size() || psn != state.fragmented_psn)
        return std::nullopt;
    append(state.fragments, fragment.payload);

    Header header{};
    Bytes payload = state.fragments;
    if (!take(payload, header))
        return std::nullopt;
    if (header.payload_size() > packet::max_payload_bytes ||
        payload.size() > header.payload_size() || header.get<field::Sequenced>() == 0 ||
        header.expected() || header.opcode() == Opcode::fragment) {
        failures_.add(connection, EIO, "sent fragments that make no packet");
        return std::nullopt;
    }
    if (payload.size() < header.payload_size())
        return std::nullopt;
    const unsigned context = adapter_.rsm()
                                 .context_for(header, packet::rhf::eager)
                                 .value_or(header.get<packet::bth::Context>());
    ReceiveWindow::Kept whole{header, context, {payload.begin(), payload.end()}};
    state.fragments = {};
    return whole;
}

} // namespace softhfi::transport
