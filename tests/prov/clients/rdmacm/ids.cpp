#include "tests/prov/clients/rdmacm/rig.hpp"

#include <fcntl.h>
#include <future>
#include <rdma/rsocket.h>

namespace softhfi::test {
namespace {

using namespace std::chrono_literals;

void check_waits_for_acknowledgement(auto &&step) {
    rdma_cm_id *const id = fresh();
    OK(rdma_resolve_addr(id, nullptr, Address("127.0.0.1", 1), 1000));
    rdma_cm_event *event = nullptr;
    OK(rdma_get_cm_event(id->channel, &event));
    std::future<int> result = std::async(std::launch::async, step, id);
    cr_assert(result.wait_for(100ms) == std::future_status::timeout);
    OK(rdma_ack_cm_event(event));
    OK(result.get());
}

rdma_cm_id *endpoint(int flags, uint16_t port) {
    const rdma_addrinfo hints{.ai_flags = flags};
    rdma_addrinfo *info = nullptr;
    OK(rdma_getaddrinfo("127.0.0.1", std::to_string(port).c_str(), &hints, &info));
    ibv_qp_init_attr attributes = small_pair(IBV_QPT_RC);
    rdma_cm_id *id = nullptr;
    OK(rdma_create_ep(&id, info, nullptr, &attributes));
    rdma_freeaddrinfo(info);
    return id;
}

} // namespace

TestSuite(ids, .timeout = 90);

Test(ids, destroy_and_migrate_wait_for_acknowledgements) {
    check_waits_for_acknowledgement(rdma_destroy_id);
    check_waits_for_acknowledgement([](rdma_cm_id *id) { return rdma_migrate_id(id, nullptr); });
}

Test(ids, events_move_with_their_id_and_go_with_it) {
    rdma_cm_id *const id = fresh();
    rdma_event_channel *const first = id->channel, *const second = rdma_create_event_channel();
    OK(rdma_resolve_addr(id, nullptr, Address("127.0.0.1", 1), 1000));
    OK(rdma_resolve_route(id, 1000));
    OK(rdma_migrate_id(id, second));
    cr_assert(id->channel == second && !is_readable(first));
    next(second, RDMA_CM_EVENT_ADDR_RESOLVED);
    cr_assert(is_readable(second));
    OK(rdma_destroy_id(id));
    OK(fcntl(second->fd, F_SETFL, O_NONBLOCK));
    rdma_cm_event *event = nullptr;
    FAILS(rdma_get_cm_event(second, &event), EAGAIN);
}

Test(ids, a_thread_that_waits_can_be_cancelled) {
    rdma_cm_id *const id = fresh();
    const auto wait = [](void *channel) -> void * {
        rdma_cm_event *event = nullptr;
        rdma_get_cm_event(static_cast<rdma_event_channel *>(channel), &event);
        return nullptr;
    };
    pthread_t thread{};
    OK(pthread_create(&thread, nullptr, wait, id->channel));
    OK(pthread_cancel(thread));
    void *result = nullptr;
    OK(pthread_join(thread, &result));
    cr_assert_eq(result, PTHREAD_CANCELED);
    OK(rdma_resolve_addr(id, nullptr, Address("127.0.0.1", 1), 1000));
    next(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
}

Test(ids, synchronous_ones_wait_for_each_step) {
    rdma_cm_id *const listener = endpoint(RAI_PASSIVE, 0);
    OK(rdma_listen(listener, 1));
    rdma_cm_id *const refused = endpoint(0, port_of(listener)), *passive = nullptr;
    auto error = std::async(std::launch::async,
                            [&] { return rdma_connect(refused, nullptr) == -1 ? errno : 0; });
    OK(rdma_get_request(listener, &passive));
    OK(rdma_reject(passive, nullptr, 0));
    rdma_destroy_ep(passive);
    cr_assert_eq(error.get(), ECONNREFUSED);

    rdma_cm_id *const active = endpoint(0, port_of(listener));
    auto connected = std::async(std::launch::async, rdma_connect, active, nullptr);
    OK(rdma_get_request(listener, &passive));
    cr_assert(passive->qp != nullptr && passive->event->event == RDMA_CM_EVENT_CONNECT_REQUEST);
    OK(rdma_accept(passive, nullptr));
    OK(connected.get());
    cr_assert_eq(active->event->event, RDMA_CM_EVENT_ESTABLISHED);
    check_send(passive, active);
    for (rdma_cm_id *id : {active, passive}) {
        OK(rdma_disconnect(id));
        cr_assert_eq(id->event->event, RDMA_CM_EVENT_DISCONNECTED);
    }
    for (rdma_cm_id *id : {refused, active, passive, listener})
        rdma_destroy_ep(id);
}

Test(ids, calls_out_of_turn_are_refused) {
    rdma_cm_id *const id = fresh(), *other = nullptr;
    rdma_conn_param parameters{};
    ibv_qp_init_attr attributes = small_pair(IBV_QPT_RC);
    FAILS(rdma_resolve_route(id, 1000), EINVAL);
    FAILS(rdma_create_qp(id, nullptr, &attributes), EINVAL);
    FAILS(rdma_connect(id, &parameters), EINVAL);
    FAILS(rdma_accept(id, &parameters), EINVAL);
    FAILS(rdma_establish(id), EINVAL);
    FAILS(rdma_disconnect(id), EINVAL);
    FAILS(rdma_get_request(id, &other), EINVAL);
    FAILS(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &parameters, 4), EINVAL);
    FAILS(rdma_ack_cm_event(nullptr), EINVAL);
    other = resolved(1);
    FAILS(rdma_listen(other, 1), EINVAL);
    FAILS(rdma_bind_addr(other, Address("127.0.0.1", 0)), EINVAL);
    attributes.qp_type = IBV_QPT_UD;
    FAILS(rdma_create_qp(other, nullptr, &attributes), EINVAL);
    cr_assert(other->qp == nullptr && other->send_cq == nullptr && other->recv_cq == nullptr);
}

Test(ids, the_rest_is_not_supported) {
    rdma_cm_id *id = fresh(RDMA_PS_UDP);
    ibv_ece ece{1};
    FAILS(rdma_join_multicast(id, nullptr, nullptr), EOPNOTSUPP);
    FAILS(rdma_join_multicast_ex(id, nullptr, nullptr), EOPNOTSUPP);
    FAILS(rdma_leave_multicast(id, nullptr), EOPNOTSUPP);
    FAILS(rdma_set_local_ece(id, &ece), EOPNOTSUPP);
    FAILS(rdma_get_remote_ece(id, &ece), EOPNOTSUPP);
    FAILS(rdma_reject_ece(id, nullptr, 0), EOPNOTSUPP);
    FAILS(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &ece, 1), EOPNOTSUPP);
    FAILS(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_IB), EOPNOTSUPP);
    FAILS(rsocket(AF_INET, SOCK_STREAM, 0), EOPNOTSUPP);
    FAILS(rrecv(0, &ece, 1, 0), EOPNOTSUPP);
    FAILS(rclose(0), EOPNOTSUPP);
}

} // namespace softhfi::test
