// Queues that are empty, full or shared.
#include "tests/prov/clients/rules/side.hpp"

namespace softhfi::rules {
namespace {

ibv_qp_cap capacities(const Side &side) {
    ibv_qp_attr values{};
    ibv_qp_init_attr initial{};
    require(ibv_query_qp(side.qp.get(), &values, IBV_QP_CAP, &initial) == 0, "the capacities");
    return initial.cap;
}

RULE(a_send_with_no_receive_fails_when_its_retries_are_over) {
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM})
        for (const uint8_t retries : {0, 3})
            for (const uint32_t size : short_and_long) {
                auto [a, b] = Pair({.rnr_retry = retries});
                a.post({opcode, {a.part(0, size)}, b.remote(), 1});
                a.post({IBV_WR_RDMA_WRITE, {a.part(0, 8)}, b.remote(), 2});
                expect_eq(a.sent(IBV_WC_RNR_RETRY_EXC_ERR).wr_id, 1);
                expect_eq(a.sent(IBV_WC_WR_FLUSH_ERR).wr_id, 2);
                expect_eq(a.state(), IBV_QPS_ERR);
                expect_eq(b.state(), IBV_QPS_RTS);
            }
}

RULE(a_receive_that_comes_within_the_retries_is_in_time) {
    auto [a, b] = Pair({.rnr_retry = 6, .min_rnr_timer = 0}); // Each waits for 655 ms.
    a.post({});
    linger();
    b.receive({});
    b.received();
    a.sent();
}

// Seven retries would be over after 4.5 ms.
RULE(with_endless_retries_a_send_waits_and_holds_back_what_follows) {
    for (const uint32_t size : short_and_long) {
        auto [a, b] = Pair();
        a.put(0, pattern(size, 1));
        a.post({IBV_WR_SEND, {a.part(0, size)}, {}, 1});
        a.post({IBV_WR_RDMA_WRITE, {a.part(0, 8)}, b.remote(30'000), 2});
        linger();
        a.expect_no_completion();
        expect(b.is_untouched(), "the write waits too");
        b.receive({b.part(0, size)});
        b.received();
        expect_eq(a.sent().wr_id, 1);
        expect_eq(a.sent().wr_id, 2);
        expect(b.get(0, size) == pattern(size, 1) && b.get(30'000, 8) == pattern(8, 1),
               "both arrive");
    }
}

RULE(a_full_send_queue_refuses_a_request_until_one_has_completed) {
    auto [a, b] = Pair({.depth = 7});
    const uint32_t depth = capacities(a).max_send_wr;
    for (uint32_t i = 0; i < depth; ++i)
        a.post({});
    expect_eq(a.try_post({}), ENOMEM);
    b.receive({});
    a.sent();
    expect_eq(a.try_post({}), 0);
    expect_eq(a.try_post({}), ENOMEM);
}

RULE(unsignalled_requests_keep_their_places_in_the_send_queue) {
    auto [a, b] = Pair({.depth = 7});
    for (uint32_t left = capacities(a).max_send_wr; left > 0; --left) {
        b.receive({});
        a.post({.flags = 0});
        b.received();
    }
    linger();
    // An adapter's library learns of free places only from completions, as ibv_create_qp(3)'s
    // max_send_wr implies. Soft-RoCE's shares the queue with the kernel, and hides this bug.
    expect_eq(a.try_post({}), unless_soft_roce(ENOMEM, 0));
}

RULE(a_full_receive_queue_refuses_a_receive) {
    for (const bool shares : {false, true}) {
        const Side side({.depth = 7, .shares_receives = shares});
        side.to_init();
        ibv_srq_attr shared{};
        require(!shares || ibv_query_srq(side.srq.get(), &shared) == 0, "the queue's size");
        for (uint32_t left = shares ? shared.max_wr : capacities(side).max_recv_wr; left > 0;
             --left)
            side.receive({});
        expect_eq(side.try_receive({}), ENOMEM);
    }
}

RULE(a_request_that_exceeds_the_capacities_is_refused) {
    auto [a, b] = Pair();
    const ibv_qp_cap most = capacities(a);
    expect_eq(a.try_post({IBV_WR_SEND, List(most.max_send_sge + 1, a.part(0, 1))}), EINVAL);
    expect_eq(a.try_receive(List(most.max_recv_sge + 1, a.part(0, 1))), EINVAL);
    expect_eq(a.try_post({.list = {a.part(0, most.max_inline_data + 1)}, .flags = IBV_SEND_INLINE}),
              EINVAL);
    expect_eq(a.state(), IBV_QPS_RTS);
}

RULE(a_chain_is_posted_up_to_the_request_that_is_refused) {
    auto [a, b] = Pair({.signals_all = true});
    List too_long(100, a.part(0, 1));
    ibv_send_wr third{.wr_id = 3, .opcode = IBV_WR_RDMA_WRITE};
    ibv_send_wr second{2, &third, too_long.data(), 100, IBV_WR_RDMA_WRITE};
    ibv_send_wr first{.wr_id = 1, .next = &second, .opcode = IBV_WR_RDMA_WRITE};
    ibv_send_wr *refused = nullptr;
    expect_eq(ibv_post_send(a.qp.get(), &first, &refused), EINVAL);
    expect(refused == &second, "the second is named");
    a.post({.opcode = IBV_WR_RDMA_WRITE, .id = 4});
    expect_eq(a.sent().wr_id, 1);
    expect_eq(a.sent().wr_id, 4);
}

RULE(queues_beyond_the_devices_limits_are_refused) {
    const Side side;
    ibv_device_attr most{};
    require(ibv_query_device(side.context.get(), &most) == 0, "the limits");
    const auto beyond = [](int limit) { return static_cast<uint32_t>(limit) + 1; };
    for (const int entries : {0, most.max_cqe + 1})
        expect_eq(refusal(ibv_create_cq(side.context.get(), entries, nullptr, nullptr, 0)), EINVAL);
    ibv_srq_init_attr shared{.attr = {beyond(most.max_srq_wr), 1}};
    expect_eq(refusal(ibv_create_srq(side.pd.get(), &shared)), EINVAL);
    for (const ibv_qp_cap cap :
         {ibv_qp_cap{beyond(most.max_qp_wr), 1, 1, 1}, ibv_qp_cap{1, beyond(most.max_qp_wr), 1, 1},
          ibv_qp_cap{1, 1, beyond(most.max_sge), 1}, ibv_qp_cap{1, 1, 1, beyond(most.max_sge)}}) {
        ibv_qp_init_attr attributes{nullptr, side.sends.get(), side.receives.get(), nullptr,
                                    cap,     IBV_QPT_RC};
        expect_eq(refusal(ibv_create_qp(side.pd.get(), &attributes)), EINVAL);
    }
}

RULE(a_completion_queue_that_overruns_says_so) {
    auto [a, b] = Pair({.completions = 3});
    for (int i = 0; i <= a.sends->cqe; ++i)
        a.post({IBV_WR_RDMA_WRITE});
    expect(a.expect_event(IBV_EVENT_CQ_ERR).element.cq == a.sends.get(), "the queue is named");
    // ibv_poll_cq(3) says that the queue cannot be used. Soft-RoCE goes on, less a completion.
    a.expect_event(unless_soft_roce<std::optional<ibv_event_type>>(IBV_EVENT_QP_FATAL, {}));
    expect_eq(a.state(), unless_soft_roce(IBV_QPS_ERR, IBV_QPS_RTS));
    for (int i = 0; i < a.sends->cqe; ++i)
        a.sent();
    ibv_wc completion{};
    expect_eq(ibv_poll_cq(a.sends.get(), 1, &completion) < 0, unless_soft_roce(true, false));
}

RULE(a_completion_queue_keeps_its_entries_when_it_is_resized) {
    auto [a, b] = Pair({}, {.completions = 3});
    for (uint64_t id = 0; id < 10; ++id) {
        if (id == 3) {
            expect_eq(ibv_resize_cq(b.receives.get(), 1), EINVAL);
            require(ibv_resize_cq(b.receives.get(), 10) == 0, "a larger queue");
            expect(b.receives->cqe >= 10, "the new size is given");
        }
        b.receive({}, id);
        a.post({});
        a.sent();
        if (id == 2)
            linger();
    }
    for (uint64_t id = 0; id < 10; ++id)
        expect_eq(b.received().wr_id, id);
}

RULE(queue_pairs_take_shared_receives_in_the_order_of_posting) {
    auto [a, b] = Pair({}, {.shares_receives = true});
    Side c;
    const Owned<ibv_qp> second = b.make_qp();
    Card card = b.card();
    card.qpn = second->qp_num;
    b.connect(c.card(), second.get());
    c.connect(card);
    ibv_recv_wr own_receive{}, *refused = nullptr;
    expect(ibv_post_recv(second.get(), &own_receive, &refused) != 0, "it has no queue of its own");

    b.receive({b.part(0, 20'000)}, 0);
    b.receive({b.part(20'000, 20'000)}, 1);
    for (uint32_t turn = 0; turn < 3; ++turn) {
        Side &sender = turn == 1 ? a : c;
        const uint32_t size = short_and_long.at(turn % 2);
        sender.put(0, pattern(size, turn));
        sender.post({IBV_WR_SEND, {sender.part(0, size)}});
        if (turn == 2) { // This one has to wait.
            linger();
            b.receive({b.part(40'000, 20'000)}, 2);
        }
        const ibv_wc arrival = b.received();
        expect_eq(arrival.wr_id, turn);
        expect_eq(arrival.qp_num, turn == 1 ? b.qp->qp_num : second->qp_num);
        expect(b.get(turn * 20'000, size) == pattern(size, turn), "the message is whole");
        sender.sent();
    }
}

RULE(a_shared_queue_reports_once_that_it_is_below_its_limit) {
    auto [a, b] = Pair({}, {.shares_receives = true});
    for (int i = 0; i < 4; ++i)
        b.receive({});
    ibv_srq_attr attributes{.srq_limit = 1000};
    expect_eq(ibv_modify_srq(b.srq.get(), &attributes, IBV_SRQ_LIMIT), EINVAL);
    attributes.srq_limit = 3;
    expect_eq(ibv_modify_srq(b.srq.get(), &attributes, IBV_SRQ_LIMIT), 0);
    for (int left = 3; left >= 0; --left) {
        a.post({});
        b.received();
        if (left == 2)
            expect(b.expect_event(IBV_EVENT_SRQ_LIMIT_REACHED).element.srq == b.srq.get(),
                   "the queue is named");
        b.expect_event({});
        expect_eq(ibv_query_srq(b.srq.get(), &attributes), 0);
        expect_eq(attributes.srq_limit, left == 3 ? 3 : 0);
    }
}

RULE(a_queue_pair_that_fails_leaves_shared_receives_to_the_others) {
    auto [a, b] = Pair({}, {.shares_receives = true});
    b.receive({}, 9);
    expect_eq(b.move_to(IBV_QPS_ERR), 0);
    // Programs wait for this event before they destroy the queue pair. Soft-RoCE leaves it out.
    b.expect_event(
        unless_soft_roce<std::optional<ibv_event_type>>(IBV_EVENT_QP_LAST_WQE_REACHED, {}));
    b.expect_no_completion();
    b.qp = b.make_qp();
    const Side c;
    b.connect(c.card());
    c.connect(b.card());
    c.post({});
    expect_eq(b.received().wr_id, 9);
}

// SoftHFI opens another endpoint for each 256.
RULE(each_of_600_queue_pairs_reaches_its_own_peer) {
    constexpr uint32_t count = 300;
    Side a({.depth = 1, .completions = count}), b({.depth = 1, .completions = count});
    std::vector<Owned<ibv_qp>> senders, receivers;
    for (uint32_t i = 0; i < count; ++i) {
        Card from = a.card(), to = b.card();
        from.qpn = senders.emplace_back(a.make_qp())->qp_num;
        to.qpn = receivers.emplace_back(b.make_qp())->qp_num;
        a.connect(to, senders.back().get());
        b.connect(from, receivers.back().get());
        ibv_recv_wr receive{i}, *refused = nullptr;
        expect_eq(ibv_post_recv(receivers.back().get(), &receive, &refused), 0);
    }
    a.put(0, pattern(20'000, 1));
    for (uint32_t i = 0; i < count; ++i) {
        const Request request{.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
                              .list = {a.part(0, i + 1 < count ? 8 : 20'000)},
                              .remote = b.remote(),
                              .id = i,
                              .immediate = i};
        expect_eq(a.try_post(request, senders[i].get()), 0);
    }
    for (uint32_t i = 0; i < count; ++i) {
        const ibv_wc arrival = b.received(), departure = a.sent();
        expect_eq(arrival.imm_data, static_cast<uint32_t>(arrival.wr_id));
        expect_eq(arrival.qp_num, receivers.at(arrival.wr_id)->qp_num);
        expect_eq(departure.qp_num, senders.at(departure.wr_id)->qp_num);
    }
    expect(b.get(0, 20'000) == pattern(20'000, 1), "the last one's long write is whole");
}

} // namespace
} // namespace softhfi::rules
