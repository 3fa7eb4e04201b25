#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;
using namespace softhfi::packet;

namespace {

struct Two {
    explicit Two(const Setup &setup = {}) : a(rig.add(setup)), b(rig.add(setup)) {
        cr_assert(passes(1));
    }

    bool passes(size_t size, uint32_t options = 0) {
        const Buffer message = patterned(size, ++count);
        Buffer room(size);
        return rig.finish({&a.send(b, message, 0, options), &b.receive(room)}, 20s) &&
               room == message;
    }

    // Drops the nth packet with this opcode, counting from 1.
    void drop(Opcode opcode, unsigned nth = 1) {
        rig.intercept([=, seen = 0U](Address, Header &header, Time &) mutable {
            return header.opcode() != opcode || ++seen != nth;
        });
    }

    void cut() {
        rig.intercept([](Address, Header &, Time &) { return false; });
    }

    Rig rig;
    Node &a;
    Node &b;
    uint64_t count = 0;
};

} // namespace

TestSuite(recovery, .timeout = 240);

Test(recovery, a_lost_packet_alone_is_resent) {
    Two two;
    two.drop(Opcode::eager_data, 2);
    cr_assert(two.passes(60000));
    cr_expect_eq(two.a.counters.retransmits, 1U);
    cr_expect_gt(two.b.counters.out_of_order, 0U);
}

Test(recovery, a_lost_last_packet_is_found_by_an_error_check) {
    Two two;
    two.drop(Opcode::tiny);
    cr_assert(two.passes(4));
    cr_expect_gt(two.a.counters.error_checks, 0U);
    cr_expect_eq(two.a.counters.retransmits, 1U);
}

Test(recovery, a_lost_ack_resends_no_data) {
    Two two;
    two.rig.run_for(1ms);
    two.drop(Opcode::ack);
    cr_assert(two.passes(4, psm::option::await_ack));
    cr_expect_eq(two.a.counters.retransmits, 0U);
    cr_expect_eq(two.b.counters.messages_received, 2U);
}

Test(recovery, a_quick_exchange_carries_few_acks_and_a_slow_one_needs_no_datagram_for_them) {
    Two two;
    const auto exchange = [&](Time pause) {
        Buffer nothing;
        two.rig.run_for(pause);
        cr_assert(two.rig.finish({&two.a.send(two.b, nothing), &two.b.receive(nothing)}));
        cr_assert(two.rig.finish({&two.b.send(two.a, nothing), &two.a.receive(nothing)}));
    };
    for (int round = 0; round < 1000; ++round)
        exchange(0us);
    cr_expect_lt(two.b.counters.acks_sent, 200U);
    cr_expect_eq(two.a.counters.error_checks + two.b.counters.error_checks, 0U);

    two.rig.run_for(1ms);
    unsigned late = 0;
    Time replied{};
    two.rig.intercept([&](Address from, Header &header, Time &) {
        if (from == two.b.address && header.opcode() == Opcode::tiny)
            replied = two.rig.clock.now();
        late += from == two.b.address && two.rig.clock.now() != replied ? 1 : 0;
        return true;
    });
    for (int round = 0; round < 10; ++round)
        exchange(1ms);
    cr_expect_eq(late, 0U);
}

Test(recovery, a_repeated_packet_is_delivered_once) {
    Two two({.parameters = {.faults = {.duplicate = 1}}});
    cr_assert(two.passes(20000));
    two.rig.run_for(1ms);
    cr_expect_eq(two.b.counters.messages_received, 2U);
    cr_expect_geq(two.b.counters.duplicates, 4U);
}

Test(recovery, psns_and_message_sequences_wrap) {
    Two two({.parameters = {.faults = {.drop = 0.01, .reorder = 0.01}},
             .tuning = {.connecting = {.first_psn = bth::Psn::max - 1000}}});
    uint32_t lowest = UINT32_MAX;
    uint32_t highest = 0;
    two.rig.intercept([&](Address, Header &header, Time &) {
        if (header.opcode() == Opcode::tiny) {
            lowest = std::min(lowest, header.get<bth::Psn>());
            highest = std::max(highest, header.get<bth::Psn>());
        }
        return true;
    });
    for (uint64_t first = 0; first < 70000; first += 1000) {
        std::vector<Outcome *> receives;
        for (uint64_t i = first; i < first + 1000; ++i) {
            two.a.send(two.b, Buffer{}, i);
            receives.push_back(&two.b.receive({}, {0, ~uint64_t{0}, 0}));
        }
        cr_assert(two.rig.finish({receives.back()}));
        cr_assert(std::ranges::all_of(receives, [next = first](const Outcome *each) mutable {
            return each->entry.tag == next++;
        }));
    }
    cr_expect_lt(lowest, 5U);
    cr_expect_gt(highest, bth::Psn::max - 5);
}

Test(recovery, lost_expected_packets_are_granted_again_under_a_new_generation) {
    Two two;
    std::vector<Header> sent;
    two.rig.intercept([&](Address, Header &header, Time &) {
        if (header.expected())
            sent.push_back(header);
        return !header.expected() || sent.size() != 3;
    });
    cr_assert(two.passes(80000));
    cr_expect_eq(sent.size(), 80000 / max_payload_bytes + 2, "only what was lost goes again");
    const bool same_window = sent.back().same<bth::Flow, bth::Generation>(sent.front());
    cr_expect_not(same_window);
    cr_expect_eq(two.b.counters.windows_repaired, 1U);
    cr_expect_eq(two.a.counters.retransmits, 0U);
}

Test(recovery, a_lost_end_of_a_window_is_found_by_a_flow_check) {
    Two two;
    two.drop(Opcode::expected, 80000 / max_payload_bytes + 1);
    cr_assert(two.passes(80000));
    cr_expect_eq(two.b.counters.windows_repaired, 1U);
}

Test(recovery, a_straggler_writes_nothing_after_its_receive_has_ended) {
    Two two;
    two.rig.intercept([seen = 0](Address, Header &header, Time &delay) mutable {
        delay = header.expected() && ++seen == 2 ? 100ms : 0ms;
        return true;
    });
    const Buffer message = patterned(80000, 7);
    Buffer room(message.size());
    cr_assert(two.rig.finish({&two.a.send(two.b, message), &two.b.receive(room)}, 50ms));
    cr_assert(room == message);
    std::ranges::fill(room, std::byte{});
    two.rig.run_for(200ms);
    cr_expect(room == Buffer(room.size()));
    cr_expect_eq(two.b.counters.generation_errors, 1U);
}

Test(recovery, sixteen_senders_keep_within_a_small_receive_buffer) {
    Rig rig;
    rig.network.capacity = 212992;
    Node &receiver = rig.add();
    const Buffer message = patterned(1 << 20, 1);
    std::vector<Buffer> rooms(16 * 12, Buffer(message.size()));
    std::vector<Outcome *> receives;
    for (size_t i = 0; i < rooms.size(); ++i) {
        Node &sender = i % 12 == 0 ? rig.add() : rig.nodes.back();
        sender.send(receiver, {message.data(), i % 12 < 10 ? 50000 : message.size()});
        receives.push_back(&receiver.receive(rooms[i]));
    }
    cr_assert(rig.run_until([&] { return std::ranges::all_of(receives, &Outcome::succeeded); }));
    cr_expect_lt(rig.network.overflows * 20, receiver.counters.packets_received, "%d overflows",
                 int(rig.network.overflows));
}

Test(recovery, becn_narrows_the_window_and_paces_the_source) {
    Two two;
    for (int i = 0; i < 5; ++i)
        cr_assert(two.passes(60000));
    const psm::Peer &peer = two.a.peer(two.b);
    const size_t before = peer.reliability->sent.congestion().bytes();
    two.rig.intercept([&](Address from, Header &header, Time &) {
        header.set<bth::Fecn>(from == two.a.address);
        return true;
    });
    for (const Time end = two.rig.clock.now() + 100us; two.rig.clock.now() < end;)
        cr_assert(two.passes(60000) && two.passes(500000));
    cr_expect_lt(peer.reliability->sent.congestion().bytes(), before / 2);
    cr_expect_lt(peer.pacer->allowance(two.rig.clock.now()), before);
    cr_expect_gt(two.b.counters.fecn_received, 0U);
    cr_expect_gt(two.a.counters.becn_received, 0U);
}

Test(recovery, a_marked_ack_is_not_answered) {
    Two two;
    cr_assert(two.passes(1000));
    two.rig.intercept([&](Address, Header &header, Time &) {
        header.set<bth::Fecn>(1);
        return true;
    });
    cr_assert(two.passes(1000));
    two.rig.run_for(10ms);
    cr_expect_gt(two.a.counters.becn_received, 0U);
    cr_expect_eq(two.b.counters.becn_received, 0U);
}

Test(recovery, a_cut_shorter_than_the_timeout_fails_nothing) {
    Two two;
    two.cut();
    const Buffer message = patterned(200000, 1);
    Buffer room(message.size());
    const Outcome &sent = two.a.send(two.b, message);
    const Outcome &received = two.b.receive(room, 0, &two.a);
    two.rig.run_for(29s);
    two.rig.network.filter = nullptr;
    cr_expect(two.rig.finish({&sent, &received}));
}

Test(recovery, a_silent_peer_fails_after_the_timeout) {
    Two two;
    two.cut();
    Buffer room(1);
    const Outcome &received = two.b.receive(room, 0, &two.a);
    two.rig.run_for(29s);
    cr_expect_not(received.done);
    two.rig.run_for(4s);
    cr_expect_eq(received.error, ETIMEDOUT);
    cr_expect(received.peer == two.a.address);
}

Test(recovery, a_peer_that_nothing_depends_on_is_left_alone) {
    Two two;
    two.rig.run_for(1s);
    const uint64_t packets = two.a.counters.packets_sent + two.b.counters.packets_sent;
    two.rig.run_for(100s);
    cr_expect_eq(two.a.counters.packets_sent + two.b.counters.packets_sent, packets);
    cr_expect(two.passes(10));
}

Test(recovery, a_killed_peer_is_reported_within_two_seconds) {
    Two two;
    Buffer room(1);
    const Outcome &received = two.b.receive(room, 0, &two.a);
    two.rig.run_for(1s);
    two.rig.kill(two.a);
    two.rig.run_for(2s);
    cr_expect_eq(received.error, ECONNRESET);
}

Test(recovery, flows_are_taken_back_from_senders_that_have_stalled) {
    Rig rig;
    rig.network.capacity = 64 << 20;
    Node &receiver = rig.add();
    const Buffer message = patterned(100000, 1);
    std::vector<Buffer> rooms(hfi::tid_flows + 9, Buffer(message.size()));
    std::vector<Outcome *> receives;
    for (size_t i = 0; i < rooms.size(); ++i)
        rig.add().send(receiver, message, i);
    rig.run_for(10ms);
    for (const Node &node : rig.nodes)
        if (&node != &receiver && &node != &rig.nodes.back())
            rig.asleep.push_back(&node);
    receives.reserve(rooms.size());
    for (size_t i = 0; i < rooms.size(); ++i)
        receives.push_back(&receiver.receive(rooms[i], i));
    cr_expect(rig.finish({receives.back()}, 1s));
    cr_expect_gt(receiver.counters.windows_revoked, 0U);

    rig.asleep.clear();
    cr_assert(rig.run_until([&] { return std::ranges::all_of(receives, &Outcome::succeeded); }));
    cr_expect(std::ranges::all_of(rooms, [&](const Buffer &room) { return room == message; }));
}
