#include "util/cxl/verify/litmus.hpp"

#include "util/cxl/model/simulator.hpp"
#include "util/cxl/verify/host_process.hpp"

namespace softhfi::cxl {
namespace {

// A part is a string of accesses: X and Y store the round's number, and x and y load. An outcome
// has a bit for each load, in the order written, which is set if it saw this round's store.
struct Litmus {
    const char *name;
    std::vector<std::string_view> parts;
    unsigned forbidden;
};

const std::array<Litmus, 4> &litmus_tests() {
    static const std::array<Litmus, 4> tests{{
        {"message passing", {"XY", "yx"}, 0b10},
        {"store buffering", {"Xy", "Yx"}, 0b00},
        {"read-read", {"X", "xx"}, 0b10},
        {"IRIW", {"X", "Y", "xy", "yx"}, 0b1010},
    }};
    return tests;
}

constexpr unsigned most_parts = 4;
constexpr uint64_t y_offset = uint64_t{64} << 10; // on another page
constexpr unsigned most_steps = 1'000'000;

constexpr bool is_store(char access) noexcept {
    return access < 'a';
}
constexpr uint64_t offset_for(char access) noexcept {
    return access == 'x' || access == 'X' ? 0 : y_offset;
}

// `play(test, host_part, round)` gives the loads that each part saw.
using Sightings = std::array<unsigned, most_parts>;
std::vector<LitmusResult> run_all(unsigned rounds, auto &&play) {
    std::vector<LitmusResult> results;
    uint64_t round = 0;
    for (const Litmus &test : litmus_tests()) {
        LitmusResult &result = results.emplace_back(LitmusResult{test.name});
        for (unsigned repeat = 0; repeat < rounds; ++repeat) {
            const Sightings seen = play(test, repeat % (test.parts.size() + 1), ++round);
            unsigned outcome = 0;
            unsigned loads = 0;
            for (size_t part = 0; part < test.parts.size(); ++part) {
                const auto own = static_cast<unsigned>(
                    std::ranges::count_if(test.parts[part], std::not_fn(is_store)));
                outcome = outcome << own | seen[part];
                loads += own;
            }
            result.allowed = (1U << loads) - 1;
            if (outcome == test.forbidden)
                ++result.forbidden_seen;
            else
                result.outcomes.insert(outcome);
        }
    }
    return results;
}

// Plays one part on the simulator, an access at a time.
class Player {
public:
    Player(std::string_view part, uint64_t round, uint64_t delay)
        : left_(part), round_(round), delay_(delay) {}

    [[nodiscard]] bool done() const noexcept { return left_.empty(); }
    [[nodiscard]] unsigned seen() const noexcept { return seen_; }

    void step(Simulator &simulator, Cache *cache) { // with no cache, it is the host
        delay_ -= delay_ != 0 ? 1 : 0;
        if (done() || delay_ != 0)
            return;
        const bool store = is_store(left_.front());
        const Piece piece = Piece::first_of(offset_for(left_.front()), sizeof value_);
        if (!started_) {
            value_ = round_;
            const auto kind = store ? Operation::Kind::store : Operation::Kind::load;
            started_ = cache == nullptr ? simulator.host_access(piece, store, &value_)
                                        : cache->try_start({piece, kind, {}, &value_, &outcome_});
        }
        if (!started_ || outcome_.pending != 0)
            return;
        if (!store)
            seen_ = 2 * seen_ + (value_ == round_ ? 1 : 0);
        left_.remove_prefix(1);
        started_ = false;
        delay_ = simulator.rng().below(2) * simulator.rng().below(200);
    }

private:
    std::string_view left_;
    uint64_t round_;
    uint64_t delay_;
    uint64_t value_ = 0;
    Outcome outcome_;
    bool started_ = false;
    unsigned seen_ = 0;
};

// Waits for a random moment, so that the parts start in varying orders.
void dawdle(Rng &rng) noexcept {
    const Time until = monotonic_now() + Time(rng.below(2) * rng.below(60'000));
    while (monotonic_now() < until) {
    }
}

// An order to play one part of a test in one round.
uint64_t order_for(const Litmus &test, size_t part, uint64_t round) {
    return (round * litmus_tests().size() + (&test - litmus_tests().data())) * most_parts + part;
}

// `access(offset, store, value)` loads or stores.
unsigned play_part(uint64_t order, Rng &rng, auto &&access) {
    const Litmus &test = litmus_tests()[order / most_parts % litmus_tests().size()];
    const uint64_t round = order / most_parts / litmus_tests().size();
    unsigned seen = 0;
    for (const char step : test.parts[order % most_parts]) {
        dawdle(rng);
        uint64_t value = round;
        access(offset_for(step), is_store(step), value);
        if (!is_store(step))
            seen = 2 * seen + (value == round ? 1 : 0);
    }
    return seen;
}

unsigned play_on_host(RegionView &region, uint64_t order, Rng &rng) {
    return play_part(order, rng, [&](uint64_t offset, bool store, uint64_t &value) {
        auto *word = reinterpret_cast<uint64_t *>(&region.bytes()[offset]);
        touch(region, word, sizeof *word, store ? Access::write : Access::read, [&] {
            if (store)
                std::atomic_ref(*word).store(value);
            else
                value = std::atomic_ref(*word).load();
        });
    });
}

// Each doorbell is an order.
void litmus_device(softhfi_device *device, unsigned index) {
    Rng rng(index);
    const auto access = [&](uint64_t offset, bool store, uint64_t &value) {
        const auto target = SOFTHFI_TARGET_CACHED;
        device_call(store ? softhfi_device_store(device, target, offset, &value, sizeof value)
                          : softhfi_device_load(device, target, offset, &value, sizeof value));
    };
    answer_doorbells(device, [&](uint64_t order) { return play_part(order, rng, access); });
}

} // namespace

std::vector<LitmusResult> litmus_seeded(uint64_t seed, unsigned rounds, Rules rules) {
    Simulator simulator({.devices = most_parts,
                         .lines = y_offset / line_bytes + 1,
                         .cache = {2 * line_bytes, 2, 4},
                         .link = {.credits = 2},
                         .rules = rules,
                         .seed = seed});
    return run_all(rounds, [&](const Litmus &test, size_t host_part, uint64_t round) {
        std::vector<Player> players;
        players.reserve(most_parts);
        for (unsigned part = 0; part < test.parts.size(); ++part) {
            players.emplace_back(test.parts[part], round, simulator.rng().below(150));
            // Lines stay cached from the last round, except that one may be being evicted.
            const uint64_t line = simulator.rng().below(4) * y_offset / line_bytes;
            simulator.cache(part).try_start({{line}, Operation::Kind::evict});
        }
        for (unsigned steps = 0; !std::ranges::all_of(players, &Player::done); ++steps) {
            if (steps == most_steps)
                throw Error(EDEADLK, std::string(test.name) + " is stuck");
            simulator.shuffle();
            for (unsigned part = 0; part < players.size(); ++part)
                players[part].step(simulator, part == host_part ? nullptr : &simulator.cache(part));
        }
        Sightings seen{};
        std::ranges::transform(players, seen.begin(), &Player::seen);
        return seen;
    });
}

std::vector<LitmusResult> litmus_in_processes(Region::Mode mode, unsigned rounds, Rules rules) {
    Testbed bed({.devices = most_parts, .mode = mode, .rules = rules}, litmus_device);
    Rng rng(most_parts);
    return run_all(rounds, [&](const Litmus &test, size_t host_part, uint64_t round) {
        const auto parts = static_cast<unsigned>(test.parts.size());
        const uint64_t first = rng.below(parts);
        for (unsigned turn = 0; turn < parts; ++turn)
            if (const auto part = static_cast<unsigned>((first + turn) % parts); part != host_part)
                bed.port(part).ring(order_for(test, part, round));
        Sightings seen{};
        if (host_part < parts)
            seen[host_part] = play_on_host(bed.region(), order_for(test, host_part, round), rng);
        for (unsigned part = 0; part < parts; ++part)
            if (part != host_part)
                seen[part] = static_cast<unsigned>(bed.answer(part));
        return seen;
    });
}

std::vector<LitmusResult> litmus_across_hosts(Region::Mode mode, unsigned rounds, Rules rules) {
    constexpr unsigned home = 2; // The agents below it are the devices.
    constexpr unsigned attached = 3;
    Rng rng(home);
    HostProcess other([own = Rng(attached)](AttachedRegion &region, uint64_t order) mutable {
        return play_on_host(region, order, own);
    });
    Testbed bed({.devices = 2, .mode = mode, .rules = rules}, litmus_device);
    other.attach(bed.region());
    std::array<unsigned, most_parts> cast{0, 1, home, attached}; // by part
    return run_all(rounds, [&](const Litmus &test, size_t /*host_part*/, uint64_t round) {
        for (size_t part = cast.size() - 1; part > 0; --part)
            std::swap(cast[part], cast[rng.below(part + 1)]);
        const size_t parts = test.parts.size();
        const uint64_t first = rng.below(parts);
        for (size_t turn = 0; turn < parts; ++turn) {
            const size_t part = (first + turn) % parts;
            if (cast[part] == attached)
                other.ring(order_for(test, part, round));
            else if (cast[part] != home)
                bed.port(cast[part]).ring(order_for(test, part, round));
        }
        Sightings seen{};
        for (size_t part = 0; part < parts; ++part)
            if (cast[part] == home)
                seen[part] = play_on_host(bed.region(), order_for(test, part, round), rng);
        for (size_t part = 0; part < parts; ++part)
            if (cast[part] != home)
                seen[part] = static_cast<unsigned>(cast[part] == attached ? other.answer()
                                                                          : bed.answer(cast[part]));
        return seen;
    });
}

} // namespace softhfi::cxl
