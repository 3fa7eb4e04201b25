// Peers that are killed, or that leave. Every wait here ends before a silent peer would time out.

#include "tests/prov/ofi/faults/exercise.hpp"

#include <atomic>
#include <csignal>
#include <rdma/fi_rma.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

// A connected peer that does `then`, and waits to be killed.
class Victim {
public:
    explicit Victim(void (*then)(const Endpoint &self, const Name &peer) = nullptr)
        : process([then](Link &parent) {
              const Endpoint self;
              const Name peer = parent.exchange(self);
              self.expect(greeting);
              if (then != nullptr)
                  then(self, peer);
              self.deliver(peer, greeting);
              parent.await();
          }) {}

    void meet(const Endpoint &self) {
        name = process.exchange(self);
        self.deliver(name, greeting);
        self.expect(greeting);
    }

    Process process;
    Name name;

private:
    static constexpr Message greeting{.tag = 0x6ee7};
};

// The error of a send that must fail, whether the call or the queue gives it.
int error_of_sending(const Endpoint &from, const Name &to, const Message &message) {
    Operation &sent = from.prepare(message);
    const ssize_t result = retry([&] { return from.try_send(sent, from.address_of(to), message); });
    return result != 0 ? static_cast<int>(-result) : sent.wait().err;
}

SCENARIO(deaths, whatever_needs_a_killed_peer_fails_and_nothing_else, every_wire) {
    Victim victim;
    const Endpoint self, bystander;
    victim.meet(self);
    const std::array needy{&self.send(victim.name, {.size = rendezvous_size}),
                           &self.send(victim.name, {.flags = FI_MATCH_COMPLETE}),
                           &self.receive({.from = victim.name}),
                           &self.receive({.ignore = any_tag, .from = victim.name}),
                           &self.receive({.from = victim.name, .kind = FI_MSG})};
    const Operation &from_anyone = self.receive({});
    victim.process.kill();

    for (const Operation *operation : needy)
        operation->fails_with(FI_ECONNRESET);
    bystander.send(self, {});
    from_anyone.receives({});
    transfer(self, bystander, {.size = rendezvous_size});
}

SCENARIO(deaths, a_receive_alone_notices, every_wire) {
    Victim victim;
    Endpoint self;
    victim.meet(self);
    const Operation &received = self.receive({.from = victim.name});
    linger(100); // until nothing is owed either way
    victim.process.kill();
    received.fails_with(FI_ECONNRESET);
    require_eq(self.close()["peers_failed"], 1);
}

SCENARIO(deaths, a_receiver_from_any_source_has_every_inject_or_an_error, every_wire) {
    constexpr uint64_t count = 100;
    Process sender([](Link &parent) {
        const Endpoint self;
        const Name peer = parent.exchange(self);
        self.deliver(peer, {.tag = count, .flags = FI_COMPLETION | FI_TRANSMIT_COMPLETE});
        parent.await();
        const fi_addr_t to = self.address_of(peer);
        for (uint64_t tag = 0; tag < count; ++tag)
            post([&] { return fi_tinject(self.ep(), nullptr, 0, to, tag); });
        raise(SIGKILL);
    });
    const Endpoint self;
    const Name name = sender.exchange(self);
    self.expect({.tag = count});
    sender.notify();
    sender.wait();
    for (uint64_t tag = 0; tag < count; ++tag) {
        const Completion &next = self.receive({.ignore = any_tag}).wait();
        if (next.err != 0) {
            require(running_on(udp_wires), "nothing is lost within a host");
            require_eq(next.err, FI_ECONNRESET);
            return require_contains(next.explanation, name.text());
        }
        require_eq(next.tag, tag);
    }
}

SCENARIO(deaths, later_operations_fail_too, every_wire) {
    Victim victim;
    const Endpoint self;
    victim.meet(self);
    const Operation &witness = self.send(victim.name, {.size = rendezvous_size});
    victim.process.kill();
    witness.fails_with(FI_ECONNRESET);

    // Each of them looks for a successor at the address, and finds none.
    const auto is_gone = [](int error) {
        return error == FI_ECONNRESET || error == FI_EHOSTUNREACH;
    };
    require(is_gone(self.receive({.from = victim.name}).wait().err), "a directed receive fails");
    for (const size_t size : protocol_sizes)
        require(is_gone(error_of_sending(self, victim.name, {.size = size})), "a send fails");
    require_refused(
        retry([&] { return fi_tinject(self.ep(), nullptr, 0, self.address_of(victim.name), 0); }));
}

SCENARIO(deaths, a_backlog_for_a_killed_peer_ends, every_wire) {
    Victim victim;
    const Endpoint self;
    victim.meet(self);
    victim.process.stop();
    std::vector<const Operation *> sends;
    for (uint64_t serial = 0; serial < 3000; ++serial)
        sends.push_back(&self.send(victim.name, {.size = protocol_sizes.at(serial % 3)}));
    victim.process.kill();
    for (const Operation *sent : sends)
        sent->wait();
    sends.back()->fails_with(FI_ECONNRESET);
}

SCENARIO(deaths, a_dead_senders_eager_messages_remain_and_its_rendezvous_fail, every_wire) {
    Victim victim([](const Endpoint &self, const Name &peer) {
        for (const size_t size : protocol_sizes)
            self.send(peer, {.size = size, .tag = size});
    });
    const Endpoint self;
    victim.meet(self);
    const Operation &witness = self.send(victim.name, {.size = rendezvous_size});
    victim.process.kill();
    witness.fails_with(FI_ECONNRESET);

    for (const size_t size : {tiny_size, short_size, eager_size})
        self.receive({.size = size, .tag = size, .from = victim.name}).receives({size, size});
    self.receive({.size = rendezvous_size, .tag = rendezvous_size, .from = victim.name})
        .fails_with(FI_ECONNRESET);
}

SCENARIO(deaths, a_peer_that_was_never_reached_is_named, every_wire) {
    Victim victim;
    const Endpoint self;
    const auto gone = victim.process.get<Name>();
    victim.process.kill();
    require_contains(self.send(gone, {}).fails_with(FI_EHOSTUNREACH).explanation, gone.text());
}

Message nth_of_stream(uint64_t serial) {
    return {.size = serial % 5 == 4 ? 2 * mib : protocol_sizes.at(serial % 5), .serial = serial};
}

// Streams both ways with a peer until it is killed, after `polls` polls of ours.
void kill_in_mid_stream(const Endpoint &self, Process &peer, uint64_t polls) {
    const Name name = peer.exchange(self);
    std::vector<const Operation *> sends;
    std::vector<const Operation *> receives;
    for (uint64_t serial = 0; serial < 10; ++serial) {
        receives.push_back(&self.receive({.size = nth_of_stream(serial).size, .from = name}));
        sends.push_back(&self.send(name, nth_of_stream(serial)));
    }
    peer.await();
    for (; polls > 0; --polls)
        Polled::poll_all();
    peer.kill();

    for (const Operation *sent : sends)
        sent->wait();
    for (uint64_t serial = 0; serial < receives.size(); ++serial)
        if (receives[serial]->wait().err == 0)
            receives[serial]->receives(nth_of_stream(serial));
    self.queue().forget_operations();
}

SCENARIO(deaths, a_peer_may_be_killed_at_any_point, every_wire) {
    Processes peers;
    for (int index = 0; index < (running_on(udp_wires) ? 4 : 14); ++index)
        peers.emplace_back([](Link &parent) {
            const Endpoint self;
            parent.put(self.name());
            const auto hub = parent.get_asleep<Name>();
            for (uint64_t serial = 0; serial < 10; ++serial) {
                self.receive_for(nth_of_stream(serial));
                self.send(hub, nth_of_stream(serial));
            }
            parent.notify();
            spin_until([] { return false; }, "the end");
        });
    const Endpoint self, bystander;
    uint64_t polls = 0;
    for (Process &peer : peers) {
        const Trace trace("polls", polls);
        kill_in_mid_stream(self, peer, polls);
        transfer(self, bystander, {.size = rendezvous_size});
        transfer(bystander, self, {.size = eager_size});
        polls = running_on(udp_wires) ? 4 * polls + 3 : polls + polls / 2 + 1;
    }
}

// Sends a mixture, with injects last, and ends by `leave` as soon as the sends have completed.
void require_delivery_after(void (*leave)(Endpoint &self)) {
    constexpr uint64_t count = 30;
    constexpr auto nth = [](uint64_t serial) {
        return Message{.size = protocol_sizes.at(serial % 3), .serial = serial};
    };
    Process sender([&](Link &parent) {
        Endpoint self;
        const Name peer = parent.exchange(self);
        for (uint64_t serial = 0; serial < count; ++serial)
            self.deliver(peer, nth(serial));
        const Bytes last = Message{}.payload();
        post([&] { return fi_tinject(self.ep(), last.data(), 8, self.address_of(peer), 0); });
        leave(self);
    });
    const Endpoint self;
    self.queue().set_polled(false);
    const Name peer = sender.exchange(self);
    sender.wait();
    self.queue().set_polled(true);
    for (uint64_t serial = 0; serial < count; ++serial)
        self.receive({.size = eager_size, .from = peer}).receives(nth(serial));
    self.expect({});
}

SCENARIO(departures, completed_sends_outlive_a_sender_that_closes, every_wire) {
    require_delivery_after([](Endpoint &self) { self.close(); });
}

SCENARIO(departures, completed_sends_outlive_a_sender_that_exits, every_wire) {
    require_delivery_after([](Endpoint &) { exit_normally(); });
}

SCENARIO(departures, a_first_injected_write_outlives_a_close, every_wire) {
    uint64_t word = 0;
    const uint64_t value = 7;
    const Endpoint target({.caps = FI_RMA});
    Endpoint writer({.caps = FI_RMA});
    Owned<fid_mr> mr;
    ok(fi_mr_reg(target.domain().domain, &word, sizeof word, FI_REMOTE_WRITE, 0, 1, 0, mr.out(),
                 nullptr));
    post([&] {
        return fi_inject_write(writer.ep(), &value, sizeof value, writer.address_of(target), 0,
                               fi_mr_key(mr));
    });
    writer.close();
    wait_until([&] { return std::atomic_ref(word).load() == value; }, "the write");
}

SCENARIO(departures, completed_sends_outlive_a_sender_that_does_not_close, shm_wires) {
    require_delivery_after([](Endpoint &) { _exit(0); });
}

SCENARIO(departures, a_closed_peer_fails_sends_and_leaves_receives_posted, every_wire) {
    Endpoint self, leaver;
    transfer(self, leaver);
    transfer(leaver, self);
    Operation &directed = self.receive({.from = leaver});
    const Operation &sent = self.send(leaver, {.size = rendezvous_size});
    leaver.close();
    sent.fails_with(FI_ECONNRESET);
    linger();
    ok(fi_cancel(self.id(), &directed));
    directed.fails_with(FI_ECANCELED);
}

// Calls `meet` with each of several endpoints that hold one address in turn.
void meet_generations(void (*meet)(const Endpoint &self, const Endpoint &holder)) {
    const Endpoint self;
    Name name;
    for (int generation = 0; generation < 4; ++generation) {
        const Endpoint holder({.name = name});
        name = holder;
        meet(self, holder);
    }
}

SCENARIO(successors, one_that_speaks_first_takes_over_a_closed_address, every_wire) {
    meet_generations([](const Endpoint &self, const Endpoint &holder) {
        const Operation &directed = self.receive({.from = holder});
        holder.send(self, {});
        directed.receives({});
        require_both_ways(self, holder);
    });
}

SCENARIO(successors, one_that_is_spoken_to_takes_over_a_closed_address, every_wire) {
    meet_generations([](const Endpoint &self, const Endpoint &holder) {
        require_both_ways(self, holder);
        self.domain().remove(holder);
    });
}

SCENARIO(successors, one_gets_nothing_that_was_meant_for_a_killed_peer, every_wire) {
    Victim victim;
    const Endpoint self;
    victim.meet(self);
    victim.process.stop();
    self.send(victim.name, {.serial = 1});
    const Operation &stale = self.send(victim.name, {.size = rendezvous_size});
    victim.process.kill();

    const Endpoint successor({.name = victim.name});
    transfer(successor, self);
    stale.fails_with(FI_ECONNRESET);
    require_both_ways(self, successor);
}

} // namespace
} // namespace softhfi::test
