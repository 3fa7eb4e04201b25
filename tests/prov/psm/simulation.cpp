#include "tests/prov/psm/simulation.hpp"

#include "tests/prov/psm/draws.hpp"
#include "tests/prov/psm/rig.hpp"

namespace softhfi::test {
namespace {

using namespace psm;

constexpr size_t region_bytes = 48 << 10;
constexpr uint64_t constant_key = 1, total_key = 2, first_private_key = 100;
constexpr std::byte untouched{0xEE};

void check(bool condition, const std::string &otherwise) {
    if (!condition)
        throw std::runtime_error(otherwise);
}

// A buffer in a few pieces, with a guard byte after each.
struct Scattered {
    Scattered(size_t size, size_t count) : storage(size + count, untouched) {
        for (size_t i = 0, at = 0; i < count; ++i) {
            const size_t length = size * (i + 1) / count - size * i / count;
            pieces.append(storage.data() + at, length);
            guards.push_back(at + length);
            at += length + 1;
        }
    }

    // Whether it starts with these bytes, and nothing else has been written.
    [[nodiscard]] bool holds(Bytes expected) const {
        Buffer whole(pieces.size());
        Buffer wanted(expected.begin(), expected.end());
        pieces.copy_out(0, whole);
        wanted.resize(whole.size(), untouched);
        return (whole.empty() || std::memcmp(whole.data(), wanted.data(), whole.size()) == 0) &&
               std::ranges::all_of(guards, [&](size_t at) { return storage[at] == untouched; });
    }

    Buffer storage;
    IoList pieces;
    std::vector<size_t> guards;
};

struct Sent {
    uint64_t id; // its CQ data, and the seed of its bytes
    Node *from;
    uint64_t tag;
    Scattered data;
    Outcome *outcome;
    bool taken = false; // by the model
};

struct Posted {
    Pattern pattern;
    Scattered room;
    Outcome *outcome = nullptr;
    bool discards = false;
};

struct Access {
    Outcome *outcome;
    std::function<bool()> was_right;
};

struct Actor {
    Node *node;
    std::deque<Sent> incoming; // in the order of sending
    std::deque<Posted> posted;
    Buffer constant;
    uint64_t total = 0;
    std::vector<const uint64_t *> fetched;
};

class Simulation : Draws {
public:
    explicit Simulation(uint64_t seed) : Draws(seed) {
        rig_.network.mtu = pick({576U, 1472U, 1472U, 8972U, 65507U});
        rig_.network.capacity = pick({size_t{64} << 10, size_t{208} << 10, size_t{4} << 20});
        rig_.network.latency = pick({1us, 5us, 200us});
        if (one_in(3))
            rig_.network.filter = [this](Address, Address, Buffer &, Time &delay) {
                delay = (one_in(20) ? below(2000) : 0) * 1us;
            };
        for (size_t count = 2 + below(3); count > 0; --count)
            add_actor(seed);
    }

    uint64_t run() {
        for (size_t steps = 20 + below(60); steps > 0; --steps)
            step();
        drain();
        for (Actor &actor : actors_)
            check_against_model(actor);
        for (const Access &access : accesses_)
            check(access.outcome->succeeded() && access.was_right(),
                  "a one-sided operation went wrong");

        uint64_t digest = static_cast<uint64_t>(rig_.clock.now().count());
        for (const Node &node : rig_.nodes) {
            check(node.counters.peers_failed == 0, "a peer was given up");
            check(node.engine->transport.adapter().tids().free_flows() == hfi::tid_flows,
                  "a TID flow was never closed");
            node.counters.for_each(
                [&](const char *, uint64_t value) { digest = digest * 1000003 + value; });
        }
        return digest;
    }

private:
    Actor &anybody() { return actors_[below(actors_.size())]; }
    size_t any_size() {
        return below(one_in(40)  ? 300000
                     : one_in(8) ? 80000
                                 : pick({size_t{9}, size_t{200}, size_t{3000}}));
    }
    size_t any_pieces() { return one_in(4) ? 1 + below(IoList::max_pieces) : 1; }

    void add_actor(uint64_t seed) {
        const auto rate = [&] { return pick({0.0, 0.0, 0.01, 0.05, 0.15}); };
        Setup setup;
        setup.parameters.faults = {.drop = rate(),
                                   .duplicate = rate(),
                                   .reorder = rate(),
                                   .corrupt = rate(),
                                   .seed = seed};
        setup.config = {.tid_entries = pick({1U, 3U, 128U}),
                        .pio_blocks = pick({hfi::fewest_pio_blocks, 64U, 1024U, 1024U}),
                        .ahg = one_in(2)};
        setup.tuning = {
            .connecting = {.seed = any()},
            .limits = {.most_unexpected = pick({size_t{4}, size_t{1} << 20}),
                       .most_unexpected_bytes = pick({size_t{2000}, size_t{64} << 20})}};
        if (one_in(2))
            setup.tuning.connecting.first_psn = packet::bth::Psn::max - below(50);
        Actor &actor = actors_.emplace_back(
            Actor{.node = &rig_.add(setup), .constant = patterned(region_bytes, actors_.size())});
        expose(actor, constant_key, actor.constant);
        expose(actor, total_key, std::as_writable_bytes(std::span(&actor.total, 1)));
    }

    static void expose(Actor &actor, uint64_t key, MutableBytes memory) {
        actor.node->regions[key] = std::make_shared<MemoryRegion>(
            MemoryRegion{reinterpret_cast<uintptr_t>(memory.data()), memory.size(), 0, true, true});
    }

    void step() {
        Actor &actor = anybody();
        const uint64_t choice = below(20);
        if (choice < 7)
            send(actor, anybody());
        else if (choice < 12)
            post(actor, any_pattern(), one_in(4) ? any_size() : 80000);
        else if (choice < 14)
            peek(actor);
        else if (choice == 14 && !actor.posted.empty())
            actor.node->engine->receiver.matcher(0).cancel(
                actor.posted[below(actor.posted.size())].outcome);
        else if (choice < 17)
            access(actor, anybody());
        else
            pass_time(actor);
    }

    void pass_time(const Actor &actor) {
        if (one_in(4))
            rig_.asleep = {actor.node}; // it is computing
        rig_.run_for(below(pick({20U, 1000U, 40000U})) * 1us);
        rig_.asleep.clear();
    }

    Pattern any_pattern() {
        return {below(4), pick<uint64_t>({0, 0, 0, 1, 2, ~uint64_t{0}}),
                one_in(2) ? 0 : anybody().node->address.key()};
    }

    void send(Actor &from, Actor &to) {
        const uint64_t id = ++last_id_ << (one_in(4) ? 33 : 0);
        Sent &sent = to.incoming.emplace_back(
            Sent{id, from.node, below(4), {any_size(), any_pieces()}, nullptr});
        sent.data.pieces.scatter(0, patterned(sent.data.pieces.size(), id));
        sent.outcome = &from.node->send(
            *to.node, sent.data.pieces, sent.tag,
            pick({0U, 0U, 0U, option::await_ack, option::await_delivery, option::await_match}), id);
        if (sent.outcome->error == EAGAIN)
            to.incoming.pop_back();
    }

    void post(Actor &actor, const Pattern &pattern, size_t size) {
        Posted &posted = actor.posted.emplace_back(Posted{pattern, {size, any_pieces()}});
        posted.outcome = &actor.node->receive(posted.room.pieces, pattern);
    }

    // To the model, a claim or a discard is a receive posted when it peeked.
    void peek(Actor &actor) {
        Node &node = *actor.node;
        Matcher &matcher = node.engine->receiver.matcher(0);
        const Pattern pattern = any_pattern();
        const bool discards = one_in(3);
        Request &request = node.wanted({}, pattern);
        Outcome &outcome = Node::outcome_of(request.entry);
        matcher.peek(request, {.claim = !discards, .discard = discards});
        node.poll();
        if (outcome.error == ENOMSG)
            return;
        const Posted &posted = actor.posted.emplace_back(
            Posted{pattern, {discards ? 0 : outcome.entry.size, any_pieces()}, &outcome, discards});
        if (discards)
            return;
        pass_time(actor);
        Request &claim = node.wanted(posted.room.pieces, pattern);
        claim.entry.context = &(outcome = {});
        check(matcher.claim(claim, false), "a claimed message was lost");
    }

    void access(Actor &from, Actor &to) {
        Engine &engine = *from.node->engine;
        Peer &peer = from.node->peer(*to.node);
        const Operation operation = from.node->operation();
        const size_t size = below(one_in(3) ? region_bytes : 500);
        Scattered &local = buffers_.emplace_back(size, any_pieces());
        std::function<bool()> was_right;
        if (one_in(3)) {
            const Target target{below(region_bytes - size), size, constant_key};
            engine.read(peer, operation, local.pieces, {&target, 1});
            was_right = [&local, &to, target] {
                return local.holds(Bytes(to.constant).subspan(target.address, target.size));
            };
        } else if (one_in(2)) {
            Scattered &remote = buffers_.emplace_back(size, 1);
            const Target target{0, size, first_private_key + ++last_id_};
            expose(to, target.key, remote.storage);
            local.pieces.scatter(0, patterned(size, target.key));
            engine.write(peer, operation, local.pieces, {&target, 1});
            was_right = [&remote, target] {
                return remote.holds(patterned(target.size, target.key));
            };
        } else {
            static constexpr uint64_t one = 1;
            uint64_t &old = results_.emplace_back();
            const Target target{0, sizeof one, total_key};
            engine.atomic(
                peer, operation,
                {AtomicOp::sum, Datatype::uint64, {&one, sizeof one}, {}, {&old, sizeof old}, true},
                {&target, 1});
            to.fetched.push_back(&old);
            was_right = [&old, &to] {
                return to.total == to.fetched.size() &&
                       std::ranges::count_if(
                           to.fetched, [&](const uint64_t *each) { return *each == old; }) == 1;
            };
        }
        accesses_.push_back({&Node::outcome_of(operation.entry), was_right});
    }

    static size_t matched(const Actor &actor) {
        return static_cast<size_t>(std::ranges::count_if(actor.posted, [](const Posted &posted) {
            return posted.outcome->done && posted.outcome->error != ECANCELED;
        }));
    }

    // Receives for anything, until every message has one.
    void drain() {
        for (Actor &actor : actors_)
            for (size_t left =
                     actor.incoming.size() - std::min(actor.incoming.size(), matched(actor));
                 left > 0; --left)
                post(actor, {0, ~uint64_t{0}, 0}, 80000);
        const auto settled = [&](const Actor &actor) {
            return matched(actor) >= actor.incoming.size() &&
                   std::ranges::all_of(actor.incoming,
                                       [](const Sent &sent) { return sent.outcome->done; }) &&
                   actor.node->engine->drained() && !actor.node->engine->pinned();
        };
        check(rig_.run_until(
                  [&] {
                      return std::ranges::all_of(actors_, settled) &&
                             std::ranges::all_of(accesses_, [](const Access &access) {
                                 return access.outcome->done;
                             });
                  },
                  100s),
              "it never settled");
        rig_.run_for(5ms); // for stragglers to do their harm
    }

    // The model: each receive in turn takes the first message left that it matches. Only the choice
    // among senders is free, so that alone is taken from what happened.
    static void check_against_model(Actor &actor) {
        for (const Posted &posted : actor.posted) {
            const Outcome &outcome = *posted.outcome;
            if (outcome.error == ECANCELED) {
                check(posted.room.holds({}), "a cancelled receive was written to");
                continue;
            }
            const auto sent = std::ranges::find_if(actor.incoming, [&](const Sent &each) {
                return !each.taken && posted.pattern.matches(each.tag, each.from->address.key()) &&
                       (!outcome.done || each.from->address == outcome.peer);
            });
            check(outcome.done == (sent != actor.incoming.end()),
                  outcome.done ? "a receive got a message that nobody sent it"
                               : "a receive missed its message");
            if (!outcome.done)
                continue;
            sent->taken = true;
            const size_t size = sent->data.pieces.size();
            const size_t fits = posted.discards ? size : std::min(size, posted.room.pieces.size());
            check(outcome.entry.data == sent->id && outcome.entry.tag == sent->tag,
                  "a receive got the wrong message");
            check(outcome.entry.size == fits && outcome.excess == size - fits &&
                      outcome.error == (fits < size ? error_truncated : 0),
                  "a receive ended wrongly");
            check(posted.room.holds(patterned(posted.discards ? 0 : fits, sent->id)),
                  "a receive has the wrong bytes");
        }
        for (const Sent &sent : actor.incoming)
            check(sent.taken && sent.outcome->succeeded(), "a message was lost");
    }

    uint64_t last_id_ = 0;
    std::deque<Actor> actors_;
    std::deque<Scattered> buffers_;
    std::deque<uint64_t> results_;
    std::vector<Access> accesses_;
    Rig rig_;
};

} // namespace

uint64_t simulate(uint64_t seed) {
    return Simulation(seed).run();
}

} // namespace softhfi::test
