// What only the verbs wire does. These run in tests/prov/wire/verbs/guest, whose devices they
// expect.

#include "tests/prov/ofi/faults/exercise.hpp"
#include "tests/support/network.hpp"

namespace softhfi::test {
namespace {

// What is said on standard error as an endpoint fails to start with this error.
std::string refusal(int error) {
    const Endpoint self({.enable = false});
    return stderr_of([&] { require_error(fi_enable(self.ep()), error); });
}

SCENARIO(verbs, carries_all_but_first_contact, verbs_wire) {
    Endpoint alice;
    const Endpoint bob;
    transfer(alice, bob);
    const uint64_t by_udp = network_counter("Udp", "OutDatagrams");
    transfer(alice, bob, {.size = 3 * mib});
    const Statistics counted = alice.close();
    require_ge(counted["verbs_sends"], 3 * mib / 4096);
    // A wait for a slow peer brings a port probe with each error check.
    require_le(network_counter("Udp", "OutDatagrams") - by_udp,
               counted["error_checks"] + counted["verbs_sends"] / 10);
}

SCENARIO(verbs, sends_are_batched_and_seldom_signalled_and_small_ones_inline, verbs_wire) {
    Endpoint alice;
    const Endpoint bob;
    for (int round = 0; round < 20; ++round)
        transfer(alice, bob);
    transfer(alice, bob, {.size = 3 * mib});
    const Statistics counted = alice.close();
    require_ge(counted["verbs_inline"], 20);
    require_le(counted["verbs_inline"], counted["verbs_sends"] / 2);
    require_le(counted["verbs_posts"], counted["verbs_sends"] / 3);
    require_eq(counted["verbs_signalled"], counted["verbs_sends"] / 32);
}

SCENARIO(verbs, peers_on_one_port_share_an_address_handle, verbs_wire) {
    Endpoint alice;
    for (int peer = 0; peer < 3; ++peer)
        transfer(alice, Endpoint());
    const Statistics counted = alice.close();
    require_eq(counted["peers_connected"], 3);
    require_eq(counted["address_handles"], 1);
}

SCENARIO(verbs, packets_fill_the_mtu_of_the_chosen_port, verbs_wire) {
    for (const auto &[device, payload] : {std::pair{"rxe0", size_t{4032}}, {"rxe1", size_t{960}}}) {
        const Trace trace(device);
        set_variable("FI_SOFTHFI_VERBS_DEVICE", device);
        Endpoint alice;
        const Endpoint bob;
        transfer(alice, bob, {.flags = FI_COMPLETION | FI_TRANSMIT_COMPLETE}); // the path is probed
        transfer(alice, bob, {.size = payload});
        transfer(alice, bob, {.size = payload + 1});
        transfer(bob, alice, {.size = rendezvous_size});
        const Statistics counted = alice.close();
        require_eq(counted["short_sent"], 1);
        require_eq(counted["eager_sent"], 1);
    }
}

SCENARIO(verbs, local_peers_use_shared_memory, verbs_wire) {
    set_variable("FI_SOFTHFI_WIRE", "verbs");
    require_eq(exercise_with_child()["verbs_sends"], 0);

    need_own_network();
    Process far([](Link &parent) {
        become_host(parent);
        exercise(parent);
    });
    connect_hosts(far, 1280); // first contact goes this way, and must not narrow the path
    const Statistics counted = exercise(far);
    far.join();
    require_ge(counted["verbs_sends"], 3 * mib / 4096);
    require_le(counted["tid_bytes"] / counted["packets_received"], 4096);
    require_ge(counted["tid_bytes"] / counted["packets_received"], 1281);
}

SCENARIO(verbs, a_peer_on_another_kind_of_wire_is_told_apart, verbs_wire) {
    const Endpoint on_verbs;
    set_variable("FI_SOFTHFI_WIRE", "udp");
    const Endpoint on_udp;
    require_contains(stderr_of([&] { on_verbs.send(on_udp, {}).fails_with(FI_EHOSTUNREACH); }),
                     "it does not use the verbs wire");
    require_contains(stderr_of([&] { on_udp.send(on_verbs, {}).fails_with(FI_EHOSTUNREACH); }),
                     "it uses the verbs wire");

    set_variable("FI_SOFTHFI_WIRE", "verbs-only");
    set_variable("FI_SOFTHFI_VERBS_GID", "0");
    const Endpoint on_ipv6;
    require_contains(stderr_of([&] { on_verbs.send(on_ipv6, {}).fails_with(FI_EHOSTUNREACH); }),
                     "it is on RoCE v2 over IPv6, and this endpoint on RoCE v2 over IPv4");
}

SCENARIO(verbs, a_wrong_device_port_or_gid_is_named, verbs_wire) {
    set_variable("FI_SOFTHFI_VERBS_GID", "9");
    require_contains(refusal(FI_ENODEV), "FI_SOFTHFI_VERBS_GID=9: there is no GID");
    set_variable("FI_SOFTHFI_VERBS_PORT", "2");
    require_contains(refusal(FI_ENODEV), "FI_SOFTHFI_VERBS_PORT=2: there is no such port");
    set_variable("FI_SOFTHFI_VERBS_DEVICE", "mlx5_0");
    require_contains(refusal(FI_ENODEV), "no such RDMA device, among rxe0 port 1, rxe1 port 1");
}

SCENARIO(verbs, a_low_locked_memory_limit_is_named_and_the_usual_one_will_do, verbs_wire) {
    for (const rlim_t limit : {size_t{0}, 64 * kib, 8 * mib})
        in_a_child([&] {
            const Trace trace("limit", limit);
            limit_resource(RLIMIT_MEMLOCK, limit);
            become_user(ordinary_user);
            if (limit < mib)
                require_contains(refusal(FI_ENOMEM), "locked-memory limit (ulimit -l) of " +
                                                         std::to_string(limit / kib) + " KiB");
            else
                transfer(Endpoint(), Endpoint(), {.size = rendezvous_size});
        });
}

} // namespace
} // namespace softhfi::test
