// Which part of a transport each packet goes to.
#include "prov/transport/transport.hpp"

namespace softhfi::transport {

// Every packet names the context of the messages that it concerns. RSM turns those of the
// protocols aside, by their opcodes, to the context that owns the TID array.
void Transport::route_protocol_packets() {
    constexpr std::array<std::array<uint8_t, 2>, 3> masks_and_values{
        {{0xFF, 0xC6}, {0xF8, 0xC8}, {0xF0, 0xD0}}};
    unsigned index = 0;
    for (const auto &[mask, value] : masks_and_values)
        adapter_.rsm().set_rule(
            index++, hfi::RsmRule{.matches = {{{hfi::Rsm::opcode_offset, mask, value}}}});
    adapter_.rsm().set_map(0, hfi::protocol_context);
}

bool Transport::send_sequenced(Connection &connection, Header header, Bytes payload, void *context,
                               Leave leave) {
    if (!recovery_.send(connection, header, payload, context != nullptr))
        return false;
    if (leave == Leave::now) // the copy for resending is made while the packet travels
        batcher_.launch_unless_in_burst(connection);
    recovery_.keep(connection, header, payload, context);
    keepalive_.watch(connection);
    local_streak_.end();
    return true;
}

hfi::Channel *Transport::sender_of(Address from, const Header &header) noexcept {
    Connection *connection = user_.find_connection(from);
    if (connection == nullptr || !Connector::belongs(*connection, header))
        return nullptr;
    connection->handshake.confirmed = true;
    connection->handshake.rejected = false;
    connection->reliability->heard = true;
    return connection;
}

void Transport::receive_stray(Address from, const hfi::Packet &packet, bool keyed) noexcept try {
    connector_.on_stray(from, packet, keyed);
} catch (const std::bad_alloc &) {
    ++counters().stray_packets; // a greeting will be repeated
}

void Transport::receive(hfi::Channel &from, unsigned context, const hfi::Packet &packet) noexcept
    try {
    auto &connection = static_cast<Connection &>(from);
    const Header &header = packet.header;
    if (header.get<packet::bth::Fecn>() != 0) [[unlikely]] {
        ++counters().fecn_received;
        // The answer is an ACK, so two peers would answer each other for as long as the mark lasts.
        if (header.opcode() != Opcode::ack)
            recovery_.return_becn(connection);
    }
    if (header.get<field::Sequenced>() == 0 || header.expected()) [[likely]]
        receive_unsequenced(connection, context, packet);
    else if (connection.live())
        receive_sequenced(connection, context, packet);
} catch (const std::bad_alloc &) {
    out_of_memory(static_cast<Connection &>(from));
}

void Transport::receive_sequenced(Connection &from, unsigned context, const hfi::Packet &packet) {
    recovery_.start_on_fastbox(from); // a local peer may have chosen this for its own direction
    if (is_application_data(packet.header))
        Keepalive::on_data(from);
    keepalive_.watch(from);
    recovery_.receive(from, context, packet);
}

void Transport::receive_unsequenced(Connection &from, unsigned context, const hfi::Packet &packet) {
    if (context != hfi::protocol_context || packet.header.expected()) [[likely]]
        return user_.on_packet(from, context, packet);
    switch (packet.header.opcode()) {
    case Opcode::ack:
        return on_ack(from, packet);
    case Opcode::error_check:
        return recovery_.on_error_check(from, packet.header);
    case Opcode::fragment:
        if (const std::optional<ReceiveWindow::Kept> whole = recovery_.reassemble(from, packet))
            receive_sequenced(from, whole->context, {whole->header, 0, whole->payload});
        return;
    case Opcode::disconnect:
        if (from.local())
            return;
        on_ack(from, packet);
        return connector_.on_farewell(from, packet.header);
    default:
        return user_.on_packet(from, context, packet);
    }
}

void Transport::on_ack(Connection &from, const hfi::Packet &packet) noexcept {
    if (!from.lossy())
        return;
    Keepalive::on_ack(from, packet.header);
    recovery_.on_ack(from, packet);
}

bool Transport::report_chunks(Connection &connection, Arrived arrived) noexcept {
    if (arrived != Arrived::all)
        recovery_.return_becn(connection);
    if (arrived == Arrived::none)
        return recovery_.suspect_path(connection, connection.reliability->repairs);
    connection.reliability->repairs.end();
    return false;
}

} // namespace softhfi::transport
