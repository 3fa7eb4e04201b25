// UD queue pairs.
#include "tests/prov/clients/rules/side.hpp"

namespace softhfi::rules {
namespace {

// Two UD queue pairs, and a way from the first to the second.
struct Datagrams : Pair {
    explicit Datagrams(bool uses_gid = false) : Pair({.type = IBV_QPT_UD, .uses_gid = uses_gid}) {
        ibv_ah_attr attributes = a.path_to(b.card());
        path = own(ibv_create_ah(a.pd.get(), &attributes));
    }

    [[nodiscard]] Request datagram(uint32_t size, uint32_t qkey = usual_qkey) const {
        return {.list = {a.part(0, size)}, .path = path.get(), .qpn = b.qp->qp_num, .qkey = qkey};
    }

    Owned<ibv_ah> path;
};

RULE(a_datagram_lies_behind_room_for_a_route_header) {
    for (const bool uses_gid : {false, true}) {
        Datagrams link(uses_gid);
        Side &a = link.a, &b = link.b;
        for (const uint32_t size : {0, 1, 92, 93, 4096}) {
            a.put(0, pattern(size, size));
            b.receive({b.part(0, grh_bytes), b.part(1000, 4096)}, size);
            Request request = link.datagram(size);
            request.opcode = size % 2 == 0 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM;
            request.immediate = 0xabcd;
            a.post(request);
            expect_eq(a.sent().opcode, IBV_WC_SEND);
            const ibv_wc arrival = b.received();
            expect(b.get(1000, size) == pattern(size, size), "the datagram is whole");
            expect_eq(arrival.wr_id, size);
            expect_eq(arrival.byte_len, grh_bytes + size);
            expect_eq(arrival.src_qp, a.qp->qp_num);
            expect_eq(arrival.slid, a.card().lid);
            expect_eq((arrival.wc_flags & IBV_WC_WITH_IMM) != 0 ? arrival.imm_data : 0,
                      size % 2 == 0 ? 0 : 0xabcd);
            // RoCE has no LIDs, so all of its datagrams have the header.
            expect_eq((arrival.wc_flags & IBV_WC_GRH) != 0, unless_soft_roce(uses_gid, true));
        }
    }
}

RULE(a_route_header_names_both_ends) {
    Datagrams link(true);
    link.b.receive({link.b.part(0, 100)});
    link.a.post(link.datagram(8));
    link.b.received();
    // RoCE over IPv4 puts that header there instead, which ends with the two addresses.
    const size_t size = unless_soft_roce(sizeof(ibv_gid), 4);
    Bytes addresses;
    for (const ibv_gid gid : {link.a.card().gid, link.b.card().gid})
        addresses.insert(addresses.end(), std::end(gid.raw) - size, std::end(gid.raw));
    expect(link.b.get(grh_bytes - 2 * size, 2 * size) == addresses, "it has their GIDs");
}

RULE(a_completion_gives_the_way_back) {
    for (const bool uses_gid : {false, true}) {
        Datagrams link(uses_gid);
        Side &a = link.a, &b = link.b;
        a.receive({a.part(0, 100)});
        b.receive({b.part(0, 100)});
        a.post(link.datagram(8));
        ibv_wc arrival = b.received();
        const Owned<ibv_ah> back = own(ibv_create_ah_from_wc(
            b.pd.get(), &arrival, reinterpret_cast<ibv_grh *>(b.memory.data()), 1));
        b.post({.list = {b.part(0, 5)}, .path = back.get(), .qpn = arrival.src_qp});
        expect_eq(a.received().byte_len, grh_bytes + 5);
        b.sent();
    }
}

RULE(a_wrong_qkey_is_dropped_in_silence) {
    Datagrams link;
    link.b.receive({link.b.part(0, 100)});
    link.a.post(link.datagram(1, usual_qkey + 1));
    link.a.post(link.datagram(2, 0x8000'0000));
    link.a.post(link.datagram(3));
    for (int i = 0; i < 3; ++i)
        link.a.sent();
    // To an adapter, a Q_Key with its top bit set stands for the sender's own. Soft-RoCE sends it.
    expect_eq(link.b.received().byte_len, grh_bytes + unless_soft_roce(2, 3));
}

RULE(a_datagram_with_no_receive_or_no_queue_pair_is_dropped_in_silence) {
    Datagrams link;
    Side &a = link.a, &b = link.b;
    Request astray = link.datagram(1);
    astray.qpn = b.make_qp()->qp_num;
    a.post(astray);
    a.post(link.datagram(2));
    // This one goes the same way, so when it has arrived the others have too.
    Request marker = link.datagram(3);
    marker.qpn = a.qp->qp_num;
    a.receive({a.part(100, 100)});
    a.post(marker);
    a.received();
    linger();
    b.receive({b.part(0, 100)});
    a.post(link.datagram(4));
    expect_eq(b.received().byte_len, grh_bytes + 4);
    for (int i = 0; i < 4; ++i)
        a.sent();
}

RULE(a_receive_without_room_for_the_route_header_is_too_short) {
    Datagrams link;
    link.b.receive({link.b.part(0, 100)});
    link.a.post(link.datagram(100));
    link.a.sent();
    link.b.received(short_receive_error());
}

RULE(a_datagram_longer_than_the_mtu_is_not_sent) {
    Datagrams link;
    link.b.receive({link.b.part(0, 8000)});
    link.a.post(link.datagram(4097));
    // Adapters report this. Soft-RoCE drops it in silence.
    link.a.sent(unless_soft_roce(IBV_WC_LOC_LEN_ERR, IBV_WC_SUCCESS));
    linger();
    link.b.expect_no_completion();
}

RULE(a_failed_send_stops_only_the_send_queue_until_it_is_made_ready_again) {
    Datagrams link;
    Side &a = link.a, &b = link.b;
    a.receive({a.part(0, 100)});
    b.receive({b.part(0, 100)});
    Request wrong = link.datagram(1);
    wrong.list[0].lkey ^= 1;
    a.post(wrong);
    a.sent(local_key_error());
    a.post(link.datagram(2));
    a.sent(IBV_WC_WR_FLUSH_ERR);
    // Soft-RoCE has no SQE state, and fails the whole queue pair.
    expect_eq(a.state(), unless_soft_roce(IBV_QPS_SQE, IBV_QPS_ERR));
    if (on_soft_roce())
        return expect_eq(a.move_to(IBV_QPS_RTS), EINVAL);
    a.expect_no_completion();
    expect_eq(a.move_to(IBV_QPS_RTS), 0);
    a.post(link.datagram(3));
    a.sent();
    expect_eq(b.received().byte_len, grh_bytes + 3);
}

RULE(a_ud_queue_pair_only_sends) {
    const Datagrams link;
    Request request = link.datagram(8);
    request.opcode = IBV_WR_RDMA_WRITE;
    // ibv_post_send(3) gives UD no writes. Soft-RoCE finds that out only after the call.
    expect_eq(link.a.try_post(request), unless_soft_roce(EINVAL, 0));
    if (on_soft_roce())
        link.a.sent(IBV_WC_LOC_QP_OP_ERR);
}

} // namespace
} // namespace softhfi::rules
