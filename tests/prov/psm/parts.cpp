// PSM's parts, each with only what it calls: there is no engine here.
#include "prov/psm/receiver.hpp"
#include "prov/psm/sender.hpp"
#include "tests/prov/psm/recording_keeper.hpp"
#include "tests/prov/transport/bare_transport.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::psm;
using namespace softhfi::test;

namespace {

// The parts that all the others rest on, over a live connection to a transport that only listens.
struct Foundation {
    Foundation() {
        own.adopt(peer);
        cr_assert_eq(own.transport.connect(peer), 0);
        cr_assert(network.run_until([&] { return peer.live(); }));
    }
    ~Foundation() {
        own.release(peer);
        while (!queue.entries.empty())
            pool.requests.destroy(queue.entries.pop_front());
    }

    Request &request(uint64_t tag, MutableBytes room = {}) {
        Request &made =
            pool.requests.make(Completion{.size = room.size(), .buffer = room.data(), .tag = tag},
                               &sink, option::tagged | option::report);
        made.ignore = 0;
        return made;
    }

    BareNetwork network;
    BareTransport &own = network.add();
    BareTransport &other = network.add();
    PeerTable peers;
    Peer &peer = peers.add(other.address, own.transport.adapter().blank_for(other.address));
    RequestPool pool;
    CompletionQueue queue;
    Sink sink{&queue};
    Phase phase = Phase::open;
    Completions completions{pool, phase};
    Outbox outbox{own.transport};
};

} // namespace

TestSuite(parts, .timeout = 240);

Test(parts, a_matcher_fails_one_receive_before_a_message_from_beyond_a_gap) {
    RequestPool pool;
    const Sink sink;
    Peer peer({1, 1}, {});
    RecordingKeeper keeper;
    Matcher matcher(pool);
    Message message({.tag = 5, .source = peer.key}, peer, keeper, 0);
    peer.gap = message.after_gap = true;
    matcher.keep(true, message);
    std::array receives{Request({.tag = 5}, &sink, option::tagged),
                        Request({.tag = 5}, &sink, option::tagged)};
    for (Request &receive : receives) {
        receive.ignore = 0;
        matcher.post(receive);
    }
    cr_expect_eq(keeper.failed, receives.data());
    cr_assert_eq(keeper.accepted.size(), 1U);
    cr_expect_eq(keeper.accepted[0].second, &receives[1]);
}

Test(parts, a_sender_chooses_its_protocol_by_size) {
    Foundation base;
    RendezvousSender rendezvous(base.own.transport, base.outbox, base.completions);
    Sender sender(base.own.transport, base.outbox, base.completions, rendezvous, base.phase);
    const std::vector<std::byte> data(100000);
    for (const size_t size : {8U, 100U, 12000U, 100000U})
        cr_assert_eq(sender.send(base.peer, {.sink = &base.sink}, {data.data(), size}), 0);
    cr_assert(base.network.run_until([&] { return base.other.packets.size() == 5; }));
    const std::array expected{Opcode::tiny, Opcode::short_message, Opcode::eager,
                              Opcode::eager_data, Opcode::rts};
    cr_expect(std::ranges::equal(base.other.packets, expected, {}, &Header::opcode));
    cr_expect(rendezvous.works_for(&base.sink));
    rendezvous.fail_all(base.peer, ECANCELED);
}

Test(parts, a_receiver_keeps_a_message_for_a_later_receive_and_confirms_it_at_once) {
    Foundation base;
    RendezvousReceiver rendezvous(base.own.transport, base.outbox, base.completions, base.phase);
    Receiver receiver(base.own.transport, base.outbox, base.completions, rendezvous, base.peers,
                      {});
    Header header = Sender::envelope(
        base.peer, Opcode::tiny, {{.tag = 9}, nullptr, option::tagged | option::await_delivery});
    header.set<field::TinyLength>(1);
    header.words[field::tiny_data] = 42;
    receiver.receive(base.peer, 0, {header});
    cr_assert(base.network.run_until([&] { return !base.other.packets.empty(); }));
    cr_expect_eq(base.other.packets[0].opcode(), Opcode::am_reply);

    std::array<std::byte, 1> room{};
    receiver.matcher(0).post(base.request(9, room));
    cr_expect_eq(room[0], std::byte{42});
    cr_expect_not(base.queue.entries.empty());
}

Test(parts, a_rendezvous_receiver_grants_its_buffer_and_frees_the_flows_of_a_failed_peer) {
    Foundation base;
    RendezvousReceiver rendezvous(base.own.transport, base.outbox, base.completions, base.phase);
    std::vector<std::byte> room(400000);
    rendezvous.start(base.peer, {.size = room.size(), .id = 3}, base.request(0, room));
    cr_assert(base.network.run_until([&] { return base.other.packets.size() == 3; }));
    const std::array expected{Opcode::cts, Opcode::tid_grant, Opcode::tid_grant};
    cr_expect(std::ranges::equal(base.other.packets, expected, {}, &Header::opcode));

    rendezvous.fail_all(base.peer, ECONNRESET);
    cr_expect_eq(base.queue.entries.front().error, ECONNRESET);
    cr_expect_eq(base.own.transport.adapter().tids().free_flows(), hfi::tid_flows);
}

Test(parts, errors_during_a_close_are_reported_only_if_the_close_fails) {
    Foundation base;
    base.phase = Phase::closing;
    base.completions.conclude(base.peer, base.request(0), ECANCELED);
    cr_expect(base.queue.entries.empty());
    base.completions.report_held();
    cr_expect_eq(base.queue.entries.front().error, ECANCELED);
}
