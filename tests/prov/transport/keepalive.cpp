// Which peers are watched, and what their deaths fail.
#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;

namespace {

// An endpoint that has had one message from each of its peers.
struct Star {
    explicit Star(size_t size) {
        std::vector<const Outcome *> pending;
        while (peers.size() < size) {
            pending.push_back(&peers.emplace_back(&rig.add())->send(hub, nothing));
            pending.push_back(&hub.receive(nothing));
        }
        cr_assert(rig.finish(pending));
    }

    uint64_t packets_sent_in(Time time) {
        const uint64_t before = hub.counters.packets_sent;
        rig.run_for(time);
        return hub.counters.packets_sent - before;
    }

    Rig rig;
    Buffer nothing;
    Node &hub = rig.add();
    std::vector<Node *> peers;
};

} // namespace

TestSuite(keepalive, .timeout = 240);

Test(keepalive, only_a_peer_that_a_receive_names_costs_anything) {
    Star star(20);
    star.hub.receive(star.nothing, 1);
    star.rig.run_for(2s);
    cr_expect_eq(star.packets_sent_in(10s), 0U);
    cr_expect(star.hub.engine->next_deadline() == Time::max());

    const Outcome &named = star.hub.receive(star.nothing, 2, star.peers[0]);
    const uint64_t keepalives = star.packets_sent_in(10s);
    cr_expect(keepalives >= 10 && keepalives <= 40);
    cr_assert(star.rig.finish({&star.peers[0]->send(star.hub, star.nothing, 2), &named}));
    star.rig.run_for(2s);
    cr_expect(star.hub.engine->next_deadline() == Time::max());
}

Test(keepalive, a_resting_engine_asks_to_be_polled_after_each_call_that_gives_it_work) {
    struct Alarm final : transport::Poller {
        void resume_polling() noexcept override { rung = true; }
        bool rung = false;
    };
    Star star(2);
    const Buffer large(100000);
    Buffer room(large.size());
    star.peers[0]->send(star.hub, large, 7);
    const std::array<std::function<void()>, 4> calls{
        [&] { star.hub.send(*star.peers[0], star.nothing); }, [&] { star.hub.receive(room, 7); },
        [&] { star.hub.receive(star.nothing, 8, star.peers[1]); },
        [&] { star.hub.receive(star.nothing, 8, &star.rig.add()); }};
    for (const std::function<void()> &call : calls) {
        Alarm alarm;
        star.rig.run_for(2s);
        cr_assert(star.rig.run_until([&] { return star.hub.engine->rest(alarm); }));
        call();
        cr_assert(alarm.rung, "call %td", &call - calls.data());
    }
}

Test(keepalive, a_receive_behind_many_others_notices_a_death) {
    Star star(2);
    for (int posted = 0; posted < 10000; ++posted)
        star.hub.receive(star.nothing, 1, star.peers[0]);
    star.rig.run_for(2s);
    const Outcome &named = star.hub.receive(star.nothing, 2, star.peers[1]);
    star.rig.kill(*star.peers[1]);
    star.rig.run_for(2s);
    cr_expect_eq(named.error, ECONNRESET);
}

Test(keepalive, a_silent_peer_that_nothing_needs_any_more_is_kept) {
    Star star(1);
    for (int posted = 0; posted < 20000; ++posted)
        star.hub.receive(star.nothing, 1);
    const Outcome &named = star.hub.receive(star.nothing, 2, star.peers[0]);
    star.rig.run_for(2s);
    cr_assert(star.hub.engine->receiver.matcher(0).cancel(const_cast<Outcome *>(&named)));
    star.rig.asleep = {star.peers[0]};
    star.rig.run_for(40s);
    cr_expect_eq(star.hub.counters.peers_failed, 0U);
}

Test(keepalive, a_sender_that_dies_with_completed_sends_fails_a_receive_from_any_source) {
    Star star(1);
    const Outcome &next = star.hub.receive(star.nothing);
    const Address sender = star.peers[0]->address;
    star.rig.intercept([](Address, packet::Header &header, Time &) {
        return header.opcode() != packet::Opcode::tiny;
    });
    cr_assert(star.rig.finish({&star.peers[0]->send(star.hub, star.nothing)}));
    star.rig.run_for(2s); // it answers checks all this while, but still owes the message
    star.rig.kill(*star.peers[0]);
    star.rig.run_for(2s);
    cr_expect_eq(next.error, ECONNRESET);
    cr_expect(next.peer == sender);
}

Test(keepalive, a_sender_that_has_delivered_all_fails_no_such_receive) {
    Star star(2);
    const Outcome &next = star.hub.receive(star.nothing);
    star.rig.close(*star.peers[0]);
    star.rig.run_for(1s);
    star.rig.kill(*star.peers[1]);
    star.rig.run_for(40s);
    cr_expect_not(next.done);
}

// Each batch of clients is destroyed once it is idle, which the hub has no way to notice.
Test(keepalive, ten_thousand_peers_cost_in_step_with_their_traffic) {
    constexpr size_t batch = 100;
    Rig rig;
    rig.network.capacity = 64 << 20;
    Node &hub = rig.add();
    Buffer nothing;
    std::vector<uint64_t> packets; // that the hub sent for each batch
    for (size_t peers = 0; peers < 10000; peers += batch) {
        const uint64_t before = hub.counters.packets_sent;
        std::vector<const Outcome *> pending;
        while (rig.nodes.size() <= batch) {
            Node &client = rig.add({.config = {.pio_blocks = hfi::fewest_pio_blocks}});
            pending.insert(pending.end(), {&client.send(hub, nothing), &hub.receive(nothing)});
        }
        cr_assert(rig.finish(pending));
        cr_assert(rig.run_until([&] { return hub.engine->next_deadline() == Time::max(); }));
        packets.push_back(hub.counters.packets_sent - before);
        rig.nodes.erase(std::next(rig.nodes.begin()), rig.nodes.end());
    }
    cr_expect_leq(std::ranges::max(packets), packets.front() + packets.front() / 10);

    const uint64_t before = hub.counters.packets_sent;
    rig.run_for(100s);
    cr_expect_eq(hub.counters.packets_sent, before);
    size_t live = 0;
    hub.engine->peers.for_each([&](const psm::Peer &peer) { live += peer.live() ? 1 : 0; });
    cr_expect_eq(live, 10000U);
}
