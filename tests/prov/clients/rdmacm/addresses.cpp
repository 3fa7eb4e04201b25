#include "tests/prov/clients/rdmacm/rig.hpp"

#include <netdb.h>

namespace softhfi::test {
namespace {

rdma_cm_id *calling(uint16_t port, const char *host = "127.0.0.1") {
    rdma_cm_id *const id = resolved(port, host);
    give_pair(id);
    OK(rdma_connect(id, nullptr));
    return id;
}

void check_reaches(rdma_cm_id *listener, const char *host, const std::string &seen_as) {
    calling(port_of(listener), host);
    rdma_cm_id *const passive = next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    cr_assert(text_of(rdma_get_local_addr(passive)) ==
              seen_as + ' ' + std::to_string(port_of(listener)));
}

void check_refused(uint16_t port, const char *host = "127.0.0.1") {
    next(calling(port, host)->channel, RDMA_CM_EVENT_REJECTED, no_listener);
}

} // namespace

TestSuite(addresses, .timeout = 90);

Test(addresses, a_port_is_in_use_until_its_id_is_destroyed) {
    rdma_cm_id *const first = listening(), *const second = fresh();
    const uint16_t port = port_of(first);
    cr_assert(port != 0 && first->verbs == nullptr);
    FAILS(rdma_bind_addr(second, Address("127.0.0.1", port)), EADDRINUSE);
    OK(rdma_destroy_id(first));
    OK(rdma_bind_addr(second, Address("127.0.0.1", port)));
    cr_assert_eq(port_of(second), port);
    int count = 0;
    ibv_context **const devices = rdma_get_devices(&count);
    cr_assert(count == 1 && devices[0] == second->verbs && devices[1] == nullptr);
    cr_assert_str_eq(ibv_get_device_name(devices[0]->device), "softhfi0");
    rdma_free_devices(devices);
}

Test(addresses, no_listener_gives_rejected) {
    rdma_cm_id *const id = fresh();
    OK(rdma_bind_addr(id, Address("0.0.0.0", 0)));
    const uint16_t port = port_of(id);
    check_refused(port);
    rdma_cm_id *const late = resolved(port);
    OK(rdma_destroy_id(id));
    give_pair(late);
    OK(rdma_connect(late, nullptr));
    next(late->channel, RDMA_CM_EVENT_REJECTED, no_listener);
}

Test(addresses, a_listener_that_is_a_moment_late_gets_the_request) {
    rdma_cm_id *const listener = fresh();
    OK(rdma_bind_addr(listener, Address("0.0.0.0", 0)));
    const rdma_cm_id *const early = calling(port_of(listener));
    cr_assert_not(is_readable(early->channel, 30));
    OK(rdma_listen(listener, 1));
    next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
}

Test(addresses, a_listener_serves_the_addresses_that_it_is_bound_to) {
    rdma_cm_id *const any = listening();
    check_reaches(any, "127.0.0.9", "127.0.0.9");
    check_reaches(any, "0.0.0.0", "127.0.0.1");
    check_refused(port_of(any), "::1");

    rdma_cm_id *const one = listening("127.0.0.9");
    check_reaches(one, "127.0.0.9", "127.0.0.9");
    check_refused(port_of(one));

    rdma_cm_id *const both = listening("::"), *const six = fresh();
    check_reaches(both, "::1", "::1");
    check_reaches(both, "127.0.0.1", "127.0.0.1");
    int only = 1;
    OK(rdma_set_option(six, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only, sizeof only));
    OK(rdma_bind_addr(six, Address("::", 0)));
    OK(rdma_listen(six, 1));
    check_refused(port_of(six));
}

Test(addresses, the_peer_sees_the_source_that_was_bound) {
    rdma_cm_id *const listener = fresh(), *const id = fresh();
    OK(rdma_listen(listener, 1));
    OK(rdma_bind_addr(id, Address("127.0.0.7", 0)));
    const std::string source = text_of(rdma_get_local_addr(id));
    OK(rdma_resolve_addr(id, nullptr, Address("127.0.0.1", port_of(listener)), 1000));
    OK(rdma_resolve_route(id, 1000));
    cr_assert_eq(rdma_get_dst_port(id), rdma_get_src_port(listener));
    cr_assert(id->route.num_paths == 1 && id->route.path_rec->mtu == IBV_MTU_4096);
    give_pair(id);
    OK(rdma_connect(id, nullptr));
    rdma_cm_id *const passive = next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).id;
    cr_assert(text_of(rdma_get_peer_addr(passive)) == source);
}

// These two are reserved for documentation, and nothing is sent to them.
Test(addresses, those_that_cannot_serve_are_refused) {
    rdma_cm_id *const id = fresh();
    sockaddr local{AF_UNIX}, infiniband{AF_IB};
    FAILS(rdma_bind_addr(id, nullptr), EINVAL);
    FAILS(rdma_bind_addr(id, &local), EINVAL);
    FAILS(rdma_bind_addr(id, &infiniband), EOPNOTSUPP);
    FAILS(rdma_bind_addr(id, Address("203.0.113.77", 0)), EADDRNOTAVAIL);
    FAILS(rdma_resolve_addr(id, Address("::1", 0), Address("127.0.0.1", 1), 1000), EINVAL);
    OK(rdma_resolve_addr(id, nullptr, Address("2001:db8::77", 1), 1000));
    next(id->channel, RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
}

Test(addresses, getaddrinfo_gives_a_source_or_a_destination) {
    rdma_addrinfo hints{.ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_UDP}, *info = nullptr;
    OK(rdma_getaddrinfo(nullptr, "7174", &hints, &info));
    cr_assert(text_of(info->ai_src_addr) == "0.0.0.0 7174" && info->ai_dst_addr == nullptr);
    cr_assert_eq(info->ai_qp_type, IBV_QPT_UD);
    rdma_freeaddrinfo(info);

    Address source("::1", 5);
    hints = {
        .ai_flags = RAI_NUMERICHOST, .ai_src_len = sizeof(sockaddr_in6), .ai_src_addr = source};
    OK(rdma_getaddrinfo("::1", "6", &hints, &info));
    cr_assert(text_of(info->ai_src_addr) == "::1 5" && text_of(info->ai_dst_addr) == "::1 6");
    cr_assert(info->ai_family == AF_INET6 && info->ai_port_space == RDMA_PS_TCP);
    rdma_freeaddrinfo(info);
    cr_assert_eq(rdma_getaddrinfo("no number", "6", &hints, &info), EAI_NONAME);
    FAILS(rdma_getaddrinfo(nullptr, nullptr, nullptr, &info), EINVAL);
}

} // namespace softhfi::test
