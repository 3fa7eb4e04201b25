// A queue pair's states, and the flush.
#include "tests/prov/clients/rules/side.hpp"

namespace softhfi::rules {
namespace {

RULE(an_illegal_change_of_state_changes_nothing) {
    for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UD}) {
        const Side side({.type = type});
        const auto refuses = [&](ibv_qp_state now, std::initializer_list<ibv_qp_state> others) {
            for (const ibv_qp_state next : others)
                expect_eq(side.move_to(next), EINVAL);
            expect_eq(side.state(), now);
        };
        refuses(IBV_QPS_RESET, {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_SQE, IBV_QPS_ERR});
        side.to_init();
        refuses(IBV_QPS_INIT, {IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_SQE});
        side.to_rtr(side.card());
        refuses(IBV_QPS_RTR, {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_SQD, IBV_QPS_SQE});
        side.to_rts();
        refuses(IBV_QPS_RTS, {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_SQE});
        expect_eq(side.move_to(IBV_QPS_ERR), 0);
        refuses(IBV_QPS_ERR, {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_SQD});
    }
}

RULE(a_change_of_state_needs_its_own_attributes_with_possible_values) {
    const Side side;
    constexpr int needed = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    ibv_qp_attr values{.qp_state = IBV_QPS_INIT, .port_num = 1};
    for (const int wrong :
         {IBV_QP_PKEY_INDEX, IBV_QP_PORT, IBV_QP_ACCESS_FLAGS, IBV_QP_QKEY, IBV_QP_SQ_PSN})
        expect_eq(ibv_modify_qp(side.qp.get(), &values, needed ^ wrong), EINVAL);
    values.port_num = 2;
    expect_eq(ibv_modify_qp(side.qp.get(), &values, needed), EINVAL);
    expect_eq(side.state(), IBV_QPS_RESET);
    side.to_init();
    expect_eq(side.move_to(IBV_QPS_RTR), EINVAL);
    side.to_rtr(side.card());
    expect_eq(side.move_to(IBV_QPS_RTS), EINVAL);
}

RULE(a_query_gives_what_was_set) {
    auto [a, b] = Pair({.access = IBV_ACCESS_REMOTE_READ, .retry_cnt = 5, .rnr_retry = 3});
    ibv_qp_attr values{};
    ibv_qp_init_attr initial{};
    constexpr int mask = IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_TIMEOUT |
                         IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER | IBV_QP_PORT;
    expect_eq(ibv_query_qp(a.qp.get(), &values, mask, &initial), 0);
    expect_eq(values.qp_access_flags, IBV_ACCESS_REMOTE_READ);
    expect_eq(values.path_mtu, IBV_MTU_4096);
    expect_eq(values.dest_qp_num, b.qp->qp_num);
    expect_eq(values.timeout, a.options.timeout);
    expect_eq(values.retry_cnt, 5);
    expect_eq(values.rnr_retry, 3);
    expect_eq(values.min_rnr_timer, a.options.min_rnr_timer);
    expect_eq(values.port_num, 1);
    expect_eq(initial.qp_type, IBV_QPT_RC);
    expect(initial.send_cq == a.sends.get() && initial.recv_cq == a.receives.get(),
           "the queues are named");
}

RULE(nothing_is_posted_too_early) {
    const Side side;
    expect_eq(side.try_receive({}), EINVAL);
    expect_eq(side.try_post({}), EINVAL);
    side.to_init();
    expect_eq(side.try_receive({}), 0);
    expect_eq(side.try_post({}), EINVAL);
    side.to_rtr(side.card());
    expect_eq(side.try_post({}), EINVAL);
}

RULE(a_queue_pair_in_rtr_receives_and_reports_the_first_arrival) {
    const Side a, b;
    a.connect(b.card());
    b.to_init();
    b.receive({});
    b.receive({});
    b.to_rtr(a.card());
    for (int i = 0; i < 2; ++i) {
        a.post({});
        a.sent();
        b.received();
    }
    // ibv_get_async_event(3) has this event, but Soft-RoCE never raises it.
    b.expect_event(unless_soft_roce<std::optional<ibv_event_type>>(IBV_EVENT_COMM_EST, {}));
    b.expect_event({});
}

RULE(the_error_state_flushes_both_queues_in_order_and_all_that_comes_later) {
    auto [a, b] = Pair();
    for (uint64_t id = 0; id < 4; ++id) {
        a.receive({a.part(0, 8)}, id);
        a.post({IBV_WR_SEND, {a.part(0, short_and_long.at(id % 2))}, {}, id, 0});
    }
    expect_eq(a.move_to(IBV_QPS_ERR), 0);
    for (uint64_t id = 0; id < 4; ++id) {
        expect_eq(a.sent(IBV_WC_WR_FLUSH_ERR).wr_id, id);
        expect_eq(a.received(IBV_WC_WR_FLUSH_ERR).wr_id, id);
    }
    a.post({.id = 4});
    expect_eq(a.sent(IBV_WC_WR_FLUSH_ERR).wr_id, 4);
    a.receive({}, 4);
    // Programs drain a queue pair with such a receive. Soft-RoCE's kernel is never told of it.
    if (on_soft_roce()) {
        linger();
        a.expect_no_completion();
    } else {
        expect_eq(a.received(IBV_WC_WR_FLUSH_ERR).wr_id, 4);
    }
}

RULE(a_send_that_was_flushed_never_arrives) {
    for (const uint32_t size : short_and_long) {
        auto [a, b] = Pair();
        a.post({IBV_WR_SEND, {a.part(0, size)}});
        linger();
        expect_eq(a.move_to(IBV_QPS_ERR), 0);
        a.sent(IBV_WC_WR_FLUSH_ERR);
        // Once this has gone the same way, so has all that came before it.
        auto [c, d] = Pair();
        c.post({IBV_WR_RDMA_WRITE});
        c.sent();
        b.receive({b.part(0, size)});
        linger();
        b.expect_no_completion();
    }
}

RULE(a_reset_discards_requests_and_the_queue_pair_serves_again) {
    auto [a, b] = Pair();
    for (uint64_t round = 0; round < 3; ++round) {
        const uint32_t size = short_and_long.at(round % 2);
        a.put(0, pattern(size, round));
        b.receive({b.part(0, size)}, round);
        a.post({IBV_WR_SEND, {a.part(0, size)}, {}, round});
        expect_eq(b.received().wr_id, round);
        expect_eq(a.sent().wr_id, round);
        expect(b.get(0, size) == pattern(size, round), "the message is whole");

        if (round == 0) {
            b.receive({}, 99);
        } else {
            a.post({IBV_WR_RDMA_WRITE, {a.part(0, 8)}, {0, 0}});
            a.sent(IBV_WC_REM_ACCESS_ERR);
            b.await_state(IBV_QPS_ERR);
        }
        expect_eq(a.move_to(IBV_QPS_RESET), 0);
        expect_eq(b.move_to(IBV_QPS_RESET), 0);
        a.connect(b.card());
        b.connect(a.card());
    }
    a.expect_no_completion();
    b.expect_no_completion();
}

void start_draining(const Side &side) {
    ibv_qp_attr values{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
    expect_eq(ibv_modify_qp(side.qp.get(), &values, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
}

RULE(sqd_holds_new_requests_and_still_receives) {
    auto [a, b] = Pair();
    a.receive({});
    b.receive({});
    start_draining(a);
    expect(a.expect_event(IBV_EVENT_SQ_DRAINED).element.qp == a.qp.get(), "the pair is named");
    a.post({.id = 1});
    b.post({});
    a.received();
    b.sent();
    linger();
    a.expect_no_completion();
    b.expect_no_completion();
    expect_eq(a.state(), IBV_QPS_SQD);
    expect_eq(a.move_to(IBV_QPS_RTS), 0);
    a.post({IBV_WR_RDMA_WRITE, {}, {}, 2});
    expect_eq(a.sent().wr_id, 1);
    expect_eq(a.sent().wr_id, 2);
    b.received();
}

RULE(sqd_finishes_what_has_begun) {
    auto [a, b] = Pair();
    a.post({});
    linger();
    start_draining(a);
    linger();
    // IBV_EVENT_SQ_DRAINED means that no message is in progress. Soft-RoCE gives up retrying one.
    if (on_soft_roce()) {
        b.receive({});
        linger();
        return a.expect_no_completion();
    }
    a.expect_event({});
    b.receive({});
    a.sent();
    a.expect_event(IBV_EVENT_SQ_DRAINED);
}

} // namespace
} // namespace softhfi::rules
