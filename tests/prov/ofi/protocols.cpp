// Tiny, short, eager and rendezvous messages, and the boundaries between them.

#include "tests/support/scenario.hpp"

#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

constexpr std::array protocol_counters{"tiny_sent", "short_sent", "eager_sent", "rendezvous_sent"};

// Which protocol carries the message, as an index into protocol_counters.
size_t protocol_of(const Message &message) {
    const Trace trace("size", message.size);
    Endpoint alice, bob;
    // A route may be narrow until a round trip has shown its MTU. These two are tiny.
    transfer(alice, bob, {.size = 0});
    transfer(bob, alice, {.size = 0});
    transfer(alice, bob, message);
    const Statistics counted = alice.close();
    uint64_t total = 0;
    size_t used = 0;
    for (size_t protocol = 0; protocol < protocol_counters.size(); ++protocol) {
        const uint64_t count = counted[protocol_counters.at(protocol)] - (protocol == 0 ? 1 : 0);
        total += count;
        used = count != 0 ? protocol : used;
    }
    require_eq(total, 1);
    require_eq(bob.close()["messages_received"], 2);
    return used;
}

size_t largest_size_of(size_t protocol) {
    size_t fits = protocol_sizes.at(protocol);
    size_t too_large = protocol_sizes.at(protocol + 1);
    while (too_large - fits > 1) {
        const size_t middle = (fits + too_large) / 2;
        (protocol_of({.size = middle}) == protocol ? fits : too_large) = middle;
    }
    return fits;
}

// Moves the message twice: into a waiting receive, and ahead of its receive.
void transfer_both_ways(const Endpoint &from, const Endpoint &to, const Message &message) {
    const Trace trace("size", message.size);
    transfer(from, to, message);
    const Operation &sent = from.send(to, message);
    flush(from, to);
    to.expect(message);
    sent.succeeds();
}

SCENARIO(protocols, size_chooses_the_protocol, every_wire) {
    for (size_t protocol = 0; protocol < protocol_sizes.size(); ++protocol)
        require_eq(protocol_of({.size = protocol_sizes.at(protocol)}), protocol);
    require_eq(protocol_of({.size = 0}), 0);
    require_eq(protocol_of({.size = tiny_size + 1}), 1);
}

SCENARIO(protocols, sizes_around_each_boundary_arrive_whole, plain_wires) {
    const Endpoint alice, bob;
    for (size_t protocol = 0; protocol + 1 < protocol_sizes.size(); ++protocol) {
        const size_t boundary = largest_size_of(protocol);
        for (size_t size = boundary - 5; size <= boundary + 5; ++size) {
            transfer_both_ways(alice, bob, {.size = size});
            transfer_both_ways(alice, bob, {.size = size, .data = ~size, .kind = FI_MSG});
        }
    }
}

SCENARIO(protocols, every_small_size_arrives_whole, plain_wires) {
    const Endpoint alice, bob;
    for (size_t size = 0; size <= 600; ++size)
        transfer_both_ways(alice, bob, {.size = size, .tag = size});
}

SCENARIO(protocols, sizes_around_powers_of_two_arrive_whole, every_wire) {
    const Endpoint alice, bob;
    for (size_t power = 1; power <= 2 * mib; power *= 2)
        for (const size_t size : {power - 1, power, power + 1})
            transfer_both_ways(alice, bob, {.size = size});
}

SCENARIO(protocols, processes_exchange_every_size_at_once, every_wire) {
    const auto exchange = [](Link &other) {
        const Endpoint self;
        const Name peer = other.exchange(self);
        for (const size_t size :
             {tiny_size, short_size, eager_size, rendezvous_size, 9 * mib + 1}) {
            const Operation &sent = self.send(peer, {.size = size});
            self.expect({.size = size});
            sent.succeeds();
        }
    };
    Process child(exchange);
    exchange(child);
    child.join();
}

SCENARIO(protocols, an_eager_send_completes_without_a_receive, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : {tiny_size, short_size, eager_size}) {
        Operation &sent = alice.send(bob, {.size = size});
        sent.succeeds();
        sent.buffer.wipe(); // it is ours again
        bob.expect({.size = size});
    }
}

SCENARIO(protocols, a_rendezvous_waits_for_its_receive, every_wire) {
    const Endpoint alice, bob;
    const Message message{.size = rendezvous_size};
    Operation &sent = alice.send(bob, message);
    flush(alice, bob);
    linger();
    require(!sent.done(), "the send has not completed");
    const Operation &received = bob.receive_for(message);
    sent.succeeds();
    sent.buffer.wipe();
    received.receives(message);
}

SCENARIO(protocols, match_completion_waits_for_the_receive, every_wire) {
    const Endpoint alice, bob;
    for (const uint64_t also : {uint64_t{0}, uint64_t{FI_DELIVERY_COMPLETE}})
        for (const size_t size : {size_t{0}, tiny_size, eager_size, rendezvous_size}) {
            const Trace trace("size", size);
            const Message message{.size = size, .flags = FI_COMPLETION | FI_MATCH_COMPLETE | also};
            const Operation &sent = alice.send(bob, message);
            flush(alice, bob);
            flush(bob, alice);
            require(!sent.done(), "the send has not completed");
            const Operation &received = bob.receive_for(message);
            sent.succeeds();
            received.receives(message);
        }
}

SCENARIO(protocols, delivery_completion_needs_no_receive_but_fills_one_that_waits, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : {size_t{0}, tiny_size, short_size, eager_size}) {
        const Trace trace("size", size);
        const Message message{.size = size, .flags = FI_COMPLETION | FI_DELIVERY_COMPLETE};
        alice.deliver(bob, message);
        bob.expect(message);

        const Operation &received = bob.receive_for(message);
        bob.queue().set_polled(false); // so that only the sender's completion tells of the data
        alice.deliver(bob, message);
        received.buffer.require_holds(message.payload());
        bob.queue().set_polled(true);
        received.receives(message);
    }
}

// More sends than may await their answers at once.
SCENARIO(protocols, delivery_is_confirmed_by_a_receiver_that_closes_at_once, every_wire) {
    constexpr uint64_t count = 600;
    const auto nth = [](uint64_t serial) {
        return Message{.size = protocol_sizes.at(serial % 3),
                       .serial = serial,
                       .flags = FI_COMPLETION | FI_DELIVERY_COMPLETE};
    };
    Process receiver([&](Link &parent) {
        const Endpoint self;
        parent.put(self.name());
        for (uint64_t serial = 0; serial < count; ++serial)
            self.expect(nth(serial));
    });
    const Endpoint self;
    const auto peer = receiver.get<Name>();
    std::vector<const Operation *> sends;
    for (uint64_t serial = 0; serial < count; ++serial)
        sends.push_back(&self.send(peer, nth(serial)));
    for (const Operation *sent : sends)
        sent->succeeds();
    receiver.join();
}

SCENARIO(protocols, inject_and_transmit_completion_need_no_receive, every_wire) {
    const Endpoint alice, bob;
    for (const uint64_t level : {FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE}) {
        const Message message{.size = short_size, .flags = FI_COMPLETION | level};
        alice.deliver(bob, message);
        bob.expect(message);
    }
}

SCENARIO(protocols, a_rendezvous_is_placed_through_tid_windows, shm_wire) {
    const Message message{.size = 4 * mib};
    Process sender([&](Link &parent) {
        Endpoint self;
        self.deliver(parent.exchange(self), message);
        parent.put(self.close()["windows_pushed"]);
    });
    Endpoint self;
    static_cast<void>(sender.exchange(self));
    self.expect(message);
    const auto pushed = sender.get<uint64_t>();
    const Statistics counted = self.close();
    require_eq(counted["headers_suppressed"] + counted["sdma_descriptors"],
               0); // no packet had data
    require_ge(counted["tid_windows"], 1);
    require_eq(counted["tid_bytes"], message.size);
    require_eq(pushed + counted["windows_pulled"], counted["tid_windows"]);
    sender.join();
}

SCENARIO(protocols, many_rendezvous_are_in_flight_at_once, every_wire) {
    constexpr size_t count = 200; // far more than the adapter has TID flows
    const Endpoint alice, bob;
    std::vector<const Operation *> sends;
    std::vector<const Operation *> receives;
    for (uint64_t tag = 0; tag < count; ++tag)
        sends.push_back(&alice.send(bob, {.size = 70'000, .tag = tag}));
    for (uint64_t tag = count; tag-- > 0;)
        receives.push_back(&bob.receive({.size = 70'000, .tag = tag}));
    for (uint64_t tag = 0; tag < count; ++tag) {
        receives[count - 1 - tag]->receives({.size = 70'000, .tag = tag});
        sends[tag]->succeeds();
    }
}

// A receiver polls 64 queues at most, and takes 64 packets from one queue in a poll.
SCENARIO(protocols, more_senders_than_are_polled_directly_are_all_heard, shm_wire) {
    constexpr uint64_t count = 80, each = 100;
    Domain domain;
    Queue queue(domain);
    std::deque<Endpoint> senders;
    const Endpoint self;
    while (senders.size() < count)
        transfer(senders.emplace_back(domain, queue), self);
    for (uint64_t serial = 0; serial < each; ++serial)
        for (uint64_t tag = 0; tag < count; ++tag)
            senders[tag].send(self, {.size = 8, .tag = tag, .serial = serial});
    for (uint64_t tag = 0; tag < count; ++tag)
        for (uint64_t serial = 0; serial < each; ++serial)
            self.expect({.size = 8, .tag = tag, .serial = serial});
}

SCENARIO(protocols, an_endpoint_sends_to_itself, every_wire) {
    const Endpoint self;
    for (const size_t size : protocol_sizes)
        transfer_both_ways(self, self, {.size = size, .data = size});
    const Operation &directed = self.receive({.from = self});
    self.send(self, {});
    directed.receives({});
}

SCENARIO(protocols, endpoints_that_share_a_domain_and_a_queue_talk, every_wire) {
    Domain domain;
    Queue queue(domain);
    const Endpoint alice(domain, queue), bob(domain, queue), carol(domain, queue);
    for (const size_t size : protocol_sizes) {
        transfer_both_ways(alice, bob, {.size = size});
        transfer_both_ways(bob, carol, {.size = size});
    }
}

// A huge buffer that costs little: one tile of memory mapped many times, then a tail of its own.
class TiledBuffer {
public:
    static constexpr size_t tile_size = 3 * mib; // no divisor of 4 GiB, so that a wrap shows
    static constexpr size_t tiles = 4 * gib / tile_size + 1;
    static constexpr size_t tail_size = 12'345;
    static constexpr size_t size = tiles * tile_size + tail_size;

    TiledBuffer() : start_(map(nullptr, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1)) {
        const int memory = sys(memfd_create("tile", MFD_CLOEXEC));
        sys(ftruncate(memory, tile_size));
        for (size_t index = 0; index < tiles; ++index)
            map(start_ + index * tile_size, tile_size, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                memory);
        close(memory);
    }

    [[nodiscard]] uint8_t *data() const { return start_; }
    [[nodiscard]] std::span<uint8_t> tile() const { return {start_, tile_size}; }
    [[nodiscard]] std::span<uint8_t> tail() const { return {start_ + size - tail_size, tail_size}; }

private:
    static uint8_t *map(void *at, size_t length, int flags, int file) {
        void *mapped = mmap(at, length, PROT_READ | PROT_WRITE, flags, file, 0);
        require(mapped != MAP_FAILED, "the buffer can be mapped");
        return static_cast<uint8_t *>(mapped);
    }

    uint8_t *start_; // until the process ends
};

SCENARIO(protocols, a_message_over_4_gib_arrives_whole, plain_wires) {
    constexpr int limit_ms = 5 * patience_ms;
    const Bytes tile = pattern(TiledBuffer::tile_size, 1);
    const Bytes tail = pattern(TiledBuffer::tail_size, 2);
    Process sender([&](Link &parent) {
        const TiledBuffer buffer;
        std::memcpy(buffer.tile().data(), tile.data(), tile.size());
        std::memcpy(buffer.tail().data(), tail.data(), tail.size());
        const Endpoint self;
        const fi_addr_t peer = self.address_of(parent.exchange(self));
        Operation &sent = self.prepare({});
        post([&] {
            return fi_tsend(self.ep(), buffer.data(), buffer.size, nullptr, peer, 0, &sent);
        });
        spin_until([&] { return sent.done(); }, "the send", Where(), limit_ms);
        sent.succeeds();
    });

    const TiledBuffer buffer;
    const Endpoint self;
    static_cast<void>(sender.exchange(self));
    require_ge(self.domain().info->ep_attr->max_msg_size, buffer.size);
    Operation &received = self.prepare({});
    ok(fi_trecv(self.ep(), buffer.data(), buffer.size, nullptr, FI_ADDR_UNSPEC, 0, 0, &received));
    spin_until([&] { return received.done(); }, "the receive", Where(), limit_ms);
    require_eq(received.succeeds().len, buffer.size);
    require_same(buffer.tile(), tile);
    require_same(buffer.tail(), tail);
    sender.join();
}

} // namespace
} // namespace softhfi::test
