// The responder of a UD queue pair. It drops whatever it cannot take at once, and answers nothing.
#include "prov/clients/verbs/queue_pair.hpp"

#include <netinet/in.h>

namespace softhfi::verbs {
namespace {

ibv_grh route_header(const DatagramHead &head, const Gid &own, size_t length) noexcept {
    constexpr uint32_t ip_version = 6;
    constexpr uint8_t transport_follows = 0x1b;
    constexpr size_t other_headers = 24; // BTH, DETH and ICRC
    return {
        htonl(ip_version << 28 | uint32_t{head.traffic_class} << 20 | (head.flow_label & 0xfffff)),
        htons(static_cast<uint16_t>(length + other_headers)),
        transport_follows,
        head.hop_limit,
        as_verbs(head.source.host),
        as_verbs(own)};
}

} // namespace

// A receive begins with room for a route header, whether or not the datagram has one.
void Responder::receive_datagram(Envelope envelope, Bytes body) {
    DatagramHead head{};
    if (!is_ready() || !take(body, head) || head.qkey != pair_.settings.qkey || !take_receive())
        return;
    const size_t length = sizeof(ibv_grh) + body.size();
    Buffer buffer;
    if (const ibv_wc_status status = locate_receive(length, buffer); status != IBV_WC_SUCCESS) {
        pair_.explain_failure("a receive", status);
        complete_receive({.status = status, .opcode = IBV_WC_RECV}, false);
        return pair_.enter(IBV_QPS_ERR);
    }
    if (head.is_global != 0)
        buffer.write(0, bytes_of(route_header(head, device_.port.host(), body.size())));
    buffer.write(sizeof(ibv_grh), body);
    complete_receive({.opcode = IBV_WC_RECV,
                      .byte_len = static_cast<uint32_t>(length),
                      .imm_data = envelope.has_immediate != 0 ? head.immediate : 0,
                      .src_qp = head.source.qpn,
                      .wc_flags = (envelope.has_immediate != 0 ? unsigned{IBV_WC_WITH_IMM} : 0U) |
                                  (head.is_global != 0 ? unsigned{IBV_WC_GRH} : 0U),
                      .slid = lid_of(head.source.host),
                      .sl = head.service_level},
                     envelope.solicited != 0);
}

} // namespace softhfi::verbs
