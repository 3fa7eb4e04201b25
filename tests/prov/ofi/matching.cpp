// Which receive gets which message: order, wildcards and deep queues.

#include "tests/support/scenario.hpp"

#include <algorithm>

namespace softhfi::test {
namespace {

std::vector<Message> mixed_messages(size_t count, uint64_t kind) {
    Rng rng(count);
    std::vector<Message> messages;
    for (uint64_t serial = 0; serial < count; ++serial)
        messages.push_back(
            {.size = protocol_sizes.at(rng.below(4)), .serial = serial, .kind = kind});
    return messages;
}

SCENARIO(matching, posted_receives_fill_in_order_across_protocols, every_wire) {
    const Endpoint alice, bob;
    for (const uint64_t kind : {FI_TAGGED, FI_MSG}) {
        const std::vector<Message> messages = mixed_messages(40, kind);
        std::vector<const Operation *> receives(messages.size());
        for (const Operation *&receive : receives)
            receive = &bob.receive({.size = rendezvous_size, .kind = kind});
        for (const Message &message : messages)
            alice.send(bob, message);
        for (const Message &message : messages)
            receives[message.serial]->receives(message);
    }
}

SCENARIO(matching, unexpected_messages_match_in_order_across_protocols, every_wire) {
    const Endpoint alice, bob;
    for (const uint64_t kind : {FI_TAGGED, FI_MSG}) {
        const std::vector<Message> messages = mixed_messages(40, kind);
        for (const Message &message : messages)
            alice.send(bob, message);
        flush(alice, bob);
        for (const Message &message : messages)
            bob.receive({.size = rendezvous_size, .kind = kind}).receives(message);
    }
}

SCENARIO(matching, an_inject_does_not_overtake_queued_sends, every_wire) {
    constexpr uint64_t count = 1500;
    const Endpoint alice, bob;
    for (uint64_t serial = 0; serial < count; ++serial)
        alice.send(bob, {.size = short_size, .serial = serial});
    const Message last{.serial = count};
    post(
        [&] { return fi_tinject(alice.ep(), last.payload().data(), 8, alice.address_of(bob), 0); });
    for (uint64_t serial = 0; serial < count; ++serial)
        bob.expect({.size = short_size, .serial = serial});
    bob.expect(last);
}

SCENARIO(matching, each_of_64_tag_bits_counts, every_wire) {
    const Endpoint alice, bob;
    const Operation &zero = bob.receive({.tag = 0});
    for (int bit = 0; bit < 64; ++bit)
        transfer(alice, bob, {.tag = uint64_t{1} << bit});
    transfer(alice, bob, {.tag = ~uint64_t{0}});
    require(!zero.done(), "tag 0 matched no other tag");
}

SCENARIO(matching, ignored_bits_and_only_those_are_wild, every_wire) {
    const Endpoint alice, bob;
    const Operation &wild = bob.receive({.tag = 0xab0c, .ignore = 0x00ff});
    alice.send(bob, {.tag = 0xaa0c});
    alice.send(bob, {.tag = 0x1ab0c});
    alice.send(bob, {.tag = 0xab77});
    wild.receives({.tag = 0xab77});
    bob.receive({.tag = 0x1ffff, .ignore = 0xffff}).receives({.tag = 0x1ab0c});
    bob.receive({.tag = 5, .ignore = any_tag}).receives({.tag = 0xaa0c});
}

SCENARIO(matching, the_earliest_receive_wins_whether_wild_or_exact, every_wire) {
    const Endpoint alice, bob;
    const std::array receives{&bob.receive({.tag = 7}),
                              &bob.receive({.ignore = any_tag}),
                              &bob.receive({.tag = 7, .from = alice}),
                              &bob.receive({.tag = 6, .ignore = 1, .from = alice}),
                              &bob.receive({.tag = 7}),
                              &bob.receive({.ignore = 0xff})};
    for (uint64_t serial = 0; serial < receives.size(); ++serial)
        alice.send(bob, {.tag = 7, .serial = serial});
    for (uint64_t serial = 0; serial < receives.size(); ++serial)
        receives.at(serial)->receives({.tag = 7, .serial = serial});
}

SCENARIO(matching, tagged_and_untagged_messages_never_meet, every_wire) {
    const Endpoint alice, bob;
    const Operation &tagged = bob.receive({.ignore = any_tag});
    transfer(alice, bob, {.serial = 1, .kind = FI_MSG});
    require(!tagged.done(), "a tagged receive took no untagged message");
    alice.send(bob, {.serial = 2});
    tagged.receives({.serial = 2});

    const Operation &untagged = bob.receive({.kind = FI_MSG});
    transfer(alice, bob, {.serial = 3});
    require(!untagged.done(), "an untagged receive took no tagged message");
}

SCENARIO(matching, a_directed_receive_takes_only_its_sender, every_wire) {
    const Endpoint alice, bob, carol;
    for (const uint64_t kind : {FI_TAGGED, FI_MSG}) {
        const Message from_alice{.serial = 1, .kind = kind};
        const Message from_carol{.serial = 2, .kind = kind};
        const Operation &posted = bob.receive({.from = carol, .kind = kind});
        alice.send(bob, from_alice);
        flush(alice, bob);
        carol.send(bob, from_carol);
        posted.receives(from_carol);

        carol.send(bob, from_carol);
        flush(carol, bob);
        bob.receive({.from = carol, .kind = kind}).receives(from_carol);
        bob.receive({.from = alice, .kind = kind}).receives(from_alice);
    }
}

SCENARIO(matching, a_message_from_a_stranger_matches_once_it_is_inserted, every_wire) {
    const Endpoint alice, bob;
    alice.send(bob, {});
    flush(alice, bob);
    bob.receive({.from = alice}).receives({});
}

SCENARIO(matching, the_source_is_ignored_without_directed_receives, every_wire) {
    const Endpoint alice, bob({.caps = FI_TAGGED}), carol;
    const Operation &received = bob.receive({.from = carol});
    alice.send(bob, {});
    received.receives({});
}

SCENARIO(matching, deep_queues_match_in_any_order, plain_wires) {
    constexpr uint64_t depth = 16'384;
    constexpr auto shuffled = [](uint64_t index) { return index * 7919 % depth; };
    const Endpoint alice, bob;

    std::vector<const Operation *> receives;
    for (uint64_t tag = 0; tag < depth; ++tag)
        receives.push_back(&bob.receive({.tag = tag << 20}));
    for (uint64_t index = 0; index < depth; ++index)
        alice.send(bob, {.tag = shuffled(index) << 20});
    for (uint64_t tag = 0; tag < depth; ++tag)
        receives[tag]->receives({.tag = tag << 20});

    for (uint64_t tag = 0; tag < depth; ++tag)
        alice.send(bob, {.tag = tag});
    flush(alice, bob);
    for (uint64_t index = 0; index < depth; ++index)
        bob.expect({.tag = shuffled(index)});
}

// MPI's rule, as plainly as it can be written: two lists, each searched from its oldest entry.
class MatchModel {
public:
    void post(const Receive &receive, const Operation &operation) {
        const Posted posted{receive, &operation};
        const auto held =
            std::ranges::find_if(held_, [&](auto &each) { return fit(posted, each); });
        if (held == held_.end()) {
            posted_.push_back(posted);
            return;
        }
        operation.receives(held->message);
        held_.erase(held);
    }

    // Whether a receive was waiting for it.
    bool arrive(const Name &from, const Message &message) {
        const Held held{from, message};
        const auto posted =
            std::ranges::find_if(posted_, [&](auto &each) { return fit(each, held); });
        if (posted == posted_.end()) {
            held_.push_back(held);
            return false;
        }
        posted->operation->receives(message);
        posted_.erase(posted);
        return true;
    }

    void require_the_rest_waiting() const {
        for (const Posted &posted : posted_)
            require(!posted.operation->done(), "an unmatched receive has not completed");
    }

private:
    struct Posted {
        Receive receive;
        const Operation *operation;
    };
    struct Held {
        Name from;
        Message message;
    };

    static bool fit(const Posted &posted, const Held &held) {
        const Receive &receive = posted.receive;
        return (receive.from == Name{} || receive.from == held.from) &&
               ((receive.tag ^ held.message.tag) & ~receive.ignore) == 0;
    }

    std::vector<Posted> posted_;
    std::vector<Held> held_;
};

void match_at_random(uint64_t seed) {
    constexpr std::array<uint64_t, 6> masks{0, 0, 0, 1, 6, 7};
    constexpr std::array<size_t, 6> sizes{0, tiny_size, 100, short_size, eager_size, 70'000};
    const Trace trace("seed", seed);
    Rng rng(seed);
    MatchModel model;
    const std::array<Endpoint, 3> endpoints{Endpoint(), Endpoint(), Endpoint()};
    const Endpoint &receiver = endpoints[0];
    for (uint64_t step = 0; step < 300; ++step) {
        const Trace at("step", step);
        const Endpoint &sender = endpoints.at(rng.below(endpoints.size()));
        const size_t size = sizes.at(rng.below(sizes.size()));
        // Spells of mostly sending and of mostly receiving let each queue grow.
        if (rng.below(4) < (step / 50 % 2 == 0 ? 1U : 3U)) {
            const Message message{.size = size, .tag = rng.below(8), .serial = step};
            sender.send(receiver, message);
            if (!model.arrive(sender, message))
                flush(sender, receiver);
        } else {
            const Receive receive{.size = size,
                                  .tag = rng.below(8),
                                  .ignore = masks.at(rng.below(masks.size())),
                                  .from = rng.below(2) == 0 ? sender.name() : Name{}};
            model.post(receive, receiver.receive(receive));
        }
    }
    model.require_the_rest_waiting();
}

SCENARIO(matching, random_traffic_agrees_with_a_plain_model, every_wire) {
    for (uint64_t seed = 1; seed <= (running_on(lossy_wire) ? 1 : 4); ++seed)
        match_at_random(seed);
}

SCENARIO(matching, each_of_many_senders_keeps_its_order, every_wire) {
    constexpr uint64_t senders = 4, each = 300;
    constexpr auto nth = [](uint64_t sender, uint64_t serial) {
        return Message{.size = serial % 50 == 49 ? 70'000 : protocol_sizes.at(serial % 3),
                       .tag = sender,
                       .serial = serial};
    };
    Processes children;
    for (uint64_t sender = 0; sender < senders; ++sender)
        children.emplace_back([&](Link &parent) {
            const Endpoint self;
            const auto peer = parent.get<Name>();
            for (uint64_t serial = 0; serial < each; ++serial)
                self.send(peer, nth(sender, serial));
            parent.await();
        });
    const Endpoint self;
    for (const Process &child : children)
        child.put(self.name());

    std::array<uint64_t, senders> seen{};
    for (uint64_t count = 0; count < senders * each; ++count) {
        Operation &received = self.receive({.size = 70'000, .ignore = any_tag});
        const uint64_t sender = received.succeeds().tag;
        received.receives(nth(sender, seen.at(sender)++));
        received.buffer = Buffer();
    }
}

} // namespace
} // namespace softhfi::test
