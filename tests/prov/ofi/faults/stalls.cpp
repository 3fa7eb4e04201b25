// Peers that are stopped, or that compute without calling libfabric.

#include "tests/prov/ofi/faults/exercise.hpp"

#include <csignal>
#include <sys/time.h>

namespace softhfi::test {
namespace {

constexpr Message bulk{.size = 16 * mib};

// Waits until the first byte of `bulk` has been placed.
void await_first_byte(const Operation &receive) {
    const auto *const bytes = static_cast<const volatile uint8_t *>(receive.buffer.data());
    const uint8_t blank = *Buffer(1).data();
    spin_until([&] { return bytes[0] != blank || bytes[bulk.size - 1] != blank; }, "a first byte");
}

SCENARIO(stalls, sixteen_stopped_peers_hold_up_nobody, every_wire) {
    constexpr uint64_t backlog = 40; // together, more than all of a sender's eager buffers
    Processes stopped;
    for (int index = 0; index < 16; ++index)
        stopped.emplace_back([index](Link &parent) {
            const Endpoint self;
            const Name hub = parent.exchange(self);
            self.expect({});
            self.deliver(hub, index == 0 ? bulk : Message{});
            for (uint64_t serial = 0; serial < backlog; ++serial)
                self.expect({.size = eager_size, .serial = serial});
            self.expect({.size = rendezvous_size});
        });

    const Endpoint hub, bystander;
    const Operation *midway = nullptr;
    std::vector<const Operation *> sends;
    for (const Process &peer : stopped) {
        const Name name = peer.exchange(hub);
        hub.send(name, {});
        if (midway == nullptr) {
            midway = &hub.receive({.size = bulk.size, .from = name});
            await_first_byte(*midway);
        } else {
            hub.receive({.from = name}).receives({});
        }
        peer.stop();
        for (uint64_t serial = 0; serial < backlog; ++serial)
            sends.push_back(&hub.send(name, {.size = eager_size, .serial = serial}));
        sends.push_back(&hub.send(name, {.size = rendezvous_size}));
    }

    for (const size_t size : {tiny_size, short_size, eager_size, rendezvous_size, 5 * mib}) {
        transfer(hub, bystander, {.size = size});
        transfer(bystander, hub, {.size = size});
    }

    for (const Process &peer : stopped)
        peer.resume();
    midway->receives(bulk);
    for (const Operation *sent : sends)
        sent->succeeds();
    for (Process &peer : stopped)
        peer.join();
}

SCENARIO(stalls, stopped_senders_do_not_hold_all_of_a_receivers_windows, shm_wires) {
    constexpr uint64_t each = 40;
    Processes stopped;
    for (int index = 0; index < 16; ++index)
        stopped.emplace_back([](Link &parent) {
            const Endpoint self;
            const Name hub = parent.exchange(self);
            for (uint64_t tag = 1; tag <= each; ++tag)
                self.send(hub, {.size = 70'000, .tag = tag});
            self.send(hub, {});
            parent.await();
        });
    const Endpoint hub, bystander;
    for (const Process &peer : stopped) {
        const Name name = peer.exchange(hub);
        hub.expect({});
        peer.stop();
        for (uint64_t tag = 1; tag <= each; ++tag)
            hub.receive({.size = 70'000, .tag = tag, .from = name});
    }
    transfer(bystander, hub, {.size = 5 * mib});
    for (Process &peer : stopped)
        peer.kill();
}

// Stops a sender in mid-transfer, takes the buffer back by `reclaim`, and lets the sender go on.
void require_no_late_write(void (*reclaim)(Endpoint &, Operation &, const Process &)) {
    Process sender([](Link &parent) {
        const Endpoint self;
        const Operation &sent = self.send(parent.exchange(self), bulk);
        spin_until([&] { return sent.done() || parent.has_news(); }, "the end of the send");
        parent.await();
        linger();
    });
    Endpoint self;
    static_cast<void>(sender.exchange(self));
    Operation &received = self.receive_for(bulk);
    await_first_byte(received);
    sender.stop();

    reclaim(self, received, sender);
    received.buffer.wipe();
    sender.resume();
    sender.notify();
    sender.join();
    received.buffer.require_untouched();
}

SCENARIO(stalls, a_buffer_returned_by_completion_is_not_written_later, every_wire) {
    require_no_late_write([](Endpoint &self, Operation &received, const Process &sender) {
        static_cast<void>(fi_cancel(self.id(), &received));
        linger(100);
        if (!received.done())
            sender.resume();
        if (received.wait().err != FI_ECANCELED)
            received.receives(bulk);
    });
}

SCENARIO(stalls, a_buffer_returned_by_close_is_not_written_later, every_wire) {
    require_no_late_write([](Endpoint &self, Operation & /*received*/, const Process &sender) {
        if (const int result = self.try_close(); result != 0) {
            require_error(result, FI_EBUSY);
            sender.resume();
            wait_until([&] { return self.try_close() == 0; }, "the endpoint to close");
        }
    });
}

SCENARIO(stalls, a_buffer_returned_by_close_is_not_read_later, every_wire) {
    Process receiver([](Link &parent) {
        const Endpoint self;
        static_cast<void>(parent.exchange(self));
        self.expect({.tag = 1});
        parent.notify();
        parent.await();
        if (const Operation &received = self.receive_for(bulk); received.wait().err == 0)
            received.receives(bulk);
    });
    Endpoint self;
    const Name peer = receiver.exchange(self);
    Operation &sent = self.send(peer, bulk);
    // A close would wait for the stopped receiver if a completed send were still unacknowledged.
    self.deliver(peer, {.tag = 1, .flags = FI_COMPLETION | FI_TRANSMIT_COMPLETE});
    receiver.await();
    receiver.stop();
    self.close();
    sent.buffer.wipe();
    receiver.resume();
    receiver.notify();
    receiver.join();
}

SCENARIO(stalls, a_close_that_is_itself_held_up_still_delivers, udp_wire) {
    constexpr uint64_t count = 100; // more than fit in the window
    static const Process *peer = nullptr;
    Process receiver([](Link &parent) {
        const Endpoint self;
        exercise(self, parent.exchange(self));
        for (uint64_t serial = 0; serial < count; ++serial)
            self.expect({.size = eager_size, .serial = serial});
    });
    peer = &receiver;
    Endpoint self;
    const Name name = receiver.exchange(self);
    exercise(self, name);
    receiver.stop();
    for (uint64_t serial = 0; serial < count; ++serial)
        self.send(name, {.size = eager_size, .serial = serial});

    struct sigaction hold_up{};
    hold_up.sa_handler = [](int) {
        sleep_ms(2100); // longer than a close waits
        peer->resume();
    };
    sys(sigaction(SIGALRM, &hold_up, nullptr));
    const itimerval soon{.it_value = {0, 50'000}};
    sys(setitimer(ITIMER_REAL, &soon, nullptr));
    self.close();
    receiver.join();
}

SCENARIO(stalls, sends_to_a_stopped_peer_queue_up_to_a_limit, plain_wires) {
    Process receiver([](Link &parent) {
        const Endpoint self;
        self.deliver(parent.exchange(self), {});
        self.expect({});
        parent.notify();
        const auto count = parent.get<uint64_t>();
        for (uint64_t serial = 0; serial < count; ++serial)
            self.expect({.serial = serial});
    });
    const Endpoint self;
    const fi_addr_t to = self.address_of(receiver.exchange(self));
    self.send(to, {});
    receiver.await();
    receiver.stop();

    uint64_t count = 0;
    ssize_t result = 0;
    for (; result == 0; count += result == 0 ? 1 : 0) {
        require_le(count, 40'000);
        result = self.try_send(self.prepare({.serial = count}), to, {});
    }
    require_error(result, FI_EAGAIN);
    require_ge(count, 16'384);
    require_error(fi_tinject(self.ep(), &count, 8, to, 0), FI_EAGAIN);

    receiver.resume();
    receiver.put(count);
    receiver.join();
}

SCENARIO(stalls, what_a_computing_rank_sent_still_arrives, every_wire) {
    constexpr uint64_t count = 600; // more than fit in the queue
    Process sender([](Link &parent) {
        const Endpoint self;
        const auto peer = parent.get<Name>();
        for (uint64_t serial = 0; serial < count; ++serial)
            self.send(peer, {.size = short_size, .serial = serial});
        self.send(peer, {.size = 2 * mib});
        parent.await_asleep();
    });
    const Endpoint self;
    sender.put(self.name());
    for (uint64_t serial = 0; serial < count; ++serial)
        self.expect({.size = short_size, .serial = serial});
    self.expect({.size = 2 * mib});
}

SCENARIO(stalls, a_computing_rank_still_receives, every_wire) {
    Process receiver([](Link &parent) {
        const Endpoint self;
        const Operation &received = self.receive({.size = 2 * mib});
        parent.put(self.name());
        parent.await_asleep();
        received.receives({.size = 2 * mib});
    });
    const Endpoint self;
    self.deliver(receiver.get<Name>(), {.size = 2 * mib});
    receiver.notify();
    receiver.join();
}

} // namespace
} // namespace softhfi::test
