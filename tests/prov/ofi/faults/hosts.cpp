// Two hosts, made of network namespaces joined by veth.

#include "tests/prov/ofi/faults/exercise.hpp"
#include "tests/support/network.hpp"

#include <cerrno>
#include <cstdlib>
#include <netinet/udp.h>

namespace softhfi::test {
namespace {

// Runs `rank(link, is_first)` on each of two hosts, after `prepare()` on each.
void on_two_hosts(int mtu, void (*prepare)(), void (*rank)(const Link &, bool)) {
    need_own_network();
    Process second([&](Link &parent) {
        become_host(parent);
        prepare();
        rank(parent, false);
    });
    connect_hosts(second, mtu);
    prepare();
    rank(second, true);
    second.join();
}

void nothing() {}

void exercise_unfragmented(const Link &other, bool /*is_first*/) {
    exercise(other);
    require_eq(network_counter("Ip", "FragCreates") + network_counter("Ip", "ReasmReqds"), 0);
}

SCENARIO(hosts, one_endpoint_has_local_and_remote_peers, auto_wire) {
    on_two_hosts(1500, nothing, [](const Link &other, bool) {
        const Endpoint self;
        Endpoint neighbour;
        require(self.name().text().starts_with("10.9.0."), "the name is not on loopback");
        for (const size_t size : protocol_sizes)
            transfer(self, neighbour, {.size = size});
        require_eq(network_counter("Udp", "OutDatagrams"), 0);
        other.notify();
        other.await();
        exercise(self, other.exchange(self));
        require_ge(network_counter("Udp", "OutDatagrams"), 1);
        transfer(neighbour, self, {.size = rendezvous_size});
    });
}

SCENARIO(hosts, packets_fit_the_mtu, auto_wire) {
    for (const int mtu : {1280, 1500, 9000}) {
        const Trace trace("MTU", mtu);
        in_a_child([&] { on_two_hosts(mtu, nothing, exercise_unfragmented); });
    }
}

SCENARIO(hosts, the_smaller_of_two_mtus_is_used, auto_wire) {
    on_two_hosts(9000, nothing, [](const Link &other, bool is_first) {
        if (is_first)
            shell("ip link set wire0 mtu 1500");
        exercise_unfragmented(other, is_first);
    });
}

SCENARIO(hosts, a_path_whose_mtu_falls_in_mid_run_is_followed, auto_wire) {
    on_two_hosts(9000, nothing, [](const Link &other, bool) {
        const Endpoint self;
        const Name peer = other.exchange(self);
        exercise(self, peer);
        shell("ip link set wire0 mtu 1500");
        exercise(self, peer);
    });
}

SCENARIO(hosts, offloads_may_be_missing_at_either_end, auto_wire) {
    on_two_hosts(1500, nothing, [](const Link &other, bool is_first) {
        if (is_first)
            disable_socket_options(SOL_UDP, {UDP_SEGMENT, UDP_GRO}, ENOPROTOOPT);
        exercise_unfragmented(other, is_first);
    });
}

void add_docker_bridge() {
    shell("ip link add docker0 type veth peer name container0 && ip link set container0 up && "
          "ip address add 172.17.0.1/16 dev docker0 && ip link set docker0 up");
}

SCENARIO(hosts, a_docker0_with_one_address_on_both_is_passed_over, auto_wire) {
    need_own_network();
    add_docker_bridge(); // ahead of wire0 here, and behind it there
    Process second([](Link &parent) {
        become_host(parent);
        add_docker_bridge();
        exercise(parent);
    });
    connect_hosts(second, 1500);
    exercise(second);
    second.join();

    set_variable("FI_SOFTHFI_IFACE", "docker0");
    require(Endpoint().name().text().starts_with("172.17.0.1:"), "FI_SOFTHFI_IFACE overrides");
}

SCENARIO(hosts, a_peer_without_a_route_is_named, auto_wire) {
    need_own_network(); // in which no address but loopback's leads anywhere
    const Endpoint self;
    const Name nowhere = Name::of("10.9.9.9", 4000);
    require_contains(self.send(nowhere, {}).fails_with(FI_EHOSTUNREACH).explanation,
                     nowhere.text());
}

void drop_arrivals(const std::string &condition) {
    need_program("nft");
    shell("nft 'add table ip test; add chain ip test in { type filter hook input priority 0; }; "
          "add rule ip test in " +
          condition + " drop'");
}

SCENARIO(hosts, a_firewall_may_drop_some_packets_and_allow_few_ports, auto_wire) {
    const auto firewall = [] {
        drop_arrivals("udp dport != 7000-7003");
        drop_arrivals("numgen random mod 100 < 2");
        set_variable("FI_SOFTHFI_PORTS", "7000-7003");
    };
    on_two_hosts(1500, firewall, exercise_unfragmented);
}

SCENARIO(hosts, a_cut_shorter_than_the_timeout_fails_nothing, auto_wire) {
    on_two_hosts(1500, nothing, [](const Link &other, bool is_first) {
        Endpoint self;
        const Name peer = other.exchange(self);
        exercise(self, peer);
        if (is_first) {
            shell("ip link set wire0 down");
            self.send(peer, {.size = eager_size});
            linger(1000);
            shell("ip link set wire0 up");
        } else {
            self.receive({.size = eager_size, .from = peer}).receives({.size = eager_size});
        }
        exercise(self, peer);
        require_eq(self.close()["peers_failed"], 0);
    });
}

SCENARIO(hosts, a_path_that_begins_to_drop_large_packets_is_followed, auto_wire) {
    on_two_hosts(1500, nothing, [](const Link &other, bool) {
        const Endpoint self;
        const Name peer = other.exchange(self);
        exercise(self, peer);
        shell("ip link set wire0 gso_max_segs 1");
        drop_arrivals("meta length gt 1400");
        other.notify();
        other.await();
        exercise(self, peer);
    });
}

SCENARIO(hosts, without_a_job_key_are_refused_and_told_to_set_one, auto_wire) {
    const auto forget_key = [] { unsetenv("FI_SOFTHFI_JOB_KEY"); };
    on_two_hosts(1500, forget_key, [](const Link &other, bool) {
        const Endpoint self;
        const Name peer = other.exchange(self);
        require_contains(stderr_of([&] { self.send(peer, {}).fails_with(FI_EACCES); }),
                         "FI_SOFTHFI_JOB_KEY");
        other.notify();
        other.await();
    });
}

SCENARIO(rejections, one_loses_nothing, udp_wire) {
    need_own_network();
    need_program("nft");
    Endpoint alice, bob;
    require_both_ways(alice, bob);
    shell("nft 'add table ip test; add chain ip test in { type filter hook input priority 0; }; "
          "add rule ip test in meta l4proto udp limit rate 1/hour burst 1 packets reject'");
    transfer(alice, bob);
    require_eq(network_counter("Icmp", "InDestUnreachs"), 1);
    require_eq(alice.close()["peers_failed"], 0);
}

SCENARIO(rejections, of_udp_alone_lose_nothing_for_seconds, udp_wire) {
    need_own_network();
    need_program("nft");
    Endpoint alice, bob;
    require_both_ways(alice, bob);
    shell("nft 'add table ip test; add chain ip test in { type filter hook input priority 0; }; "
          "add rule ip test in meta l4proto udp reject'");
    alice.deliver(bob, {});
    linger(3000);
    shell("nft delete table ip test");
    bob.expect({});
    require_eq(alice.close()["peers_failed"] + bob.close()["peers_failed"], 0);
}

// Where the timeout is short, both ends are in one process, so that neither is held up alone.
SCENARIO(silence, fails_a_peer_after_the_timeout_and_not_before, udp_wire) {
    need_own_network();
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "2");
    const Endpoint self, silent, bystander;
    const Name name = silent;
    require_both_ways(self, silent);
    const double start = now_seconds();
    drop_arrivals("udp dport " + std::to_string(name.port()));
    const Operation &sent = self.send(name, {.size = rendezvous_size});
    const Operation &directed = self.receive({.from = name});
    transfer(self, bystander);

    sent.fails_with(FI_ETIMEDOUT);
    directed.fails_with(FI_ETIMEDOUT);
    require(now_seconds() - start > 1, "the peer was given its time");
    require_contains(sent.wait().explanation, name.text());
    transfer(self, bystander);
}

SCENARIO(silence, at_first_contact_is_named, udp_wire) {
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "1");
    const Datagrams deaf;
    const Endpoint self;
    require_contains(self.send(deaf.name(), {}).fails_with(FI_EHOSTUNREACH).explanation,
                     deaf.name().text());
}

SCENARIO(silence, is_not_what_a_busy_peer_gives, udp_wire) {
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "2");
    const Endpoint self, busy;
    require_both_ways(self, busy);
    busy.queue().set_polled(false);
    const Operation &sent = self.send(busy, {.size = rendezvous_size});
    linger(3000);
    busy.queue().set_polled(true);
    busy.expect({.size = rendezvous_size});
    sent.succeeds();
}

// A peer that waits to be stopped, and then takes one large message and sends one.
void swap_after_a_stop(Link &parent) {
    const Endpoint self;
    const Name peer = parent.exchange(self);
    if (parent.get<bool>())
        exercise(self, peer);
    parent.notify();
    self.expect({.size = mib});
    self.deliver(peer, {.size = mib});
}

SCENARIO(silence, of_a_stopped_peer_fails_nothing, udp_wire) {
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "2");
    Process known(swap_after_a_stop), unknown(swap_after_a_stop);
    Endpoint self;
    std::vector<const Operation *> pending;
    for (Process *peer : {&known, &unknown}) {
        const Name name = peer->exchange(self);
        peer->put(peer == &known);
        if (peer == &known)
            exercise(self, name);
        peer->await();
        peer->stop();
        pending.push_back(&self.send(name, {.size = mib}));
        pending.push_back(&self.receive({.size = mib, .from = name}));
    }
    linger(4500);
    known.resume();
    unknown.resume();
    for (const Operation *operation : pending)
        operation->succeeds();
    known.join();
    unknown.join();
    require_eq(self.close()["peers_failed"], 0);
}

SCENARIO(silence, of_a_stopped_peers_host_fails_it, udp_wire) {
    need_own_network();
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "2");
    Process peer(swap_after_a_stop);
    const Endpoint self;
    const Name name = peer.exchange(self);
    peer.put(true);
    exercise(self, name);
    peer.await();
    peer.stop();
    const Operation &received = self.receive({.from = name});
    linger(3000);
    require(!received.done(), "the receive waits while the host answers");
    drop_arrivals("ip protocol { tcp, udp }");
    received.fails_with(FI_ETIMEDOUT);
}

SCENARIO(silence, is_not_excused_by_another_programs_tcp_port, udp_wire) {
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "1");
    const Datagrams deaf;
    const sockaddr_in address = deaf.name().socket_address();
    const int listener = sys(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sys(bind(listener, reinterpret_cast<const sockaddr *>(&address), sizeof address));
    sys(listen(listener, 1));
    const Endpoint self;
    self.send(deaf.name(), {}).fails_with(FI_EHOSTUNREACH);
}

SCENARIO(silence, of_an_endpoint_that_was_never_enabled_is_named, udp_wire) {
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "1");
    const Endpoint self, deaf({.enable = false});
    self.send(Name::of(deaf.id()), {}).fails_with(FI_EHOSTUNREACH);
}

SCENARIO(silence, makes_a_close_report_unacknowledged_sends, udp_wire) {
    set_variable("FI_SOFTHFI_PEER_TIMEOUT", "3");
    Process peer([](Link &parent) {
        const Endpoint self;
        exercise(self, parent.exchange(self));
        sleep_forever();
    });
    Endpoint self;
    const Name name = peer.exchange(self);
    exercise(self, name);
    peer.stop();
    self.deliver(name, {});

    require_contains(stderr_of([&] { require_error(self.try_close(), FI_ETIMEDOUT); }),
                     name.text());
    self.close();
}

SCENARIO(incast, sixteen_senders_keep_within_a_small_socket_buffer, udp_wire) {
    constexpr uint64_t senders = 16, each = 60;
    constexpr auto nth = [](uint64_t tag, uint64_t serial) {
        return Message{.size = serial % 20 == 19 ? mib : eager_size, .tag = tag, .serial = serial};
    };
    need_own_network();
    keep_socket_buffers_small();
    // All in one process: a receiver that is held up alone loses what is sent to ask after it.
    const std::deque<Endpoint> crowd(senders);
    const Endpoint self;

    std::vector<const Operation *> receives;
    for (uint64_t index = 0; index < senders * each; ++index)
        receives.push_back(&self.receive_for(nth(index / each, index % each)));
    for (uint64_t index = 0; index < senders * each; ++index)
        crowd[index % senders].send(self, nth(index % senders, index / senders));
    for (uint64_t index = 0; index < senders * each; ++index)
        receives[index]->receives(nth(index / each, index % each));
    require_le(network_counter("Udp", "RcvbufErrors"), network_counter("Udp", "InDatagrams") / 20);
}

} // namespace
} // namespace softhfi::test
