// The whole provider, from libfabric's calls down, through the ways in which connections end. A
// seed draws the processes, their traffic, and their kills, exits, closes, stops, cuts, rejections
// and failed allocations. rule.hpp says what must hold. SOFTHFI_TRACE=1 prints what happens.
#include "prov/base/log.hpp"
#include "tests/prov/psm/draws.hpp"
#include "tests/prov/psm/seeds.hpp"
#include "tests/prov/simulation/rule.hpp"

namespace softhfi::test {
namespace {

using namespace std::chrono_literals;

constexpr Time peer_timeout = 3s;

class Endings : Draws {
public:
    explicit Endings(uint64_t seed) : Draws(seed), harsh_(one_in(2)), steps_(5 + below(80)) {
        world_.tick = [this] { tick(); };
        wire::SimNetwork &network = world_.network;
        network.mtu = pick({1472U, 8972U, 65507U});
        network.latency = pick({1us, 20us, 2000us});
        network.filter = [this](Address, Address, std::vector<std::byte> &bytes, Time &) {
            bytes.resize(bytes.size() > passing_bytes_ ? 0 : bytes.size());
        };
        network.is_stopped = [this](Address peer) {
            return passing_bytes_ > 0 && actor_at(peer).stopped_until > now();
        };
        Parameters parameters{.wire = one_in(4) ? WireChoice::udp : WireChoice::automatic,
                              .job_key = "simulation",
                              .peer_timeout = peer_timeout};
        if (one_in(3))
            parameters.faults = {.drop = pick({0.02, 0.1}), .reorder = 0.02, .seed = seed};
        const size_t machines = 1 + below(3);
        for (size_t rank = 0, count = 2 + below(Application::most_peers - 1); rank < count;
             ++rank) {
            const Address address = simulated_address(below(machines), rank);
            const uint64_t own_seed = any();
            actors_.emplace_back(world_, rank, address, parameters, own_seed, one_in(2));
        }
        for (Actor &actor : actors_)
            for (const Actor &peer : actors_)
                actor.process.add_peer(peer.process.address);
    }

    uint64_t run() {
        while (steps_ > 0 || now() < troubles_end_ || count(Life::exiting) > 0)
            tick();
        receive_the_rest();
        std::vector<const Actor *> survivors;
        for (const Actor &actor : actors_)
            if (actor.alive())
                survivors.push_back(&actor);
        for (const Actor *receiver : survivors)
            for (const Actor &sender : actors_)
                check_receiver(sender, *receiver, !harsh_ && !sender.excused);
        for (Actor &actor : actors_)
            if (actor.alive())
                actor.close();
        if (!fault_.empty())
            throw std::runtime_error(fault_);
        for (const Actor &sender : actors_) {
            for (const Actor *receiver : survivors)
                check_sender(sender, *receiver);
            for (const Actor &receiver : actors_)
                check_order(sender, receiver);
        }
        return digest();
    }

private:
    using Life = Application::Life;

    struct Actor : Application {
        using Application::Application;

        Time stopped_until{};
        Time short_until{};
        std::array<size_t, most_peers> last_receives{}; // posted for each sender that had gone
        bool excused = false; // it was killed, or left while a peer was stopped
    };

    [[nodiscard]] Time now() const { return world_.clock.now(); }
    Actor &actor_at(Address address) {
        return actors_[address.port - simulated_address(0, 0).port];
    }
    [[nodiscard]] ptrdiff_t count(Life life) const {
        return std::ranges::count(actors_, life, &Actor::life);
    }
    // Returns when a trouble of up to this length ends.
    Time trouble_for(Time longest) {
        const Time end = now() + Time(below(static_cast<uint64_t>(longest.count())));
        troubles_end_ = std::max(troubles_end_, end);
        return end;
    }

    void step() {
        Actor &actor = actors_[below(actors_.size())];
        const size_t peer = (actor.rank + 1 + below(actors_.size() - 1)) % actors_.size();
        if (actor.life != Life::running || actor.stopped_until > now())
            return;
        const uint64_t choice = below(100);
        if (choice < 50)
            send(actor, peer);
        else if (choice < 82)
            actor.receive(peer);
        else if (choice < 88)
            disturb_network();
        else if (choice < 91)
            stop(actor);
        else if (choice < 96)
            run_short(actor);
        else
            leave(actor, peer);
    }

    void send(Actor &actor, size_t to) {
        const size_t size = below(pick<size_t>({9, 129, 9000, Application::largest_message}));
        if (one_in(6))
            actor.inject_write(to);
        else if (size <= 128 && one_in(2))
            actor.inject(to, size);
        else
            actor.send(to, size,
                       pick<uint64_t>({0, 0, 0, 0, 0, FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE,
                                       FI_MATCH_COMPLETE}));
    }

    // Outside a harsh run there is one outage at most, and it is too short to end a connection.
    void disturb_network() {
        if (now() < outage_ends_ || (!harsh_ && outage_ends_ != Time{}))
            return;
        outage_ends_ = trouble_for(harsh_ ? pick<Time>({700ms, 3s, 8s}) : 700ms) + 1ns;
        const uint64_t kind = below(5);
        world_.network.rejecting = kind < 2;
        passing_bytes_ = kind < 2 ? SIZE_MAX : kind < 4 ? 0 : 1300;
        world_.trace(kind < 2   ? " rejection"
                     : kind < 4 ? " cut"
                                : " narrow path",
                     " until ", outage_ends_.count());
    }

    void stop(Actor &actor) {
        actor.stopped_until = trouble_for(pick<Time>({10ms, 1s, 8s}));
        world_.trace(" ", actor.rank, " stops until ", actor.stopped_until.count());
    }

    void run_short(Actor &actor) {
        if (!harsh_)
            return;
        const uint64_t first = 1 + below(12);
        actor.process.own_shortage = {true, 0, first, first + pick({0U, 0U, 5U, 1000000U})};
        actor.short_until = trouble_for(pick<Time>({1ms, 2s}));
        world_.trace(" ", actor.rank, " is short of memory until ", actor.short_until.count());
    }

    // The last sends before the end are the likeliest to be lost.
    void leave(Actor &actor, size_t peer) {
        for (uint64_t sends = below(4); sends > 0; --sends)
            send(actor, peer);
        const uint64_t way = below(5);
        actor.excused = way == 0;
        if (way == 0)
            actor.kill();
        else if (way < 3)
            actor.begin_exit();
        else
            actor.close();
    }

    bool poll(Actor &actor) {
        if (now() >= actor.short_until)
            actor.process.own_shortage = {};
        if (actor.life == Life::exiting) {
            actor.continue_exit();
            return !actor.alive();
        }
        const bool moved = actor.process.full_progress();
        return (actor.life == Life::running && actor.poll()) || moved;
    }

    // A close waits by calling this, so the others go on meanwhile, and may close too. Nothing may
    // be thrown through that call.
    void tick() noexcept {
        bool moved = steps_ > 0 && now() >= next_step_;
        try {
            if (moved) {
                --steps_;
                next_step_ =
                    now() + Time(below(pick({1, 1, 1000, 100'000, 20'000'000, 800'000'000})));
                step();
            }
            moved |= poll_all();
        } catch (const std::runtime_error &error) {
            fault_ = error.what();
        }
        idle_ = moved ? 0ns : idle_;
        const Time pause = moved ? 200ns : pause_until_next_event();
        idle_ += pause;
        world_.clock.advance(pause);
    }

    bool poll_all() {
        if (now() >= outage_ends_) {
            world_.network.rejecting = false;
            passing_bytes_ = SIZE_MAX;
        }
        const bool any_stopped = std::ranges::any_of(
            actors_, [&](const Actor &actor) { return actor.stopped_until > now(); });
        bool moved = false;
        for (Actor &actor : actors_) {
            actor.excused |= any_stopped && actor.alive() && actor.life != Life::running;
            if (actor.alive() && actor.stopped_until <= now())
                moved |= poll(actor);
        }
        return moved;
    }

    // A process that wants polling all the time gets it less and less often while nothing moves.
    Time pause_until_next_event() {
        Time next = std::min(now() + 250ms, world_.network.next_arrival());
        const auto heed = [&](Time at) { next = at > now() ? std::min(next, at) : next; };
        heed(outage_ends_);
        heed(steps_ > 0 ? next_step_ : Time{});
        for (const Actor &actor : actors_) {
            heed(actor.stopped_until);
            if (!actor.alive() || actor.stopped_until > now())
                continue;
            const Time due = actor.process.next_deadline();
            heed(due > now() ? due : now() + std::min<Time>(1us + 2 * idle_, 20ms));
        }
        return next - now();
    }

    // Keeps a receive posted for each sender, until all has come or nothing more does.
    void receive_the_rest() {
        for (Time quiet_since = now(); now() - quiet_since < 3 * peer_timeout && !settled(); tick())
            for (Actor &receiver : actors_)
                for (const Actor &sender : actors_)
                    if (wants_receive(sender, receiver)) {
                        receiver.receive(sender.rank);
                        quiet_since = now();
                    }
    }

    // Each receive that names a sender which has gone fails, so they have to stop some time.
    static bool wants_receive(const Actor &sender, Actor &receiver) {
        return receiver.alive() && &sender != &receiver && !receiver.awaits(sender.rank) &&
               (!receiver.directed || sender.alive() ||
                receiver.last_receives.at(sender.rank)++ <
                    sender.peers.at(receiver.rank).sends.size() + 3);
    }

    [[nodiscard]] bool settled() const {
        for (const Actor &sender : actors_) {
            if (sender.alive() && sender.has_pending_sends())
                return false;
            for (const Actor &receiver : actors_)
                if (receiver.alive() && !has_everything(sender, receiver))
                    return false;
        }
        return true;
    }

    [[nodiscard]] uint64_t digest() const {
        auto digest = static_cast<uint64_t>(now().count());
        for (const Actor &actor : actors_)
            for (const Application::Receive &receive : actor.receives)
                digest = digest * 1000003 + receive.number + receive.ended_at.count();
        return digest;
    }

    const bool harsh_; // connections may fail
    size_t steps_;     // that are left
    Time next_step_{};
    Time idle_{};
    Time outage_ends_{};
    Time troubles_end_{};
    size_t passing_bytes_ = SIZE_MAX; // larger packets are dropped
    std::string fault_;
    World world_;
    std::deque<Actor> actors_;
};

uint64_t running_seed = 0;

uint64_t simulate_endings(uint64_t seed) {
    running_seed = seed;
    if (std::getenv("SOFTHFI_TRACE") != nullptr)
        set_log_sink([](const char *line) { std::fprintf(stderr, "provider: %s\n", line); });
    std::set_terminate([] {
        std::fprintf(stderr, "the provider aborted with SOFTHFI_SEEDS=%" PRIu64 "\n", running_seed);
        std::abort();
    });
    return Endings(seed).run();
}

} // namespace
} // namespace softhfi::test

Test(endings, each_receiver_has_a_prefix_and_whoever_is_owed_more_got_an_error) {
    softhfi::test::expect_seeds_to_pass(softhfi::test::simulate_endings);
}

Test(endings, a_seed_replays_exactly) {
    softhfi::test::expect_seeds_to_replay(softhfi::test::simulate_endings, 30);
}
