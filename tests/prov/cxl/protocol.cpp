// The home agent and caches with no link between them, so that each race can be scripted.
#include "tests/prov/cxl/fixture.hpp"
#include "util/cxl/model/simulator.hpp"
#include "util/cxl/verify/litmus.hpp"
#include "util/cxl/verify/state_search.hpp"
#include "util/cxl/verify/stress.hpp"

using namespace softhfi;
using namespace softhfi::cxl;
using Kind = Operation::Kind;

namespace {

class Script {
public:
    explicit Script(uint64_t lines = 4, CacheShape shape = {2 * line_bytes, 2, 4},
                    unsigned devices = 2)
        : memory(lines), home(memory[0].data(), lines, holds, devices),
          caches(devices, Cache(shape)), bytes(devices), outcomes(devices) {}

    void start(unsigned device, Kind kind, Piece piece = {0, 0, 1}, Request request = {}) {
        outcomes[device].error = 0;
        cr_assert(caches[device].try_start(
            {piece, kind, request, bytes[device].data(), &outcomes[device]}));
    }

    // These deliver what is waiting, and return its names.
    std::string down(unsigned device) {
        return deliver(Direction::h2d, home.outbox(device), caches[device]);
    }
    std::string up(unsigned device) {
        HomePort port(home, device);
        return deliver(Direction::d2h, caches[device].outbox(), port);
    }
    std::string settle() {
        std::string all;
        for (size_t before = 1; before != all.size();) {
            before = all.size();
            for (unsigned device = 0; device < caches.size(); ++device) {
                all += up(device);
                all += down(device);
            }
        }
        return all;
    }

    void write(unsigned device, uint8_t value) {
        bytes[device][0] = std::byte{value};
        start(device, Kind::store);
        settle();
    }
    std::string request(unsigned device, Request request, Piece piece = {}) {
        start(device, Kind::request, piece, request);
        return settle();
    }

    std::vector<Line> memory;
    Holds holds{nullptr};
    HomeAgent home;
    std::vector<Cache> caches;
    std::vector<Line> bytes;
    std::vector<Outcome> outcomes;

private:
    static std::string deliver(Direction direction, Outbox &from, Receiver &to) {
        std::string names;
        while (from.ready() != 0) {
            const auto channel = static_cast<Channel>(std::countr_zero(from.ready()));
            const Message message = from.messages(channel)[0];
            names += carries_data(channel) ? (message.has(Message::bogus) ? "bogus" : "data")
                                           : message_name(direction, message);
            names += ' ';
            from.deliver(channel, to);
        }
        return names;
    }
};

void expect_text(const std::string &got, const char *wanted) {
    cr_expect_str_eq(got.c_str(), wanted, "got \"%s\", not \"%s\"", got.c_str(), wanted);
}

constexpr Piece no_bytes{0, 0, 0};

} // namespace

TestSuite(protocol, .timeout = 120);

Test(protocol, each_of_the_fifteen_requests_gets_its_answer) {
    Script s;
    using enum Request;
    expect_text(s.request(0, rd_curr), "RdCurr data ");
    expect_text(s.request(0, rd_shared), "RdShared GO-S data ");
    expect_text(s.request(0, rd_own_no_data, no_bytes), "RdOwnNoData GO-E ");
    expect_text(s.request(0, clean_evict, no_bytes), "CleanEvict GO_WritePull_Drop ");
    expect_text(s.request(0, rd_any), "RdAny GO-E data ");
    expect_text(s.request(0, clean_evict_no_data, no_bytes), "CleanEvictNoData GO-I ");
    expect_text(s.request(0, rd_own), "RdOwn GO-E data ");
    s.write(0, 1);
    expect_text(s.request(0, dirty_evict, no_bytes), "DirtyEvict GO_WritePull data ");
    expect_text(s.request(0, itom_wr), "ItoMWr GO_WritePull data ");
    expect_text(s.request(0, mem_wr), "MemWr GO_WritePull data ");
    expect_text(s.request(0, wo_wr_inv, {0, 3, 5}), "WOWrInv Fast_GO_WritePull data ExtCmp ");
    expect_text(s.request(0, wo_wr_inv_f), "WOWrInvF Fast_GO_WritePull data ExtCmp ");
    expect_text(s.request(0, wr_inv, {0, 1, 1}), "WrInv WritePull data GO-I ");
    expect_text(s.request(0, cl_flush, no_bytes), "CLFlush GO-I ");
    expect_text(s.request(0, cache_flushed, no_bytes), "CacheFlushed GO-I ");
    cr_expect(s.caches[0].empty() && s.home.idle());
}

Test(protocol, each_snoop_is_answered_from_the_lines_state) {
    Script s;
    using enum Request;
    s.write(1, 7);
    expect_text(s.request(0, rd_curr), "RdCurr SnpCur RspVFwdV data data ");
    expect_text(s.request(0, rd_own), "RdOwn SnpInv RspIFwdM data GO-M data ");
    expect_text(s.request(1, rd_any), "RdAny SnpData RspSFwdM data GO-S data ");
    expect_text(s.request(1, rd_own), "RdOwn SnpInv RspIHitSE GO-E data ");
    expect_text(s.request(0, rd_curr), "RdCurr SnpCur RspVHitV data ");
    expect_text(s.request(0, rd_shared), "RdShared SnpData RspSHitSE GO-S data ");
    cr_expect_eq(s.bytes[0][0], std::byte{7});
}

Test(protocol, a_snoop_that_overtakes_an_evict_makes_its_data_bogus) {
    Script s;
    s.write(0, 1);
    s.start(0, Kind::evict);
    s.bytes[1].fill(std::byte{2});
    s.start(1, Kind::request, {}, Request::wr_inv);
    s.up(1);
    expect_text(s.down(0), "SnpInv ");
    expect_text(s.settle(), "RspIFwdM data DirtyEvict WritePull data GO-I GO_WritePull bogus ");
    cr_expect_eq(s.memory[0][0], std::byte{2});
}

Test(protocol, an_upgrade_that_loses_the_race_gets_the_winners_data) {
    Script s;
    s.request(0, Request::rd_shared);
    s.request(1, Request::rd_shared);
    s.bytes[0][0] = std::byte{1};
    s.bytes[1][0] = std::byte{2};
    s.start(0, Kind::store, {0, 0, 1});
    s.start(1, Kind::store, {0, 1, 1});
    s.settle();
    cr_assert_eq(s.caches[1].state(0), LineState::modified);
    cr_expect_eq(s.caches[0].state(0), LineState::invalid);
    cr_expect(s.caches[1].contents(0) == (Line{std::byte{1}, std::byte{2}}));
}

Test(protocol, ownership_without_a_copy_is_given_back) {
    Script s;
    expect_text(s.request(0, Request::rd_own_no_data, no_bytes),
                "RdOwnNoData GO-E CleanEvictNoData GO-I ");
    cr_expect(s.home.unused({0, 1}));
}

Test(protocol, a_full_set_evicts_its_least_recently_used_line) {
    Script s;
    for (const uint64_t line : {0, 1, 0, 2}) {
        s.start(0, Kind::load, {line});
        s.settle();
    }
    cr_expect(s.caches[0].resident_lines() == (std::vector<uint64_t>{0, 2}));
    cr_expect(s.home.unused({1, 2}));
}

Test(protocol, a_line_that_does_not_exist_gives_errors) {
    Script s;
    const auto refused = [&](Request request, const char *exchange) {
        expect_text(s.request(0, request, {4}), exchange);
        cr_expect_eq(s.outcomes[0].error, EIO);
    };
    refused(Request::rd_curr, "RdCurr data ");
    refused(Request::rd_own, "RdOwn GO-Err data ");
    refused(Request::itom_wr, "ItoMWr GO_ERR_WritePull data ");
    refused(Request::wo_wr_inv_f, "WOWrInvF GO_ERR_WritePull data ExtCmp ");
    refused(Request::wr_inv, "WrInv WritePull data GO-Err ");
    cr_expect(s.caches[0].empty() && s.home.idle());
}

Test(protocol, more_writes_than_uqids_all_finish) {
    constexpr unsigned devices = 8;
    constexpr uint64_t each = 1000;
    Script s(devices * 1024, {}, devices);
    for (unsigned device = 0; device < devices; ++device) {
        s.bytes[device].fill(std::byte{1});
        for (uint64_t line = 0; line < each; ++line)
            s.start(device, Kind::streamed_store, {device * 1024 + line});
        s.up(device);
    }
    cr_assert(s.home.has_waiting());
    s.settle();
    cr_expect(s.home.idle());
    cr_expect_eq(std::ranges::count(s.memory, s.bytes[0]), devices * each);
}

Test(protocol, what_a_device_may_not_say_is_a_protocol_error) {
    Script s;
    s.request(0, Request::rd_shared);
    s.start(1, Kind::store);
    s.up(1); // now UQID 0 is a snoop of device 0's shared copy
    for (const auto &[port, message] : std::initializer_list<std::pair<unsigned, Message>>{
             {0, Message::make(Channel::request, 0x0F, 0)},
             {0, Message::make(Channel::request, Request::dirty_evict, 0, 0, 99)},
             {0, Message::make(Channel::response, SnoopResponse::i_hit_i, 1)},
             {0, Message::make(Channel::response, 0x1F, 0)},
             {1, Message::make(Channel::response, SnoopResponse::i_hit_i, 0)}})
        cr_expect_eq(thrown_by([&, &p = port, &m = message] { s.home.receive(p, m); }), EPROTO);
    const Data data{s.bytes[0].data(), all_bytes};
    cr_expect_eq(thrown_by([&] { s.home.receive(0, Message::make(Channel::data, 0, 0), data); }),
                 EPROTO);
}

// softhfi cxl check does these at greater length. Here they also run under the sanitizers.

Test(protocol, the_search_finds_nothing_until_a_rule_is_dropped) {
    const SearchResult sound = search({.all_requests = false, .deaths = true});
    cr_expect(sound.violations.empty() && sound.states > 1000);
    cr_expect(search({.all_requests = false, .rules = {.snoop_pushes_go = false}})
                  .violations.contains("M and S"));
    cr_expect(search({.all_requests = false, .rules = {.go_waits_for_snoop = false}})
                  .violations.contains("M and M"));
}

Test(protocol, seeded_litmus_tests_give_every_allowed_outcome_and_no_other) {
    for (const LitmusResult &result : litmus_seeded(1, 400, {})) {
        cr_expect_eq(result.forbidden_seen, 0, "%s", result.name);
        cr_expect_geq(result.outcomes.size(), std::min(result.allowed, 10U), "%s", result.name);
    }
}

Test(protocol, random_accesses_match_a_flat_memory_unless_snoops_are_off) {
    for (uint64_t seed = 1; seed <= 4; ++seed) {
        CounterSet counts;
        cr_assert_eq(thrown_by([&] { counts = random_run(seed, 5000); }), 0, "seed %lu", seed);
        for (unsigned opcode = 1; opcode <= 0x10; ++opcode)
            if (const char *name = opcode_name(Direction::d2h, Channel::request, opcode);
                name != nullptr && opcode != 0x10)
                cr_expect_gt(counts[name], 0, "%s", name);
        cr_expect(counts["bogus_data"] > 0 && counts["replays"] > 0);
    }
    cr_expect_neq(thrown_by([] { random_run(1, 5000, {.snoops = false}); }), 0);
}
