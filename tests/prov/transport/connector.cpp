#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;

namespace {

bool can_tell(Rig &rig, Node &from, Node &to, size_t size = 100) {
    const Buffer message = patterned(size, 5);
    Buffer room(size);
    return rig.finish({&from.send(to, message, 0, psm::option::await_ack), &to.receive(room)}) &&
           room == message;
}

struct Recording {
    struct Datagram {
        Address from;
        Address to;
        Buffer bytes;
    };

    explicit Recording(Rig &rig) {
        rig.network.filter = [this](Address from, Address to, Buffer &bytes, Time &) {
            datagrams.push_back({from, to, bytes});
        };
    }

    std::vector<Datagram> datagrams;
};

} // namespace

TestSuite(connector, .timeout = 240);

Test(connector, crossed_calls_meet_in_one_connection_whatever_is_lost) {
    for (unsigned lost = 0; lost < 256; ++lost) {
        Rig rig;
        rig.network.mtu = 1252;
        Node &a = rig.add();
        Node &b = rig.add();
        rig.intercept([left = lost](Address, packet::Header &, Time &) mutable {
            return std::exchange(left, left / 2) % 2 == 0;
        });
        Buffer nothing;
        cr_assert(rig.finish({&a.send(b, nothing), &b.send(a, nothing), &a.receive(nothing),
                              &b.receive(nothing)}),
                  "losing %#x", lost);
        cr_assert_eq(a.counters.peers_connected + b.counters.peers_connected, 2U);
    }
}

Test(connector, another_job_key_is_refused_at_once) {
    Rig rig;
    Node &ours = rig.add({.parameters = {.job_key = "one job"}});
    for (const char *key : {"another job", ""}) {
        const Outcome &sent = rig.add({.parameters = {.job_key = key}}).send(ours, Buffer{});
        rig.run_for(1ms);
        cr_expect_eq(sent.error, EACCES);
    }
    cr_expect_eq(ours.counters.peers_connected, 0U);
    cr_expect(can_tell(rig, rig.add({.parameters = {.job_key = "one job"}}), ours));
}

Test(connector, the_right_jkey_without_the_job_key_is_not_enough) {
    Rig rig;
    Node &ours = rig.add({.parameters = {.job_key = "one job"}});
    Node &stranger = rig.add({.parameters = {.job_key = "another job"}});
    rig.intercept([&](Address from, packet::Header &header, Time &) {
        header.set<packet::kdeth::JKey>(
            JobKey(from == stranger.address ? "one job" : "another job").jkey());
        return true;
    });
    const Outcome &sent = stranger.send(ours, Buffer{});
    rig.run_for(1ms);
    cr_expect_eq(sent.error, EACCES);
    cr_expect_eq(ours.counters.jkey_errors, 0U);
}

Test(connector, the_job_key_is_in_no_packet) {
    const std::string key = "a secret of the job";
    Rig rig;
    const Recording recording(rig);
    cr_assert(can_tell(rig, rig.add({.parameters = {.job_key = key}}),
                       rig.add({.parameters = {.job_key = key}})));
    for (const Recording::Datagram &datagram : recording.datagrams)
        cr_expect(std::ranges::search(datagram.bytes, std::as_bytes(std::span(key))).empty());
}

Test(connector, a_new_endpoint_on_an_old_address_is_not_confused_with_it) {
    Rig rig;
    Node &steady = rig.add();
    Node &old = rig.add();
    const Address address = old.address;
    const Recording recording(rig);
    cr_assert(can_tell(rig, old, steady) && can_tell(rig, steady, old));
    rig.run_for(1s); // until it is known to owe nothing
    rig.network.filter = nullptr;
    rig.kill(old);
    Node &successor = rig.add_at(address);
    cr_assert(can_tell(rig, successor, steady));

    // All that the old one said and heard comes again, as a slow network or a mischief might do it.
    for (const Recording::Datagram &datagram : recording.datagrams)
        rig.network.inject(datagram.from, datagram.to, datagram.bytes);
    rig.run_for(1s);
    cr_expect_eq(steady.counters.messages_received, 2U);
    cr_expect_eq(successor.counters.messages_received, 0U);
    cr_expect_gt(steady.counters.stray_packets, 0U);
    cr_expect(can_tell(rig, successor, steady) && can_tell(rig, steady, successor));
    cr_expect_eq(successor.counters.peers_connected, 1U);
}

Test(connector, what_was_meant_for_the_old_endpoint_fails_and_the_next_send_reaches_the_new) {
    Rig rig;
    Node &steady = rig.add();
    const Address address = rig.add().address;
    cr_assert(can_tell(rig, steady, rig.nodes.back()));
    rig.kill(rig.nodes.back());
    Node &successor = rig.add_at(address);
    const Outcome &stale = steady.send(successor, Buffer{}, 1, psm::option::await_ack);
    rig.run_for(100ms);
    cr_expect_eq(stale.error, ECONNRESET);
    cr_expect_eq(successor.counters.messages_received, 0U);
    cr_expect(can_tell(rig, steady, successor));
}

Test(connector, a_narrow_path_is_found_though_nothing_reports_it) {
    Rig rig;
    rig.network.filter = [](Address, Address, Buffer &bytes, Time &) {
        bytes.resize(bytes.size() > 1472 ? 0 : bytes.size());
    };
    Node &a = rig.add();
    Node &b = rig.add();
    cr_expect(can_tell(rig, a, b, 200000) && can_tell(rig, b, a, 20000));
    cr_expect_eq(a.peer(b).path.mtu, 1472U);
}

Test(connector, an_endpoint_that_never_answers_fails_with_its_address) {
    Rig rig;
    Node &caller = rig.add({.parameters = {.peer_timeout = 2s}});
    const Node &absent = rig.add();
    rig.asleep = {&absent};
    const Outcome &sent = caller.send(absent, Buffer{});
    rig.run_for(1800ms);
    cr_expect_not(sent.done);
    rig.run_for(600ms);
    cr_expect_eq(sent.error, EHOSTUNREACH);
    cr_expect(sent.peer == absent.address);
}

Test(connector, closing_delivers_what_is_owed_and_fails_nothing) {
    for (uint64_t seed = 1; seed <= 20; ++seed) {
        Rig rig;
        const Setup lossy{.parameters = {.faults = {.drop = 0.1, .seed = seed}}};
        Node &leaver = rig.add(lossy);
        Node &stayer = rig.add(lossy);
        const Buffer message = patterned(50000, seed);
        Buffer room(message.size());
        const Outcome &received = stayer.receive(room);
        cr_assert(rig.finish({&leaver.send(stayer, message)}));
        rig.close(leaver);
        cr_expect(rig.finish({&received}) && room == message);
        cr_expect_eq(stayer.counters.peers_failed, 0U);
    }
}

Test(connector, peers_that_have_gone_are_forgotten_unless_something_refers_to_them) {
    Rig rig;
    Node &server = rig.add();
    const Buffer message = patterned(100, 1);
    std::vector<Address> clients;
    for (uint64_t tag = 0; tag < 200; ++tag) {
        Node &client = rig.add();
        clients.push_back(client.address);
        Buffer room(message.size());
        cr_assert(rig.finish({&client.send(server, message, tag, psm::option::await_ack)}));
        cr_assert(tag == 1 || rig.finish({&server.receive(room, tag)}));
        if (tag != 2)
            rig.close(client);
        server.engine->peers.forget_unused(rig.clock,
                                           [&](Address peer) { return peer == clients[0]; });
    }
    size_t known = 0;
    server.engine->peers.for_each([&](psm::Peer &) { ++known; });
    cr_expect_lt(known, 50U);
    for (size_t named_held_or_live = 0; named_held_or_live < 3; ++named_held_or_live)
        cr_expect_not_null(server.engine->peers.find(clients[named_held_or_live]));
    Buffer room(message.size());
    cr_expect(rig.finish({&server.receive(room, 1)}) && room == message);
}

Test(connector, a_port_probe_finds_a_death_but_does_not_hide_a_failed_path) {
    for (const bool killed : {true, false}) {
        Rig rig;
        rig.network.locating = true;
        const Setup setup{.parameters = {.peer_timeout = 4s}};
        Node &a = rig.add(setup);
        Node &b = rig.add(setup);
        cr_assert(can_tell(rig, a, b) && can_tell(rig, b, a));
        Buffer room(8);
        const Outcome &waiting = a.receive(room, 0, &b);
        b.receive(room, 0, &a);
        rig.run_for(6s);
        cr_assert_not(waiting.done);

        if (killed)
            rig.kill(b);
        else
            rig.network.route_mtu = 0;
        cr_assert(rig.run_until([&] { return waiting.done; }, killed ? 2s : 6s));
        cr_expect(waiting.error == ECONNRESET || (!killed && waiting.error == ETIMEDOUT));
    }
}

Test(connector, a_route_is_as_wide_as_its_narrowest_link) {
    for (const uint32_t mtu : {1020U, 2044U, 4092U}) {
        Rig rig;
        rig.network.locating = true;
        rig.network.route_mtu = mtu;
        Node &a = rig.add();
        Node &b = rig.add();
        cr_assert(can_tell(rig, a, b, 300'000) && can_tell(rig, b, a, 30'000));
        cr_expect_eq(a.peer(b).path.mtu, mtu);
        cr_expect_eq(b.peer(a).path.mtu, mtu);
    }
}
