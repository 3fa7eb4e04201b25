// Which part of PSM each packet and each event of the transport goes to.
#include "prov/psm/engine.hpp"

namespace softhfi::psm {

void Engine::on_packet(Connection &from, unsigned context, const hfi::Packet &packet) {
    auto &peer = static_cast<Peer &>(from);
    // Any other packet would touch buffers that an exiting application may have freed.
    if (phase_ == Phase::exiting && packet.header.opcode() != Opcode::am_reply) [[unlikely]]
        return;
    if (context < hfi::message_contexts) [[likely]]
        receiver.receive(peer, context, packet);
    else if (context == hfi::protocol_context)
        on_protocol_packet(peer, packet);
    else
        transport.garbled(peer);
}

void Engine::on_protocol_packet(Peer &peer, const hfi::Packet &packet) {
    if (packet.header.expected())
        return rendezvous_receiver.on_expected(peer, packet);
    switch (packet.header.opcode()) {
    case Opcode::cts:
    case Opcode::tid_grant:
        return rendezvous_sender.on_grant(peer, packet);
    case Opcode::release:
        return rendezvous_sender.on_release(peer, packet.header);
    case Opcode::flow_check:
        return rendezvous_sender.on_flow_check(peer, packet.header);
    case Opcode::notice:
        return on_notice(peer, packet.header);
    case Opcode::am_request:
    case Opcode::am_reply:
        return on_active_message(peer, packet);
    default:
        return transport.garbled(peer);
    }
}

void Engine::on_notice(Peer &peer, const Header &header) {
    const uint64_t subject = header.words[field::subject];
    const uint64_t argument = header.words[field::argument];
    if (subject == static_cast<uint64_t>(Notice::flows_checked))
        return rendezvous_receiver.on_flows_checked(peer, argument);
    if (subject == static_cast<uint64_t>(Notice::gap)) {
        if (peer.local() && transport.predates_us(Time(argument)))
            return;
        peer.failures += peer.failure.reported ? 0 : 1; // we may have seen that failure ourselves
        return receiver.report_gap(peer);
    }
    if (subject == static_cast<uint64_t>(Notice::narrow))
        return Transport::narrow(peer);
    if (subject != static_cast<uint64_t>(Notice::pressure) ||
        argument > static_cast<uint64_t>(Pressure::envelopes))
        return transport.garbled(peer);
    peer.pressure = static_cast<Pressure>(argument);
    peer.update_express();
}

void Engine::on_active_message(Peer &peer, const hfi::Packet &packet) {
    std::vector<std::byte> whole;
    Bytes payload = packet.payload;
    const bool more = packet.header.get<field::More>() != 0;
    if (more || !peer.active_message.empty()) {
        if (peer.active_message.size() + payload.size() > am::most_bytes)
            return transport.garbled(peer);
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

void Engine::on_acknowledged(Connection &connection, void *context) noexcept {
    completions.conclude(static_cast<Peer &>(connection), *static_cast<Request *>(context), 0);
}

void Engine::on_sdma(const hfi::SdmaCompletion &completion) noexcept {
    if (completion.request->kind == hfi::SdmaRequest::Kind::pull)
        rendezvous_receiver.on_sdma(completion);
    else
        rendezvous_sender.on_sdma(completion);
}

} // namespace softhfi::psm
