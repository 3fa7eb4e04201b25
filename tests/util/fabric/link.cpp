#include "prov/packet/header16.hpp"
#include "tests/util/fabric/harness.hpp"

#include <set>

namespace softhfi::fabric::test {
namespace {

Ltp random_ltp(Rng &rng) {
    Ltp ltp;
    for (unsigned index = 0; index < ltp_flits; ++index)
        ltp.put(index, {rng.next(), rng.below(2) == 1});
    ltp.seal(rng.below(4));
    return ltp;
}

// Ten VLs, so that credits come back by both ways, one of which preempts.
std::string busy_tree(const std::string &link) {
    std::string text =
        "topology = {kind = 'fat-tree', hosts = 6, hosts_per_leaf = 3, uplinks = 2}\n"
        "link = {" +
        link + "}\nvirtual_fabric.quick.preempts = true\n";
    for (int index = 1; index < 10; ++index)
        text += "virtual_fabric.v" + std::to_string(index) + ".weight = " + std::to_string(index) +
                "\n";
    return text;
}

// Packets of all sizes between all hosts, with a bias that congests the first.
void send_at_random(Model &model, Probe &probe, Rng &rng, unsigned count) {
    const std::vector<NodeId> &hosts = model.topology().hfis();
    for (; count > 0; --count) {
        const size_t size = rng.below(2) == 0 ? rng.below(200) : rng.below(10241);
        const NodeId from = hosts[rng.below(hosts.size())];
        const NodeId to = hosts[rng.below(2) == 0 ? 0 : rng.below(hosts.size())];
        probe.send(from, to, size, size < 100 ? 0 : rng.below(10));
        probe.wait(Ticks(rng.below(30000)));
    }
}

// One of the busy tree's links, with `count` packets before each step.
void fail_and_restore_a_link(Model &model, Probe &probe, Rng &rng, unsigned count) {
    const std::array links{"host0", "host4", "leaf0:4", "leaf0:5", "leaf1:4"};
    const char *link = links[rng.below(links.size())];
    for (const char *verb : {"fail", "restore"}) {
        send_at_random(model, probe, rng, count);
        execute(model, {verb, "link", link});
    }
}

void expect_all_once_and_intact(const Model &model, const Probe &probe, uint64_t seed) {
    std::set<uint32_t> numbers;
    for (const Probe::Arrival &arrival : probe.arrivals)
        numbers.insert(arrival.number);
    cr_expect_eq(probe.arrivals.size(), probe.sent, "seed %lu: %zu arrived", seed,
                 probe.arrivals.size());
    cr_expect_eq(numbers.size(), probe.sent, "seed %lu", seed);
    cr_expect_eq(probe.damaged, 0U, "seed %lu", seed);
    cr_expect_eq(model.total(Counter::ExcessiveBufferOverruns), 0U, "seed %lu", seed);
}

} // namespace

Test(ltp, crc_finds_every_error_of_one_or_two_bits) {
    Rng rng(1);
    const Ltp crc_matches = random_ltp(rng);
    cr_assert(crc_matches.crc_matches());
    unsigned missed = 0;
    for (unsigned first = 0; first < ltp_bits; ++first) {
        Ltp ltp = crc_matches;
        ltp.flip(first);
        missed += ltp.crc_matches() ? 1 : 0;
        for (unsigned second = 0; second < first; ++second) {
            ltp.flip(second);
            missed += ltp.crc_matches() ? 1 : 0;
            ltp.flip(second);
        }
    }
    cr_expect_eq(missed, 0U);
}

Test(ltp, crc_finds_odd_errors_and_misses_one_in_8192_even_ones) {
    Rng rng(2);
    const Ltp crc_matches = random_ltp(rng);
    std::array<unsigned, 2> missed{};
    for (unsigned trial = 0; trial < 400'000; ++trial) {
        Ltp ltp = crc_matches;
        for (unsigned flips = 10 + trial % 2; flips > 0; --flips)
            ltp.flip(rng.below(ltp_bits));
        missed[trial % 2] += ltp.crc_matches() ? 1 : 0;
    }
    cr_expect_eq(missed[1], 0U);
    cr_expect(missed[0] > 10 && missed[0] < 45, "%u of 200,000", missed[0]);
}

Test(packet, a_16b_header_has_the_documented_layout) {
    const PacketRef packet = Packet::synthetic({0x123456, 0xABCDEF, 0x8001}, 0);
    packet->write_marks({.sc = 17, .fecn = true});
    std::array<uint32_t, 3> words{};
    std::memcpy(words.data(), packet->image().data(), sizeof words);
    cr_expect_eq(packet->size, 72U);
    cr_expect_eq(words[0], 0x00923456U);
    cr_expect_eq(words[1], 0xD11BCDEFU);
    cr_expect_eq(words[2], 0x8001A109U);
}

Test(packet, the_icrc_allows_marks_and_nothing_else) {
    for (const Lid lid : {5, 70000}) {
        const PacketRef packet = Packet::synthetic({lid, 9, 0x8001}, 100);
        packet->seal();
        packet->write_marks({.sc = 3, .fecn = true});
        cr_expect(packet->intact());
        packet->content().back() ^= std::byte{4};
        cr_expect_not(packet->intact());
    }
}

Test(link, a_switch_cuts_through) {
    const auto latency = [](const char *topology, size_t payload) {
        Model model(plan_from(topology));
        Probe probe(model);
        const Ticks start = model.now();
        probe.send(model.topology().node("host0"), model.topology().node("host1"), payload);
        probe.wait(10us);
        return probe.arrivals.at(0).time - start;
    };
    const char *one = "topology = {kind = 'switch', hosts = 2}";
    const char *three = "topology = {kind = 'fat-tree', hosts = 2, hosts_per_leaf = 1}";
    for (const size_t payload : {8, 10240}) {
        // Each hop adds the switch's 100 ns, a cable of 10 ns, and up to two LTPs of 10.24 ns.
        const Ticks hop = (latency(three, payload) - latency(one, payload)) / 2;
        cr_expect(hop >= 110ns && hop <= 131ns, "%g s for %zu bytes", seconds(hop), payload);
    }
}

// Two HFIs offer 320 million a second. The default of 195 is more than the link can carry of these
// packets, which have 9 flits.
Test(link, a_switch_port_keeps_to_its_packet_rate) {
    for (const auto &[setting, rate] : {std::pair("switch.packet_rate = 5e7", 50e6),
                                        {"switch.packet_rate = 1.65e8", 165e6},
                                        {"", 100e9 / (9 * 64)}}) {
        Model model(plan_from(std::string(setting) +
                              "\ntopology = {kind = 'switch', hosts = 3}\n"
                              "manager.congestion_control = false\n"
                              "sim = {duration = '110us', warmup = '10us'}\n"
                              "flow.f = {from = 'host[1-2]', to = 'host0', size = 0}"));
        const auto measured = static_cast<double>(simulate(model).flows.front().measured);
        cr_expect_float_eq(measured / 100e-6, rate, rate / 100, "%g a second", measured / 100e-6);
    }
}

Test(link, carries_its_rate_on_any_number_of_lanes) {
    for (const unsigned rate : link_rates_gbps) {
        for (const auto &[lanes, load] : {std::pair(4, 1.0), {3, 1.0}, {1, 1.0}, {4, 0.5}}) {
            Model model(plan_from(
                fmt::format("link.rate = {}\ntopology = {{kind = 'switch', hosts = 2}}\n"
                            "manager.congestion_control = false\n"
                            "sim = {{duration = '1100us', warmup = '100us'}}\n"
                            "flow.f = {{from = 'host0', to = 'host1', size = 2048, load = {}}}",
                            rate, load)));
            for (int left = 4; left > lanes; --left)
                execute(model, {"fail", "lane", "host1"});
            const double gbps = static_cast<double>(simulate(model).flows.front().flits) * 64 / 1e6;
            const double wanted = rate * load * lanes / 4;
            cr_expect_float_eq(gbps, wanted, wanted * (load < 1 ? 0.05 : 0.005), "%g for %g", gbps,
                               wanted);
        }
    }
}

Test(link, a_faster_link_replays_and_keeps_the_times_of_a_clean_one) {
    const auto run = [](const char *link) {
        Model model(plan_from(busy_tree(std::string("rate = 400, ") + link)));
        Probe probe(model);
        Rng rng(1);
        send_at_random(model, probe, rng, 300);
        probe.wait(300us);
        expect_all_once_and_intact(model, probe, 1);
        return std::pair(probe.arrivals, model.total(Counter::ReplayedLTPs));
    };
    cr_expect(run("bit_exact = true") == run("bit_exact = false"));
    cr_expect_gt(run("ber = 1e-5").second, 0U);
}

Test(link, building_every_ltp_changes_no_time) {
    for (uint64_t seed = 0; seed < 3; ++seed) {
        const auto run = [seed](const char *link) {
            Model model(plan_from(busy_tree(link)));
            Probe probe(model);
            Rng rng(seed);
            send_at_random(model, probe, rng, 800);
            probe.wait(300us);
            expect_all_once_and_intact(model, probe, seed);
            for (const Counter counter : {Counter::Preemptions, Counter::PortXmitWait,
                                          Counter::PortXmitWaitData, Counter::PortMarkFECN})
                cr_expect_gt(model.total(counter), 0U, "counter %d", static_cast<int>(counter));
            return probe.arrivals;
        };
        cr_expect(run("bit_exact = true") == run("bit_exact = false"), "seed %lu", seed);
    }
}

Test(link, building_every_ltp_changes_no_time_and_no_count_when_cables_are_cut) {
    for (uint64_t seed = 0; seed < 6; ++seed) {
        const auto run = [&](const std::string &mode) {
            Model model(plan_from(busy_tree(mode + (seed % 2 == 0 ? ", delay = '2us'" : ""))));
            Probe probe(model);
            Rng rng(seed);
            for (int round = 0; round < 4; ++round) {
                fail_and_restore_a_link(model, probe, rng, 60);
                model.settle();
            }
            cr_expect_gt(model.total(Counter::PortRcvErrors), 0U, "seed %lu", seed);
            return std::pair(probe.arrivals,
                             std::array{model.total(Counter::PortRcvErrors),
                                        model.total(Counter::PortRcvRemotePhysicalErrors),
                                        model.total(Counter::PortRcvPkts),
                                        model.total(Counter::PortRcvData)});
        };
        const auto exact = run("bit_exact = true");
        const auto quick = run("bit_exact = false");
        cr_expect(exact.first == quick.first, "seed %lu", seed);
        cr_expect(exact.second == quick.second, "seed %lu", seed);
    }
}

Test(link, packets_on_a_cable_are_lost_with_it_and_counted) {
    for (const char *link : {"host0", "host1"}) {
        Model model(plan_from("topology = {kind = 'switch', hosts = 2}\nlink.delay = '2us'"));
        Probe probe(model);
        for (int count = 0; count < 5; ++count)
            probe.send(1, 2, 1024);
        probe.wait(link == std::string_view("host0") ? 1us : 3us);
        execute(model, {"fail", "link", link});
        probe.wait(10us);
        cr_expect(probe.arrivals.empty(), "%s", link);
        cr_expect_eq(model.total(Counter::PortRcvErrors), 5U, "%s", link);
    }
}

Test(link, replay_mends_all_errors_while_rates_and_lanes_change) {
    const std::array links{"host0", "host1", "leaf0:4", "leaf1:4", "leaf1:5"};
    const std::array rates{"0", "1e-6", "1e-5", "1e-4"};
    for (uint64_t seed = 0; seed < 6; ++seed) {
        Model model(plan_from(busy_tree(seed % 2 == 0 ? "delay = '1ns'" : "delay = '70ns'")));
        Probe probe(model);
        Rng rng(seed);
        for (int round = 0; round < 20; ++round) {
            const char *link = links[rng.below(links.size())];
            execute(model, {"ber", rates[rng.below(rates.size())]});
            execute(model, {"fail", "lane", link});
            send_at_random(model, probe, rng, 8);
            execute(model, {"restore", "lane", link});
            send_at_random(model, probe, rng, 8);
        }
        probe.wait(3ms);
        expect_all_once_and_intact(model, probe, seed);
        cr_expect_gt(model.total(Counter::ReplayedLTPs), 100U);
        cr_expect_eq(model.total(Counter::LinkDowned), 0U);
    }
}

Test(link, errors_are_counted_at_the_rate_given) {
    Model model(plan_from("topology = {kind = 'switch', hosts = 2}\nlink.ber = 1e-5\n"
                          "sim.duration = '300us'\nflow.f = {from = 'host0', to = 'host1'}"));
    const FlowResult result = simulate(model).flows[0];
    cr_expect_eq(result.delivered, result.sent);
    // The sender's link is never idle: 300 us at 103.125 Gb/s is 309 errors.
    const uint64_t errors = model.port({0, 1}).counters[Counter::LocalLinkIntegrityErrors];
    cr_expect(errors > 250 && errors < 370, "%lu errors", errors);
}

Test(link, failures_under_load_leak_no_credits_and_spoil_nothing_delivered) {
    for (uint64_t seed = 0; seed < 6; ++seed) {
        Model model(plan_from(busy_tree(seed % 2 == 0 ? "" : "ber = 1e-5")));
        Probe probe(model);
        Rng rng(seed);
        for (int round = 0; round < 10; ++round) {
            fail_and_restore_a_link(model, probe, rng, 20);
            probe.wait(1us * rng.below(60));
        }
        probe.wait(3ms);
        cr_expect_lt(probe.arrivals.size(), probe.sent);
        cr_expect_eq(model.simulator().buffered_packets.on_loan(), 0U, "seed %lu", seed);
        cr_expect_eq(probe.damaged, 0U);
        Probe afterwards(model);
        send_at_random(model, afterwards, rng, 200);
        afterwards.wait(1ms);
        expect_all_once_and_intact(model, afterwards, seed);
    }
}

Test(link, buffers_move_under_load_with_no_overrun) {
    Model model(
        plan_from("topology = {kind = 'switch', hosts = 3}\nvirtual_fabric = {a = {}, b = {}}"));
    Probe probe(model);
    const std::vector<NodeId> &hosts = model.topology().hfis();
    for (unsigned index = 0; index < 400; ++index)
        probe.send(hosts[1 + index % 2], hosts[0], 10240, index / 2 % 2);
    for (const char *favourite : {"a", "b", "a", "b"}) {
        execute(model, {"buffers", favourite, "120000", "0"});
        probe.wait(40us);
        execute(model, {"buffers", favourite, "10368", "0"});
    }
    probe.wait(1ms);
    expect_all_once_and_intact(model, probe, 0);
    const std::string refusal = refusal_of([&] { execute(model, {"buffers", "a", "64", "0"}); });
    cr_expect_str_eq(refusal.c_str(), "a needs at least 10368 dedicated bytes, for one packet");
}

Test(credits, a_vl_keeps_its_dedicated_space_however_much_another_borrows) {
    Credits credits(100);
    credits.allocate({{{20, 100}, {20, 10}}});
    cr_expect(credits.cover(1, 30) && !credits.cover(1, 31));
    cr_expect(credits.cover(0, 80) && !credits.cover(0, 81));
    credits.spend(0, 80);
    cr_expect(credits.cover(1, 20) && !credits.cover(1, 21));
    credits.allocate({{{10, 0}, {90, 0}}}); // the space is still full
    cr_expect(credits.cover(1, 20) && !credits.cover(1, 21) && !credits.cover(0, 1));
    credits.regain(0, 80);
    cr_expect(credits.cover(1, 90));
}

Test(arbiter, high_priority_yields_at_its_limit_and_management_never_waits) {
    const VlTables tables{.high_priority = only(1)};
    Arbiter arbiter;
    unsigned low = 0;
    for (int turn = 0; turn < 170; ++turn) {
        const uint8_t vl = arbiter.choose(only(0) | only(1), tables);
        arbiter.charge(vl, 64, only(0) | only(1), tables);
        low += vl == 0 ? 1 : 0;
    }
    cr_expect_eq(low, 10U);
    cr_expect_eq(arbiter.choose(~VlSet{0}, tables), management_vl);
}

Test(link, all_31_data_vls_carry_traffic) {
    std::string text = "topology = {kind = 'switch', hosts = 2}\nlink.mtu = 2048\n";
    for (int index = 0; index < 31; ++index)
        text += "[virtual_fabric.v" + std::to_string(index) + "]\n";
    Model model(plan_from(text));
    Probe probe(model);
    for (unsigned index = 0; index < 31 * 20; ++index)
        probe.send(1, 2, 2048, index % 31);
    probe.wait(1ms);
    expect_all_once_and_intact(model, probe, 0);
    for (uint8_t vl = 0; vl < vl_count; ++vl)
        cr_expect_eq(model.port({1, 1}).transmitter.flits_sent(vl), vl == 15 ? 0U : 20 * 265U);
}

Test(link, the_head_lifetime_clears_a_deadlock) {
    Model model(plan_from("topology = {kind = 'torus', size = [4]}\nmanager.sc_changes = false"));
    Probe probe(model);
    const std::vector<NodeId> &hosts = model.topology().hfis();
    for (unsigned index = 0; index < 200; ++index)
        probe.send(hosts[index % 4], hosts[(index + 2) % 4], 10240);
    probe.wait(7ms);
    cr_expect_lt(probe.arrivals.size(), probe.sent);
    cr_expect_eq(model.total(Counter::PortXmitDiscards), 0U);
    probe.wait(500ms);
    cr_expect_eq(model.simulator().buffered_packets.on_loan(), 0U);
    cr_expect_eq(probe.arrivals.size() + model.total(Counter::SwPortCongestion), probe.sent);
}

Test(events, fire_by_time_then_phase_whenever_they_were_scheduled) {
    Events events;
    Rng rng(3);
    std::vector<std::pair<Ticks, Phase>> fired;
    std::function<void()> add = [&] {
        const auto phase = static_cast<Phase>(rng.below(5));
        const Ticks at = events.now() + Ticks(1 + (int64_t{rng.below(16)} << rng.below(26)));
        events.call(at, phase, [&, at, phase] {
            cr_assert(events.now() == at);
            fired.emplace_back(at, phase);
            if (fired.size() <= 20000)
                add();
        });
    };
    for (int count = 0; count < 300; ++count)
        add();
    while (events.next() != never)
        events.run_until(events.now() + Ticks(int64_t{1} << rng.below(26)));
    cr_expect_eq(fired.size(), 20300U);
    cr_expect(std::ranges::is_sorted(fired));
}

Test(histogram, percentiles_are_within_half_a_percent) {
    Histogram times;
    for (int value = 1; value <= 1000; ++value)
        times.add(1us * value);
    cr_expect_float_eq(seconds(times.percentile(50)), 500e-6, 2.5e-6);
    cr_expect_float_eq(seconds(times.percentile(99)), 990e-6, 5e-6);
    cr_expect_float_eq(seconds(times.percentile(100)), 1000e-6, 5e-6);
}

} // namespace softhfi::fabric::test
