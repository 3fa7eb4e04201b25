// Peek, claim, discard and cancel.

#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

constexpr uint64_t peek = FI_COMPLETION | FI_PEEK;

// Receives or discards what `claim` reserved, as Open MPI does: by the context alone.
void take_claimed(const Endpoint &endpoint, Operation &claim, size_t size, uint64_t flags = 0) {
    claim = Operation{Buffer(size)};
    const fi_msg_tagged msg{claim.buffer.iov(), nullptr, 1, 0, 0, 0, &claim, 0};
    post([&] { return fi_trecvmsg(endpoint.ep(), &msg, FI_COMPLETION | FI_CLAIM | flags); });
}

SCENARIO(peek, a_miss_is_an_error_entry_and_posts_nothing, every_wire) {
    const Endpoint alice, bob;
    bob.receive({.tag = 1, .flags = peek}).fails_with(FI_ENOMSG);
    bob.receive({.tag = 1, .flags = peek | FI_CLAIM}).fails_with(FI_ENOMSG);
    bob.receive({.tag = 1, .flags = peek | FI_DISCARD}).fails_with(FI_ENOMSG);
    transfer(alice, bob, {.tag = 1});
}

SCENARIO(peek, describes_the_message_and_leaves_it, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : protocol_sizes) {
        const Message message{.size = size, .tag = 0x1234, .data = 77};
        alice.send(bob, message);
        flush(alice, bob);
        bob.receive({.size = 0, .tag = 0x1234, .flags = peek}).finds(message);
        bob.receive({.size = 0, .ignore = any_tag, .flags = peek}).finds(message);
        bob.expect(message);
        bob.receive({.size = 0, .tag = 0x1234, .flags = peek}).fails_with(FI_ENOMSG);
    }
}

SCENARIO(peek, finds_the_oldest_from_the_right_sender, every_wire) {
    const Endpoint alice, bob, carol;
    alice.send(bob, {.size = 1, .tag = 1});
    alice.send(bob, {.size = 2, .tag = 1});
    flush(alice, bob);
    bob.receive({.size = 0, .tag = 1, .from = carol, .flags = peek}).fails_with(FI_ENOMSG);
    carol.send(bob, {.size = 3, .tag = 1});
    flush(carol, bob);
    bob.receive({.size = 0, .tag = 1, .flags = peek}).finds({.size = 1, .tag = 1});
    bob.receive({.size = 0, .tag = 1, .from = carol, .flags = peek}).finds({.size = 3, .tag = 1});
}

SCENARIO(claim, hides_the_message_from_other_receives, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : protocol_sizes) {
        const Trace trace("size", size);
        const Message first{.size = size, .tag = 9, .serial = 1, .data = 5};
        const Message second{.size = size, .tag = 9, .serial = 2};
        const Operation &sent = alice.send(bob, first);
        alice.send(bob, second);
        flush(alice, bob);

        Operation &claim = bob.receive({.size = 0, .tag = 9, .flags = peek | FI_CLAIM});
        claim.finds(first);
        bob.expect(second);
        bob.receive({.size = 0, .ignore = any_tag, .flags = peek}).fails_with(FI_ENOMSG);
        take_claimed(bob, claim, size);
        claim.receives(first);
        sent.succeeds();
    }
}

SCENARIO(claim, several_are_taken_in_any_order, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : protocol_sizes)
        alice.send(bob, {.size = size});
    flush(alice, bob);
    std::vector<Operation *> claims;
    for (const size_t size : protocol_sizes) {
        claims.push_back(&bob.receive({.size = 0, .flags = peek | FI_CLAIM}));
        claims.back()->finds({.size = size});
    }
    for (const size_t index : {2, 0, 3, 1}) {
        const size_t size = protocol_sizes.at(index);
        take_claimed(bob, *claims[index], index % 2 == 0 ? size : size / 2);
        claims[index]->receives({.size = size});
    }
}

// The first packet of an eager message can be claimed while the rest are still on their way.
SCENARIO(claim, takes_a_message_as_soon_as_it_shows, every_wire) {
    constexpr uint64_t count = 400;
    Process sender([&](Link &parent) {
        const Endpoint self;
        const Name peer = parent.exchange(self);
        for (uint64_t serial = 0; serial < count; ++serial)
            self.deliver(peer, {.size = eager_size, .serial = serial});
        parent.await();
    });
    const Endpoint self;
    static_cast<void>(sender.exchange(self));
    for (uint64_t serial = 0; serial < count; ++serial) {
        Operation *claim = nullptr;
        wait_until(
            [&] {
                claim = &self.receive({.size = 0, .flags = peek | FI_CLAIM});
                return claim->wait().err != FI_ENOMSG;
            },
            "a message");
        take_claimed(self, *claim, eager_size);
        claim->receives({.size = eager_size, .serial = serial});
    }
}

SCENARIO(claim, without_a_peek_is_refused, auto_wire) {
    const Endpoint self;
    require_refused(self.try_receive(self.prepare({}), {.flags = FI_COMPLETION | FI_CLAIM}));
}

SCENARIO(discard, drops_the_message_and_completes_its_send, every_wire) {
    const Endpoint alice, bob;
    for (const bool claimed : {false, true})
        for (const size_t size : protocol_sizes) {
            const Trace trace("size", size);
            const Operation &sent = alice.send(bob, {.size = size, .serial = 1});
            alice.send(bob, {.size = size, .serial = 2});
            flush(alice, bob);

            Operation &found = bob.receive({.flags = peek | (claimed ? FI_CLAIM : FI_DISCARD)});
            found.finds({.size = size});
            if (claimed)
                take_claimed(bob, found, size, FI_DISCARD);
            found.succeeds();
            sent.succeeds();
            found.buffer.require_untouched();
            bob.expect({.size = size, .serial = 2});
        }
}

SCENARIO(cancel, ends_that_receive_and_no_other, every_wire) {
    const Endpoint alice, bob;
    for (const Receive &receive :
         {Receive{}, Receive{.ignore = 1}, Receive{.from = alice}, Receive{.kind = FI_MSG}}) {
        const Operation &before = bob.receive(receive);
        Operation &doomed = bob.receive(receive);
        const Operation &after = bob.receive(receive);
        ok(fi_cancel(bob.id(), &doomed));
        require_eq(doomed.fails_with(FI_ECANCELED).flags & (FI_RECV | FI_MSG | FI_TAGGED),
                   FI_RECV | receive.kind);

        alice.send(bob, {.serial = 1, .kind = receive.kind});
        alice.send(bob, {.serial = 2, .kind = receive.kind});
        before.receives({.serial = 1, .kind = receive.kind});
        after.receives({.serial = 2, .kind = receive.kind});
        doomed.buffer.require_untouched();
    }
}

SCENARIO(cancel, finds_nothing_once_a_receive_has_ended, every_wire) {
    const Endpoint alice, bob;
    Operation &received = bob.receive({});
    alice.send(bob, {});
    received.receives({});
    require_error(fi_cancel(bob.id(), &received), FI_ENOENT);

    Operation &cancelled = bob.receive({});
    ok(fi_cancel(bob.id(), &cancelled));
    require_error(fi_cancel(bob.id(), &cancelled), FI_ENOENT);
    require_error(fi_cancel(bob.id(), nullptr), FI_ENOENT);
    cancelled.fails_with(FI_ECANCELED);
}

SCENARIO(cancel, racing_a_message_either_takes_it_or_leaves_it, every_wire) {
    const Endpoint alice, bob;
    for (uint64_t round = 0; round < 32; ++round) {
        const Message message{.size = protocol_sizes.at(round % 4), .serial = round};
        Operation &racing = bob.receive_for(message);
        const Operation &sent = alice.send(bob, message);
        for (uint64_t polls = round / 4; polls > 0; --polls)
            Polled::poll_all();
        if (fi_cancel(bob.id(), &racing) == 0) {
            racing.fails_with(FI_ECANCELED);
            bob.expect(message);
            racing.buffer.require_untouched();
        } else {
            racing.receives(message);
        }
        sent.succeeds();
    }
}

} // namespace
} // namespace softhfi::test
