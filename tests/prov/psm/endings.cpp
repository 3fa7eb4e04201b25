// How connections end: rejections, outages, closes and exits.
#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;

namespace {

// A sender and a receiver. Each message is empty, and its tag is its number.
struct Stream {
    explicit Stream(bool connected = true) {
        if (connected)
            cr_assert(rig.finish({&send(0), &receive()}));
        rig.run_for(1ms);
    }

    Outcome &send(uint64_t number) { return sender.send(receiver, Buffer{}, number); }
    Outcome &receive(bool directed = false) {
        return receiver.receive({}, {0, ~uint64_t{0}, directed ? sender.address.key() : 0});
    }
    void drop_all() {
        rig.intercept([](Address, packet::Header &, Time &) { return false; });
    }
    void restore() {
        rig.network.filter = nullptr;
        rig.network.rejecting = false;
    }
    // Loses message 1, whose send completes, to an outage that ends the connection.
    void lose_one(bool by_rejection) {
        if (by_rejection)
            rig.network.rejecting = true;
        else
            drop_all();
        cr_assert(rig.finish({&send(1)}));
        rig.run_for(5s);
        restore();
    }
    void drop_above(size_t size) {
        rig.network.filter = [size](Address, Address, Buffer &bytes, Time &) {
            bytes.resize(bytes.size() > size ? 0 : bytes.size());
        };
    }

    Rig rig;
    Node &sender = rig.add({.parameters = {.peer_timeout = 3s}});
    Node &receiver = rig.add({.parameters = {.peer_timeout = 3s}});
};

} // namespace

TestSuite(endings, .timeout = 240);

Test(endings, brief_rejections_lose_nothing) {
    for (const bool connected : {false, true}) {
        Stream stream(connected);
        for (uint64_t number = 1; number <= 3; ++number) {
            stream.rig.network.rejecting = true;
            const Outcome &sent = stream.send(number);
            stream.rig.run_for(900ms);
            stream.restore();
            const Outcome &received = stream.receive();
            cr_assert(stream.rig.finish({&sent, &received}));
            cr_expect_eq(received.entry.tag, number);
            stream.rig.run_for(2s);
        }
        cr_expect_eq(stream.sender.counters.peers_failed + stream.receiver.counters.peers_failed,
                     0U);
    }
}

Test(endings, a_sender_that_was_stopped_during_a_brief_rejection_loses_nothing) {
    Stream stream;
    stream.rig.network.rejecting = true;
    stream.send(1);
    stream.rig.run_for(100ms);
    stream.send(2);
    stream.rig.asleep = {&stream.sender};
    stream.rig.run_for(100ms);
    stream.restore();
    stream.rig.run_for(2s);
    stream.rig.asleep.clear();
    cr_expect(stream.rig.finish({&stream.receive(), &stream.receive()}));
    cr_expect_eq(stream.sender.counters.peers_failed, 0U);
}

Test(endings, after_a_loss_both_sides_get_an_error_before_a_later_message_passes) {
    for (unsigned variant = 0; variant < 8; ++variant) {
        const bool by_rejection = (variant & 1) != 0;
        const bool directed = (variant & 2) != 0;
        const bool posted_early = (variant & 4) != 0;
        Stream stream;
        stream.lose_one(by_rejection);
        const Outcome *first = posted_early ? &stream.receive(directed) : nullptr;
        const Outcome &second = stream.send(2);
        const Outcome &third = stream.send(3);
        stream.rig.run_for(1s);
        cr_expect_eq(second.error, by_rejection ? ECONNRESET : ETIMEDOUT, "variant %u", variant);
        cr_expect(third.succeeded(), "variant %u", variant);

        first = posted_early ? first : &stream.receive(directed);
        const Outcome &next = stream.receive(directed);
        cr_expect(stream.rig.finish({&next}), "variant %u", variant);
        cr_expect_eq(first->error, ECONNRESET, "variant %u", variant);
        cr_expect(first->peer == stream.sender.address);
        cr_expect_eq(next.entry.tag, 3U);
    }
}

Test(endings, a_receive_posted_between_the_reconnection_and_the_next_message_fails) {
    Stream stream;
    stream.lose_one(true);
    cr_assert_not(stream.rig.finish({&stream.send(2)}));
    stream.sender.engine->expect(stream.sender.peer(stream.receiver));
    stream.rig.run_for(1s);
    const Outcome &first = stream.receive();
    const Outcome &next = stream.receive();
    cr_expect(stream.rig.finish({&stream.send(3), &next}));
    cr_expect_eq(first.error, ECONNRESET);
    cr_expect_eq(next.entry.tag, 3U);
}

Test(endings, a_receiver_that_never_saw_the_broken_connection_is_told_too) {
    Stream stream(false);
    stream.rig.intercept([&](Address from, packet::Header &, Time &) {
        return from != stream.sender.address || stream.sender.counters.peers_connected == 0;
    });
    cr_assert(stream.rig.finish({&stream.send(1)}));
    stream.rig.run_for(5s);
    cr_assert_eq(stream.receiver.counters.peers_connected, 0U);
    stream.restore();
    cr_expect_not(stream.rig.finish({&stream.send(2)}));
    const Outcome &first = stream.receive();
    stream.send(3);
    stream.rig.run_for(1s);
    cr_expect_eq(first.error, ECONNRESET);
}

Test(endings, a_successor_is_not_told_of_what_its_predecessor_missed) {
    Rig rig;
    Node &sender = rig.add();
    Node &old = rig.add();
    const Address address = old.address;
    cr_assert(rig.finish({&sender.send(old, Buffer{}, 0, psm::option::await_ack)}));
    rig.kill(old);
    Node &successor = rig.add_at(address);
    cr_assert(rig.finish({&sender.send(successor, Buffer{}, 1)}));
    rig.run_for(1s);
    cr_expect_not(rig.finish({&sender.send(successor, Buffer{}, 2)}));
    cr_expect(
        rig.finish({&sender.send(successor, Buffer{}, 3), &successor.receive({}, {3, 0, 0})}));
}

Test(endings, a_receiver_that_knows_of_missing_packets_learns_of_a_death_by_any_receive) {
    Rig rig;
    Node &receiver = rig.add();
    Node &sender = rig.add();
    cr_assert(rig.finish({&sender.send(receiver, Buffer{}), &receiver.receive({}, {0, 0, 0})}));
    rig.intercept([](Address, packet::Header &header, Time &) {
        return header.opcode() != packet::Opcode::tiny || header.words[psm::field::tag] != 1;
    });
    const Outcome &received = receiver.receive({}, {0, ~uint64_t{0}, 0});
    cr_assert(
        rig.finish({&sender.send(receiver, Buffer{}, 1), &sender.send(receiver, Buffer{}, 2)}));
    rig.kill(sender);
    rig.run_for(3s);
    cr_expect_eq(received.error, ECONNRESET);
}

Test(endings, a_close_reports_a_loss_once) {
    for (const Time wait : {Time(0s), Time(5s)}) {
        Stream stream;
        stream.drop_all();
        cr_assert(stream.rig.finish({&stream.send(1)}));
        stream.rig.run_for(wait);
        stream.sender.engine->stop_receiving();
        cr_expect_eq(stream.sender.engine->take_loss(), ETIMEDOUT);
        cr_expect_eq(stream.sender.engine->take_loss(), 0);
    }
}

Test(endings, peers_that_died_with_messages_are_forgotten_in_time_but_their_loss_is_not) {
    Rig rig;
    Node &server = rig.add();
    std::vector<Address> clients;
    for (int count = 0; count < 300; ++count) {
        const Node &client = rig.add();
        clients.push_back(client.address);
        cr_assert(rig.finish({&server.send(client, Buffer{}, 0, psm::option::await_ack)}));
        server.send(client, Buffer{});
        rig.kill(client);
        rig.run_for(5s);
        server.engine->peers.forget_unused(rig.clock,
                                           [&](Address peer) { return peer == clients[0]; });
        cr_assert_not_null(server.engine->peers.find(clients.back()));
    }
    size_t known = 0;
    server.engine->peers.for_each([&](psm::Peer &peer) {
        cr_expect_neq(peer.failure.unreported, 0);
        peer.mark_reported();
        ++known;
    });
    cr_expect_lt(known, 70U);
    cr_expect_not_null(server.engine->peers.find(clients[0]));
    server.engine->stop_receiving();
    cr_expect_eq(server.engine->take_loss(), ECONNRESET);
    cr_expect_eq(server.engine->take_loss(), 0);
}

Test(endings, a_closing_endpoint_finishes_its_first_connection) {
    Stream stream(false);
    const Outcome &received = stream.receive();
    stream.send(1);
    stream.rig.close(stream.sender);
    cr_expect(stream.rig.finish({&received}));
}

Test(endings, an_exit_delivers_completed_sends_and_touches_no_buffer) {
    for (uint64_t seed = 1; seed <= 20; ++seed) {
        Rig rig;
        const Setup lossy{.parameters = {.faults = {.drop = 0.1, .seed = seed}}};
        Node &leaver = rig.add(lossy);
        Node &stayer = rig.add(lossy);
        const Buffer message = patterned(50000, seed);
        Buffer room(message.size());
        Buffer freed(message.size());
        const Outcome &received = stayer.receive(room, 0, &leaver);
        const Outcome &never = stayer.receive(room, 1, &leaver);
        cr_assert(rig.finish({&leaver.send(stayer, message)}));
        leaver.receive(freed);
        stayer.send(leaver, message);
        rig.asleep = {&leaver};
        cr_assert(rig.run_until([&] { return leaver.engine->progress_exit(); }));
        rig.asleep.clear();
        rig.kill(leaver);
        rig.run_for(2s);
        cr_expect(received.succeeded() && room == message, "seed %d", int(seed));
        cr_expect_eq(never.error, ECONNRESET);
        cr_expect(freed == Buffer(freed.size()));
    }
}

Test(endings, a_path_that_begins_to_drop_large_packets_is_narrowed) {
    for (const size_t size : {4096U, 60000U, 300000U}) {
        for (const uint32_t mtu : {1472U, 1232U, 512U}) {
            Stream stream;
            stream.drop_above(mtu + 20);
            const Buffer message = patterned(size, mtu);
            Buffer room(size);
            cr_expect(stream.rig.finish({&stream.sender.send(stream.receiver, message),
                                         &stream.receiver.receive(room)}) &&
                          room == message,
                      "%zu bytes, MTU %u", size, mtu);
            cr_expect_eq(stream.sender.peer(stream.receiver).path.mtu, mtu);
        }
    }
}

Test(endings, the_time_for_which_a_sender_is_stopped_does_not_count_against_its_path) {
    Stream stream;
    stream.drop_above(1500);
    const Buffer message = patterned(4096, 1);
    Buffer room(message.size());
    stream.sender.send(stream.receiver, message);
    stream.rig.run_for(100ms);
    stream.rig.network.is_stopped = [](Address) { return true; };
    stream.rig.asleep = {&stream.sender};
    stream.rig.run_for(10s);
    stream.rig.asleep.clear();
    cr_expect(stream.rig.finish({&stream.receiver.receive(room)}) && room == message);
}

Test(endings, a_path_that_takes_no_data_at_any_size_fails) {
    for (const size_t size : {4096U, 307200U}) {
        Stream stream;
        stream.drop_above(200);
        const Buffer message = patterned(size, 1);
        Buffer room(size);
        const Outcome &sent =
            stream.sender.send(stream.receiver, message, 0, psm::option::await_ack);
        const Outcome &received = stream.receiver.receive(room, 0, &stream.sender);
        stream.rig.run_for(6s);
        cr_expect(sent.error != 0 && received.error != 0, "%zu bytes", size);
    }
}
