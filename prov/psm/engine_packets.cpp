// The engine's switchboard: which part each packet goes to.
#include "prov/psm/engine.hpp"

namespace softhfi::psm {
namespace {

// An exiting process handles only these packets, since the rest would touch buffers that its
// application may have freed.
bool serves_delivery(Opcode opcode) noexcept {
    return opcode == Opcode::ack || opcode == Opcode::error_check || opcode == Opcode::disconnect ||
           opcode == Opcode::am_reply || opcode == Opcode::fragment;
}

} // namespace

// Every packet names the context of the messages that it concerns. RSM turns those of the
// protocols aside, by their opcodes, to the context that owns the TID array.
void Engine::route_protocol_packets() {
    constexpr std::array<std::array<uint8_t, 2>, 3> masks_and_values{
        {{0xFF, 0xC6}, {0xF8, 0xC8}, {0xF0, 0xD0}}};
    unsigned index = 0;
    for (const auto &[mask, value] : masks_and_values)
        adapter.rsm().set_rule(index++,
                               hfi::RsmRule{.matches = {{{hfi::Rsm::opcode_offset, mask, value}}}});
    adapter.rsm().set_map(0, hfi::protocol_context);
}

hfi::Channel *Engine::sender_of(Address from, const Header &header) noexcept {
    Peer *peer = find(from);
    if (peer == nullptr || !Connector::belongs(*peer, header))
        return nullptr;
    peer->handshake.confirmed = true;
    peer->handshake.rejected = false;
    peer->reliability->heard = true;
    return peer;
}

void Engine::receive_stray(Address from, const hfi::Packet &packet, bool keyed) noexcept try {
    connector.on_stray(from, packet, keyed);
} catch (const std::bad_alloc &) {
    ++counters.stray_packets; // a greeting will be repeated
}

void Engine::drain(hfi::Channel &channel, unsigned budget) noexcept {
    // Most packets are tiny messages that need no more than matching.
    struct {
        Engine &engine;

        [[gnu::always_inline]] void receive(hfi::Channel &from, unsigned context,
                                            const hfi::Packet &packet) const noexcept {
            const Header &header = packet.header;
            const bool plain = header.opcode() == Opcode::tiny && context < hfi::message_contexts &&
                               header.same<packet::bth::Fecn, field::Sequenced, field::Confirm>({});
            if (!plain ||
                !engine.receiver.receive_expected_tiny(static_cast<Peer &>(from), context, header,
                                                       engine.stock, engine.counters))
                engine.receive(from, context, packet);
        }
    } client{*this};
    adapter.fastboxes()->drain(channel, budget, client);
}

void Engine::receive(hfi::Channel &from, unsigned context, const hfi::Packet &packet) noexcept try {
    auto &peer = static_cast<Peer &>(from);
    const Header &header = packet.header;
    if (header.get<packet::bth::Fecn>() != 0) [[unlikely]]
        recovery.on_congestion(peer);
    if (header.get<field::Sequenced>() == 0 || header.expected()) [[likely]]
        handle(peer, context, packet);
    else if (peer.state == Peer::State::live)
        recovery.receive(peer, context, packet);
} catch (const std::bad_alloc &) {
    out_of_memory(static_cast<Peer &>(from));
}

void Engine::handle(Peer &peer, unsigned context, const hfi::Packet &packet) {
    if (exiting_ && !serves_delivery(packet.header.opcode())) [[unlikely]]
        return;
    if (context < hfi::message_contexts) [[likely]]
        receiver.receive(peer, context, packet);
    else if (context == hfi::protocol_context)
        handle_protocol(peer, packet);
    else
        garbled(peer);
}

void Engine::handle_protocol(Peer &peer, const hfi::Packet &packet) {
    if (packet.header.expected())
        return importer.on_expected(peer, packet);
    switch (packet.header.opcode()) {
    case Opcode::cts:
    case Opcode::tid_grant:
        return exporter.on_grant(peer, packet);
    case Opcode::release:
        return exporter.on_release(peer, packet.header);
    case Opcode::flow_check:
        return exporter.on_flow_check(peer, packet.header);
    case Opcode::ack:
        return recovery.on_ack(peer, packet);
    case Opcode::error_check:
        return recovery.on_error_check(peer, packet.header);
    case Opcode::fragment:
        return recovery.on_fragment(peer, packet);
    case Opcode::disconnect:
        return connector.on_farewell(peer, packet);
    case Opcode::notice:
        return handle_notice(peer, packet.header);
    case Opcode::am_request:
    case Opcode::am_reply:
        return handle_active(peer, packet);
    default:
        return garbled(peer);
    }
}

void Engine::handle_notice(Peer &peer, const Header &header) {
    const uint64_t subject = header.words[field::subject];
    const uint64_t argument = header.words[field::argument];
    if (subject == static_cast<uint64_t>(Notice::flows_checked))
        return importer.on_flows_checked(peer, argument);
    if (subject == static_cast<uint64_t>(Notice::gap)) {
        peer.failures += peer.failure.reported ? 0 : 1; // we may have seen that failure ourselves
        return receiver.report_gap(peer);
    }
    if (subject == static_cast<uint64_t>(Notice::narrow))
        return Recovery::narrow(peer);
    if (subject != static_cast<uint64_t>(Notice::pressure) ||
        argument > static_cast<uint64_t>(Pressure::envelopes))
        return garbled(peer);
    peer.pressure = static_cast<Pressure>(argument);
    peer.update_express();
}

void Engine::handle_active(Peer &peer, const hfi::Packet &packet) {
    std::vector<std::byte> whole;
    Bytes payload = packet.payload;
    const bool more = packet.header.get<field::More>() != 0;
    if (more || !peer.active_message.empty()) {
        if (peer.active_message.size() + payload.size() > am::most_bytes)
            return garbled(peer);
        peer.active_message.insert(peer.active_message.end(), payload.begin(), payload.end());
        if (more)
            return;
        payload = whole = std::exchange(peer.active_message, {});
    }
    if (packet.header.opcode() == Opcode::am_request)
        responder.on_request(peer, packet.header, payload);
    else
        initiator.on_reply(peer, packet.header, payload);
}

} // namespace softhfi::psm
