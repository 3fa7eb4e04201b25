// Completion channels, and waiting for events.
#include "tests/prov/clients/rules/side.hpp"

#include <atomic>
#include <fcntl.h>
#include <thread>

namespace softhfi::rules {
namespace {

void take_notification(const Side &side, const ibv_cq *expected, Where where = Where::current()) {
    wait_until([&] { return is_readable(side.channel->fd); }, "a notification", where);
    ibv_cq *queue = nullptr;
    void *context = nullptr;
    require(ibv_get_cq_event(side.channel.get(), &queue, &context) == 0, "its queue", where);
    ibv_ack_cq_events(queue, 1);
    expect(queue == expected && context == &side, "the queue and its context are named", where);
}

RULE(a_queue_notifies_once_for_each_time_that_it_is_armed) {
    auto [a, b] = Pair();
    for (const bool arms : {false, true, false, true}) {
        b.receive({});
        if (arms)
            expect_eq(ibv_req_notify_cq(b.receives.get(), 0), 0);
        expect(!is_readable(b.channel->fd), "there is no notification yet");
        a.post({});
        if (arms)
            take_notification(b, b.receives.get());
        b.received();
        a.sent();
    }
    expect(!is_readable(b.channel->fd), "there are no more");
}

RULE(a_queue_armed_for_solicited_events_ignores_the_rest_except_for_errors) {
    auto [a, b] = Pair();
    for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM})
        for (const uint32_t size : short_and_long) {
            expect_eq(ibv_req_notify_cq(b.receives.get(), 1), 0);
            b.receive({b.part(0, size)});
            b.receive({b.part(0, size)});
            a.post({opcode, {a.part(0, size)}, b.remote(), 0, 0});
            b.received();
            expect(!is_readable(b.channel->fd), "an ordinary message gives none");
            a.post({opcode, {a.part(0, size)}, b.remote(), 0, IBV_SEND_SOLICITED});
            take_notification(b, b.receives.get());
            b.received();
        }
    expect_eq(ibv_req_notify_cq(b.receives.get(), 1), 0);
    b.receive({});
    expect_eq(b.move_to(IBV_QPS_ERR), 0);
    b.received(IBV_WC_WR_FLUSH_ERR);
    take_notification(b, b.receives.get());
}

RULE(a_program_that_sleeps_on_its_channel_is_woken) {
    auto [a, b] = Pair();
    expect_eq(ibv_req_notify_cq(a.sends.get(), 0), 0);
    a.post({});
    const std::jthread late([&b = b] {
        linger();
        expect_eq(b.try_receive({}), 0);
    });
    ibv_cq *queue = nullptr;
    void *context = nullptr;
    require(ibv_get_cq_event(a.channel.get(), &queue, &context) == 0, "a notification");
    ibv_ack_cq_events(queue, 1);
    expect(queue == a.sends.get(), "the send's queue is named");
    a.sent();
}

RULE(a_descriptor_that_does_not_block_gives_eagain) {
    const Side side;
    for (const int descriptor : {side.channel->fd, side.context->async_fd})
        fcntl(descriptor, F_SETFL, O_NONBLOCK);
    ibv_cq *queue = nullptr;
    void *context = nullptr;
    expect(ibv_get_cq_event(side.channel.get(), &queue, &context) == -1 && errno == EAGAIN,
           "there is no notification");
    ibv_async_event event{};
    expect(ibv_get_async_event(side.context.get(), &event) == -1 && errno == EAGAIN,
           "there is no asynchronous event");
}

RULE(destroying_a_queue_waits_for_taken_events_and_discards_the_others) {
    Side side;
    side.to_init();
    side.receive({});
    expect_eq(ibv_req_notify_cq(side.receives.get(), 0), 0);
    expect_eq(side.move_to(IBV_QPS_ERR), 0);
    wait_until([&] { return is_readable(side.channel->fd); }, "a notification");
    ibv_cq *queue = nullptr;
    void *context = nullptr;
    require(ibv_get_cq_event(side.channel.get(), &queue, &context) == 0, "its queue");
    expect_eq(ibv_req_notify_cq(side.sends.get(), 0), 0);
    side.post({});
    wait_until([&] { return is_readable(side.channel->fd); }, "a second notification");
    side.qp.reset();
    side.sends.reset();
    expect(!is_readable(side.channel->fd), "the second has gone with its queue");

    std::atomic<bool> is_acknowledged = false;
    const std::jthread late([&] {
        linger();
        is_acknowledged = true;
        ibv_ack_cq_events(queue, 1);
    });
    side.receives.reset();
    expect(is_acknowledged, "it has waited");
}

} // namespace
} // namespace softhfi::rules
