#include "prov/wire/verbs/port.hpp"

#include <arpa/inet.h>
#include <criterion/criterion.h>

using namespace softhfi;
using wire::RdmaPort;

namespace {

constexpr uint32_t our_host = 0x0A000007;

RdmaPort port_of(const char *device, uint32_t index, const char *gid, ibv_gid_type type) {
    RdmaPort port{device, 1};
    port.attributes.state = IBV_PORT_ACTIVE;
    port.attributes.active_mtu = IBV_MTU_4096;
    port.attributes.link_layer =
        type == IBV_GID_TYPE_IB ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
    port.attributes.active_width = 2; // 4 lanes
    port.attributes.active_speed = 32;
    port.gid.gid_index = index;
    port.gid.gid_type = type;
    inet_pton(AF_INET6, gid, &port.gid.gid);
    return port;
}

std::string choice_among(const std::vector<RdmaPort> &ports, const VerbsChoice &choice = {}) {
    try {
        return wire::choose_port(ports, choice, our_host).text();
    } catch (const Error &error) {
        return error.what();
    }
}

void expect_text(const std::string &actual, const char *expected) {
    cr_expect_str_eq(actual.c_str(), expected);
}

} // namespace

TestSuite(rdma_ports, .timeout = 240);

Test(rdma_ports, the_best_is_chosen_unless_the_user_chooses) {
    std::vector ports{port_of("a", 0, "::ffff:10.0.0.7", IBV_GID_TYPE_ROCE_V1),
                      port_of("a", 1, "fe80::1", IBV_GID_TYPE_ROCE_V2),
                      port_of("a", 2, "::ffff:10.1.0.7", IBV_GID_TYPE_ROCE_V2),
                      port_of("b", 3, "::ffff:10.0.0.7", IBV_GID_TYPE_ROCE_V2),
                      port_of("c", 0, "fe80::2", IBV_GID_TYPE_IB),
                      port_of("d", 0, "fe80::3", IBV_GID_TYPE_ROCE_V2)};
    ports.back().attributes.active_speed = 64;
    expect_text(choice_among(ports, {.device = "a", .gid = 0}),
                "a port 1, RoCE v1, GID 0 (::ffff:10.0.0.7), MTU 4096");
    for (const char *best : {"d port 1, RoCE v2 over IPv6, GID 0 (fe80::3), MTU 4096",
                             "c port 1, InfiniBand, GID 0 (fe80::2), MTU 4096",
                             "b port 1, RoCE v2 over IPv4, GID 3 (::ffff:10.0.0.7), MTU 4096",
                             "a port 1, RoCE v2 over IPv4, GID 2 (::ffff:10.1.0.7), MTU 4096",
                             "a port 1, RoCE v2 over IPv6, GID 1 (fe80::1), MTU 4096",
                             "a port 1, RoCE v1, GID 0 (::ffff:10.0.0.7), MTU 4096"}) {
        expect_text(choice_among(ports), best);
        ports.pop_back();
    }
    expect_text(choice_among(ports), "this host has no RDMA device");
}

Test(rdma_ports, one_that_is_down_or_narrow_is_passed_over) {
    std::vector ports{port_of("a", 0, "fe80::1", IBV_GID_TYPE_IB),
                      port_of("b", 0, "fe80::2", IBV_GID_TYPE_IB)};
    ports[0].attributes.state = IBV_PORT_DOWN;
    expect_text(choice_among(ports), "b port 1, InfiniBand, GID 0 (fe80::2), MTU 4096");
    expect_text(choice_among(ports, {.device = "a"}), "no RDMA port is active, among a port 1");
    ports[1].attributes.active_mtu = IBV_MTU_512;
    expect_text(choice_among(ports), "no RDMA port has an MTU of 1024 or more, among b port 1");
}
