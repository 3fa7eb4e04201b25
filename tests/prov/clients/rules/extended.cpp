// The ibv_wr_* calls, and extended completion queues.
#include "tests/prov/clients/rules/side.hpp"

namespace softhfi::rules {
namespace {

constexpr uint64_t sending = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
constexpr uint64_t all_operations = sending | IBV_QP_EX_WITH_RDMA_WRITE |
                                    IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ |
                                    IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                    IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;

ibv_qp_ex *start_batch(const Side &side) {
    ibv_qp_ex *const pair = ibv_qp_to_qp_ex(side.qp.get());
    require(pair != nullptr, "an extended queue pair");
    ibv_wr_start(pair);
    pair->wr_flags = IBV_SEND_SIGNALED;
    return pair;
}

void set_part(ibv_qp_ex *pair, ibv_sge part) {
    ibv_wr_set_sge(pair, part.lkey, part.addr, part.length);
}

ibv_cq_ex *extended(const Owned<ibv_cq> &queue) {
    return reinterpret_cast<ibv_cq_ex *>(queue.get());
}

std::vector<ibv_wc> poll_extended(const Owned<ibv_cq> &plain, size_t count) {
    ibv_cq_ex *const queue = extended(plain);
    std::vector<ibv_wc> all(count);
    for (ibv_wc &next : all) {
        ibv_poll_cq_attr attributes{};
        wait_until([&] { return ibv_start_poll(queue, &attributes) == 0; }, "a completion");
        next = {queue->wr_id, queue->status, ibv_wc_read_opcode(queue)};
        next.byte_len = ibv_wc_read_byte_len(queue);
        next.imm_data = ibv_wc_read_imm_data(queue);
        next.qp_num = ibv_wc_read_qp_num(queue);
        next.src_qp = ibv_wc_read_src_qp(queue);
        next.wc_flags = ibv_wc_read_wc_flags(queue);
        ibv_end_poll(queue);
    }
    return all;
}

RULE(a_batch_holds_every_operation) {
    auto [a, b] = Pair({.operations = all_operations});
    const Bytes data = pattern(10'000, 1);
    a.put(0, data);
    b.word(50'000) = 5;
    for (uint64_t id = 0; id < 3; ++id)
        b.receive({b.part(id * 10'000, 10'000)}, id);
    const auto [address, key] = b.remote();

    ibv_qp_ex *const pair = start_batch(a);
    pair->wr_id = 0;
    ibv_wr_send(pair);
    set_part(pair, a.part(0, 10'000));
    ++pair->wr_id;
    ibv_wr_send_imm(pair, 11);
    set_part(pair, a.part(0, 30));
    ++pair->wr_id;
    ibv_wr_rdma_write(pair, key, address + 30'000);
    set_part(pair, a.part(0, 10'000));
    ++pair->wr_id;
    ibv_wr_rdma_write_imm(pair, key, address + 40'000, 12);
    set_part(pair, a.part(0, 30));
    ++pair->wr_id;
    ibv_wr_rdma_read(pair, key, address + 30'000);
    set_part(pair, a.part(20'000, 10'000));
    ++pair->wr_id;
    ibv_wr_atomic_fetch_add(pair, key, address + 50'000, 2);
    set_part(pair, a.part(40'000, 8));
    ++pair->wr_id;
    ibv_wr_atomic_cmp_swp(pair, key, address + 50'000, 7, 100);
    set_part(pair, a.part(40'008, 8));
    require(ibv_wr_complete(pair) == 0, "the batch to be posted");

    constexpr std::array opcodes{IBV_WC_SEND,       IBV_WC_SEND,      IBV_WC_RDMA_WRITE,
                                 IBV_WC_RDMA_WRITE, IBV_WC_RDMA_READ, IBV_WC_FETCH_ADD,
                                 IBV_WC_COMP_SWAP};
    for (uint64_t id = 0; const ibv_wc &completion : poll_extended(a.sends, opcodes.size())) {
        expect_eq(completion.status, IBV_WC_SUCCESS);
        expect_eq(completion.opcode, opcodes.at(id));
        expect_eq(completion.wr_id, id++);
    }
    const std::vector<ibv_wc> arrivals = poll_extended(b.receives, 3);
    expect_eq(arrivals[0].byte_len, 10'000);
    expect_eq(arrivals[0].qp_num, b.qp->qp_num);
    expect_eq(arrivals[1].imm_data, 11);
    expect((arrivals[1].wc_flags & IBV_WC_WITH_IMM) != 0, "the immediate data is flagged");
    expect_eq(arrivals[2].imm_data, 12);
    expect_eq(arrivals[2].opcode, IBV_WC_RECV_RDMA_WITH_IMM);
    expect(b.get(0, 10'000) == data, "the long send arrives");
    expect(b.get(10'000, 30) == pattern(30, 1), "the short send arrives");
    expect(b.get(40'000, 30) == pattern(30, 1), "the short write arrives");
    expect(a.get(20'000, 10'000) == data, "what was written is read back");
    expect(a.word(40'000) == 5 && a.word(40'008) == 7 && b.word(50'000) == 100,
           "both atomic operations take effect");
}

RULE(a_batch_takes_lists_and_copies_inline_data) {
    auto [a, b] = Pair({.operations = sending});
    Bytes small = pattern(30, 1);
    a.put(0, small);
    for (size_t i = 0; i < 3; ++i)
        b.receive({b.part(100 * i, 100)});
    const List parts{a.part(0, 10), a.part(10, 20)};
    const std::array<ibv_data_buf, 2> pieces{{{small.data(), 10}, {&small[10], 20}}};
    ibv_qp_ex *const pair = start_batch(a);
    ibv_wr_send(pair);
    ibv_wr_set_sge_list(pair, parts.size(), parts.data());
    // ibv_wr_post(3) lets the setter alone make a request inline, but Soft-RoCE needs the flag.
    pair->wr_flags |= unless_soft_roce(0U, IBV_SEND_INLINE);
    ibv_wr_send(pair);
    ibv_wr_set_inline_data(pair, small.data(), small.size());
    ibv_wr_send(pair);
    ibv_wr_set_inline_data_list(pair, pieces.size(), pieces.data());
    small.assign(small.size(), 0);
    expect_eq(ibv_wr_complete(pair), 0);
    // Soft-RoCE in rdma-core 44 adds up the lengths of both kinds of list wrongly.
    const auto lengths = unless_soft_roce(std::array{30U, 30U, 30U}, {20U, 30U, 0U});
    for (size_t i = 0; const ibv_wc &arrival : poll_extended(b.receives, 3)) {
        expect_eq(arrival.byte_len, lengths.at(i));
        expect(b.get(100 * i, lengths.at(i)) == pattern(lengths.at(i), 1), "the data arrives");
        ++i;
    }
}

RULE(one_poll_goes_through_all_completions) {
    auto [a, b] = Pair({.operations = sending});
    for (uint64_t id = 0; id < 3; ++id) {
        b.receive({}, id);
        a.post({});
        a.sent();
    }
    linger();
    ibv_cq_ex *const queue = extended(b.receives);
    ibv_poll_cq_attr attributes{};
    require(ibv_start_poll(queue, &attributes) == 0, "the first");
    for (uint64_t id = 0; id < 3; ++id) {
        expect_eq(queue->wr_id, id);
        expect_eq(ibv_next_poll(queue), id < 2 ? 0 : ENOENT);
    }
    ibv_end_poll(queue);
    // ibv_create_cq_ex(3) asks for that last call, but Soft-RoCE then steps past its queue's end.
    const int again = ibv_start_poll(queue, &attributes);
    expect_eq(again, unless_soft_roce(ENOENT, 0));
    if (again == 0)
        ibv_end_poll(queue);
}

RULE(a_batch_that_is_aborted_or_has_a_fault_posts_nothing) {
    auto [a, b] = Pair({.depth = 7, .operations = all_operations});
    const auto add_writes = [&, &a = a, &b = b](int count, uint64_t id) {
        ibv_qp_ex *const pair = start_batch(a);
        for (pair->wr_id = id; count > 0; --count) {
            ibv_wr_rdma_write(pair, b.remote().key, b.remote().address);
            set_part(pair, a.part(0, 8));
        }
        return pair;
    };
    ibv_wr_abort(add_writes(2, 1));
    ibv_qp_ex *const pair = add_writes(2, 2);
    ibv_wr_send(pair);
    ibv_wr_set_inline_data(pair, a.memory.data(), 5000);
    expect(ibv_wr_complete(pair) != 0, "too much inline data fails the batch");
    expect(ibv_wr_complete(add_writes(100, 3)) != 0, "too many requests fail the batch");
    expect_eq(ibv_wr_complete(add_writes(1, 4)), 0);
    expect_eq(poll_extended(a.sends, 1)[0].wr_id, 4);
}

RULE(an_extended_queue_gives_a_failures_status) {
    auto [a, b] = Pair({.operations = all_operations});
    ibv_qp_ex *const pair = start_batch(a);
    ibv_wr_rdma_read(pair, b.remote().key ^ 1, b.remote().address);
    set_part(pair, a.part(0, 8));
    expect_eq(ibv_wr_complete(pair), 0);
    expect_eq(poll_extended(a.sends, 1)[0].status, IBV_WC_REM_ACCESS_ERR);
}

RULE(a_batch_sends_datagrams) {
    auto [a, b] = Pair({.type = IBV_QPT_UD, .operations = sending});
    ibv_ah_attr attributes = a.path_to(b.card());
    const Owned<ibv_ah> path = own(ibv_create_ah(a.pd.get(), &attributes));
    a.put(0, pattern(200, 1));
    b.receive({b.part(0, 1000)});
    ibv_qp_ex *const pair = start_batch(a);
    ibv_wr_send(pair);
    ibv_wr_set_ud_addr(pair, path.get(), b.qp->qp_num, usual_qkey);
    set_part(pair, a.part(0, 200));
    expect_eq(ibv_wr_complete(pair), 0);
    expect_eq(poll_extended(a.sends, 1)[0].status, IBV_WC_SUCCESS);
    expect_eq(poll_extended(b.receives, 1)[0].src_qp, a.qp->qp_num);
    expect(b.get(grh_bytes, 200) == pattern(200, 1), "the datagram is whole");
}

} // namespace
} // namespace softhfi::rules
