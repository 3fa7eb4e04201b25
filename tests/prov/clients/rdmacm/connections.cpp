#include "tests/prov/clients/rdmacm/rig.hpp"

#include <csignal>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace softhfi::test {
namespace {

void check_disconnect(rdma_cm_id *first, rdma_cm_id *second) {
    OK(rdma_post_recvv(second, second, nullptr, 0));
    OK(rdma_disconnect(first));
    cr_assert_eq(attributes_of(first->qp).qp_state, IBV_QPS_ERR);
    cr_assert_eq(next(second->channel, RDMA_CM_EVENT_DISCONNECTED).id, second);
    cr_assert_eq(next(first->channel, RDMA_CM_EVENT_DISCONNECTED).id, first);
    cr_assert_eq(attributes_of(second->qp).qp_state, IBV_QPS_RTS);
    OK(rdma_disconnect(second));
    ibv_wc flushed{};
    cr_assert(rdma_get_recv_comp(second, &flushed) == 1 && flushed.status == IBV_WC_WR_FLUSH_ERR);
    next(first->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
    next(second->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
    OK(rdma_disconnect(first));
    rdma_destroy_ep(first);
    cr_assert_not(is_readable(second->channel, 50));
}

rdma_cm_id *id_at_exit = nullptr; // It is set only in a child.

// A child that connects, and then stays until it is killed or has exited with everything open.
void check_loss_of_child(bool is_killed) {
    rdma_cm_id *const listener = listening();
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        if (rdma_listen(listener, 1) != -1 || errno != EIO || rdma_destroy_id(listener) != 0)
            _exit(1);
        rdma_addrinfo *info = nullptr;
        rdma_cm_id *id = nullptr;
        ibv_qp_init_attr attributes = small_pair(IBV_QPT_RC);
        if (rdma_getaddrinfo("127.0.0.1", std::to_string(port_of(listener)).c_str(), nullptr,
                             &info) != 0 ||
            rdma_create_ep(&id, info, nullptr, &attributes) != 0 || rdma_connect(id, nullptr) != 0)
            _exit(2);
        if (is_killed)
            pause();
        id_at_exit = id;
        exit(0);
    }
    rdma_cm_id *const passive = next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    give_pair(passive);
    OK(rdma_accept(passive, nullptr));
    next(passive->channel, RDMA_CM_EVENT_ESTABLISHED);
    if (is_killed)
        OK(kill(child, SIGKILL));
    cr_assert_eq(next(passive->channel, RDMA_CM_EVENT_DISCONNECTED).id, passive);
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, is_killed ? SIGKILL : 0);
    OK(rdma_disconnect(passive));
    rdma_destroy_ep(passive);
}

} // namespace

TestSuite(connections, .timeout = 90);

Test(connections, parameters_and_private_data_go_both_ways) {
    Ends ends;
    give_pair(ends.active);
    const std::string question = "who is there?", answer(196, 'a');
    const Seen request = ends.request({question.data(), 13, 2, 5, 1, 6, 4});
    cr_assert(request.listen_id == ends.listener && request.id != ends.listener);
    cr_assert(request.data == padded(question, 56));
    const rdma_conn_param &asked = request.param.conn;
    cr_assert(asked.responder_resources == 5 && asked.initiator_depth == 2);
    cr_assert(asked.flow_control == 1 && asked.retry_count == 6 && asked.rnr_retry_count == 4);
    cr_assert_eq(asked.qp_num, ends.active->qp->qp_num);
    cr_assert_eq(ends.passive->context, ends.listener->context);
    cr_assert(text_of(rdma_get_peer_addr(ends.passive)) ==
              text_of(rdma_get_local_addr(ends.active)));
    cr_assert(text_of(rdma_get_local_addr(ends.passive)) ==
              text_of(rdma_get_peer_addr(ends.active)));

    give_pair(ends.passive);
    rdma_conn_param agreed{answer.data(), 196, 3, 1, 0, 0, 7};
    OK(rdma_accept(ends.passive, &agreed));
    cr_assert(is_readable(ends.active->channel, 30'000));
    cr_assert_not(is_readable(ends.passive->channel, 50), "the active queue pair is not yet ready");
    const Seen reply = next(ends.active->channel, RDMA_CM_EVENT_ESTABLISHED);
    cr_assert(reply.data == answer);
    cr_assert(reply.param.conn.responder_resources == 1 && reply.param.conn.initiator_depth == 3);
    cr_assert(next(ends.passive->channel, RDMA_CM_EVENT_ESTABLISHED).data.empty());

    const ibv_qp_attr active = attributes_of(ends.active->qp);
    const ibv_qp_attr passive = attributes_of(ends.passive->qp);
    cr_assert(active.max_rd_atomic == 3 && active.max_dest_rd_atomic == 1);
    cr_assert(passive.max_rd_atomic == 1 && passive.max_dest_rd_atomic == 3);
    cr_assert(active.retry_cnt == 6 && passive.retry_cnt == 6);
    cr_assert(active.rnr_retry == 7 && passive.rnr_retry == 4);
    check_send(ends.passive, ends.active);
    check_send(ends.active, ends.passive);
}

Test(connections, what_infiniband_has_no_room_for_is_refused) {
    Ends ends;
    const std::string data(255, 'x');
    FAILS(rdma_connect(ends.active, nullptr), EINVAL);
    rdma_conn_param parameters{data.data(), 57};
    FAILS(rdma_connect(ends.active, &parameters), EINVAL);
    parameters = {.initiator_depth = 254};
    FAILS(rdma_connect(ends.active, &parameters), EINVAL);
    cr_assert(ends.request({data.data(), 56}).data == data.substr(0, 56));
    parameters = {data.data(), 197};
    FAILS(rdma_accept(ends.passive, &parameters), EINVAL);
    FAILS(rdma_reject(ends.passive, data.data(), 149), EINVAL);
    OK(rdma_reject(ends.passive, data.data(), 148));
    cr_assert(next(ends.active->channel, RDMA_CM_EVENT_REJECTED, rejected_by_program).data ==
              data.substr(0, 148));
}

Test(connections, a_rejection_has_its_data_and_fails_the_queue_pair) {
    Ends ends;
    give_pair(ends.active);
    ends.request();
    OK(rdma_reject(ends.passive, "busy", 4));
    FAILS(rdma_reject(ends.passive, nullptr, 0), EINVAL);
    OK(rdma_destroy_id(ends.passive));
    OK(rdma_destroy_id(ends.listener));
    cr_assert(next(ends.active->channel, RDMA_CM_EVENT_REJECTED, rejected_by_program).data ==
              padded("busy", 148));
    cr_assert_eq(attributes_of(ends.active->qp).qp_state, IBV_QPS_ERR);
}

Test(connections, a_request_that_is_destroyed_or_never_taken_is_rejected) {
    Ends ends;
    ends.request();
    OK(rdma_destroy_id(ends.passive));
    next(ends.active->channel, RDMA_CM_EVENT_REJECTED, rejected_by_program);

    rdma_cm_id *const second = resolved(port_of(ends.listener));
    give_pair(second);
    OK(rdma_connect(second, nullptr));
    rdma_event_channel *const channel = ends.listener->channel;
    cr_assert(is_readable(channel, 30'000));
    OK(rdma_destroy_id(ends.listener));
    cr_assert_not(is_readable(channel));
    next(second->channel, RDMA_CM_EVENT_REJECTED, rejected_by_program);
}

Test(connections, a_request_outlives_its_listener) {
    Ends ends;
    give_pair(ends.active);
    ends.request();
    OK(rdma_destroy_id(ends.listener));
    give_pair(ends.passive);
    OK(rdma_accept(ends.passive, nullptr));
    next(ends.active->channel, RDMA_CM_EVENT_ESTABLISHED);
    next(ends.passive->channel, RDMA_CM_EVENT_ESTABLISHED);
    check_send(ends.active, ends.passive);
}

Test(connections, accepting_a_peer_that_has_gone_gives_rejected) {
    Ends ends;
    ends.request();
    OK(rdma_destroy_id(ends.active));
    give_pair(ends.passive);
    OK(rdma_accept(ends.passive, nullptr));
    next(ends.passive->channel, RDMA_CM_EVENT_REJECTED, rejected_by_program);
}

Test(connections, the_active_side_disconnects) {
    Ends ends;
    ends.connect();
    check_disconnect(ends.active, ends.passive);
}

Test(connections, the_passive_side_disconnects) {
    Ends ends;
    ends.connect();
    check_disconnect(ends.passive, ends.active);
}

Test(connections, destroying_an_id_disconnects_it) {
    Ends ends;
    ends.connect();
    rdma_destroy_ep(ends.passive);
    next(ends.active->channel, RDMA_CM_EVENT_DISCONNECTED);
}

Test(connections, a_killed_peer_gives_disconnected) {
    check_loss_of_child(true);
}

Test(connections, a_peer_that_exits_with_everything_open_gives_disconnected) {
    check_loss_of_child(false);
}

Test(connections, an_exit_handler_still_gets_events) {
    OK(atexit([] {
        if (id_at_exit != nullptr && (rdma_disconnect(id_at_exit) != 0 ||
                                      id_at_exit->event->event != RDMA_CM_EVENT_DISCONNECTED))
            _exit(3);
    }));
    check_loss_of_child(false);
}

Test(connections, a_program_manages_its_own_queue_pair) {
    Ends ends;
    give_pair(ends.active);
    ibv_qp *const pair = std::exchange(ends.active->qp, nullptr);
    uint8_t timeout = 20;
    OK(rdma_set_option(ends.active, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR};
    int mask = 0;
    FAILS(rdma_init_qp_attr(ends.active, &attributes, &mask), EINVAL);
    ends.request({.retry_count = 7, .qp_num = pair->qp_num});
    give_pair(ends.passive);
    OK(rdma_accept(ends.passive, nullptr));
    cr_assert_eq(next(ends.active->channel, RDMA_CM_EVENT_CONNECT_RESPONSE).param.conn.qp_num,
                 ends.passive->qp->qp_num);
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        attributes.qp_state = state;
        OK(rdma_init_qp_attr(ends.active, &attributes, &mask));
        OK(ibv_modify_qp(pair, &attributes, mask));
    }
    cr_assert_eq(attributes.timeout, timeout);
    cr_assert_not(is_readable(ends.passive->channel, 50));
    OK(rdma_establish(ends.active));
    next(ends.passive->channel, RDMA_CM_EVENT_ESTABLISHED);
    cr_assert_not(is_readable(ends.active->channel));
    ends.active->qp = pair;
    check_send(ends.active, ends.passive);
}

Test(connections, the_active_side_rejects_a_reply) {
    Ends ends;
    ends.request();
    give_pair(ends.passive);
    OK(rdma_accept(ends.passive, nullptr));
    next(ends.active->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
    OK(rdma_reject(ends.active, "no", 2));
    cr_assert(next(ends.passive->channel, RDMA_CM_EVENT_REJECTED, rejected_by_program).data ==
              padded("no", 148));
}

Test(connections, notify_establishes_once) {
    Ends ends;
    ends.request();
    give_pair(ends.passive);
    OK(rdma_accept(ends.passive, nullptr));
    next(ends.active->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
    OK(rdma_notify(ends.passive, IBV_EVENT_COMM_EST));
    next(ends.passive->channel, RDMA_CM_EVENT_ESTABLISHED);
    FAILS(rdma_notify(ends.passive, IBV_EVENT_COMM_EST), EISCONN);
    OK(rdma_establish(ends.active));
    OK(rdma_disconnect(ends.active));
    next(ends.passive->channel, RDMA_CM_EVENT_DISCONNECTED);
}

Test(connections, a_disconnect_before_established_waits_for_it) {
    Ends ends;
    give_pair(ends.active);
    ends.request();
    give_pair(ends.passive);
    OK(rdma_accept(ends.passive, nullptr));
    OK(rdma_disconnect(ends.passive));
    for (const rdma_cm_id *id : {ends.active, ends.passive}) {
        next(id->channel, RDMA_CM_EVENT_ESTABLISHED);
        next(id->channel, RDMA_CM_EVENT_DISCONNECTED);
    }
}

Test(connections, an_id_uses_its_shared_receive_queue) {
    Ends ends;
    ibv_srq_init_attr attributes{.attr = {4, 1}};
    OK(rdma_create_srq(ends.active, nullptr, &attributes));
    ends.connect();
    cr_assert(ends.active->srq != nullptr && ends.active->qp->srq == ends.active->srq);
    check_send(ends.passive, ends.active);
    rdma_destroy_ep(ends.active);
}

Test(connections, datagrams_get_an_address_or_unreachable) {
    rdma_cm_id *const listener = listening("0.0.0.0", RDMA_PS_UDP);
    rdma_cm_id *const active = resolved(port_of(listener), "127.0.0.1", RDMA_PS_UDP);
    const std::string question(180, 'q'), answer = "here";
    rdma_conn_param parameters = carrying(question);
    OK(rdma_connect(active, &parameters));
    const Seen request = next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
    cr_assert(request.data == question);
    give_pair(request.id);
    cr_assert_eq(attributes_of(request.id->qp).qp_state, IBV_QPS_RTS);
    parameters = carrying(answer);
    OK(rdma_accept(request.id, &parameters));
    const Seen reply = next(active->channel, RDMA_CM_EVENT_ESTABLISHED);
    cr_assert(reply.data == padded(answer, 136));
    cr_assert_eq(reply.param.ud.qp_num, request.id->qp->qp_num);
    cr_assert_eq(reply.param.ud.qkey, RDMA_UDP_QKEY);

    rdma_cm_id *const second = resolved(port_of(listener), "127.0.0.1", RDMA_PS_UDP);
    OK(rdma_connect(second, nullptr));
    OK(rdma_reject(next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).id, "no", 2));
    cr_assert(next(second->channel, RDMA_CM_EVENT_UNREACHABLE, 2).data == padded("no", 136));

    rdma_cm_id *const third = resolved(port_of(listening()), "127.0.0.1", RDMA_PS_UDP);
    OK(rdma_connect(third, nullptr));
    next(third->channel, RDMA_CM_EVENT_UNREACHABLE, 1);
}

} // namespace softhfi::test
