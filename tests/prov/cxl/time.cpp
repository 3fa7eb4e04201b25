// The modelled time of real accesses. No test here looks at the wall's time.
#include "tests/prov/cxl/timed_device.hpp"

#include <list>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {

constexpr size_t stream_size = size_t{1} << 20;
constexpr double stream_lines = stream_size / 64.0;

Breakdown time_of_chase(TimedDevice &timed, uint64_t hops) {
    for (uint64_t line = 0; line < hops; ++line)
        word_in(timed.region, line * line_bytes) = (line + 7919) % hops * line_bytes;
    return timed.time([&] {
        uint64_t offset = 0;
        for (uint64_t hop = 0; hop < hops; ++hop)
            offset = timed.device.load(offset);
    });
}

} // namespace

TestSuite(time, .timeout = 120);

Test(time, a_chase_takes_its_misses_times_the_miss_latency) {
    constexpr uint64_t hops = 5000;
    TimedDevice usual;
    const Breakdown time = time_of_chase(usual, hops);
    cr_expect_eq(usual.region.count()["RdShared"], hops);
    EXPECT_NEAR(time.total_ns(), hops * usual_miss_ns, 0.01);
    EXPECT_NEAR(time[Cause::latency], hops * usual_miss_ns, 0.001);

    TimedDevice far({.lanes = 4, .latencies = {.port_ns = 40, .wire_ns = 200, .memory_ns = 500}});
    EXPECT_NEAR(time_of_chase(far, 500).total_ns(), 500 * (80 + 200 + 500 + 12 * usual_flit_ns),
                0.01);
    cr_expect_eq(time_of_chase(far, 500).total_ns(), 0, "hits put nothing on the link");
}

Test(time, a_stream_goes_at_the_links_rate) {
    for (const auto &[lanes, rate_gts] : {std::pair(16U, 32U), {8, 16}, {1, 8}}) {
        TimedDevice timed({.lanes = lanes, .rate_gts = rate_gts});
        const double slots_gb_s = lanes * rate_gts / 8.0 * 64 / 68 * 128 / 130;
        const Breakdown time = timed.stream(stream_size);
        EXPECT_NEAR(stream_size / time.total_ns(), slots_gb_s * 16 / 17, 0.02);
        EXPECT_NEAR(time[Cause::transfer], time.total_ns(), 0.02);
    }
}

// The model works out each exchange's share of the wire, and the emulation really packs the flits.
Test(time, a_streams_time_is_that_of_the_flits_that_carry_it) {
    for (const bool store : {false, true}) {
        TimedDevice timed;
        const double ns = timed.stream(stream_size, store).total_ns();
        EXPECT_NEAR(ns, timed.region.count()[store ? "d2h_modelled_ns" : "h2d_modelled_ns"], 0.05);
    }
}

Test(time, few_requests_or_credits_limit_a_stream_and_are_named_as_the_cause) {
    const Breakdown eight = TimedDevice({.requests = 8}).stream(stream_size);
    EXPECT_NEAR(eight.total_ns(), stream_lines / 8 * usual_miss_ns, 0.01);
    EXPECT_NEAR(eight[Cause::requests], stream_lines * (usual_miss_ns / 8 - usual_line_ns), 0.01);
    cr_expect_eq(eight[Cause::credits], 0);

    const double return_ns = 2 * (usual_crossing_ns + usual_flit_ns);
    const Breakdown sixteen = TimedDevice({.credits = 16}).stream(stream_size);
    EXPECT_NEAR(sixteen.total_ns(), stream_lines / 16 * return_ns, 0.01);
    EXPECT_NEAR(sixteen[Cause::credits], stream_lines * (return_ns / 16 - usual_line_ns), 0.01);
    cr_expect_eq(sixteen[Cause::requests], 0);

    const Breakdown enough = TimedDevice({.credits = 64, .requests = 160}).stream(stream_size);
    cr_expect_eq(enough[Cause::credits] + enough[Cause::requests], 0);
}

Test(time, each_damaged_flit_costs_a_round_trip) {
    const double return_ns = 2 * (usual_crossing_ns + usual_flit_ns);
    const auto damaged = [](uint64_t seed) {
        return TimedDevice({.error_rate = 0.05, .seed = seed}).stream(stream_size);
    };
    const Breakdown time = damaged(1);
    EXPECT_NEAR(time[Cause::retries], stream_lines * 17 / 16 * 0.05 / 0.95 * return_ns, 0.1);
    cr_expect(damaged(1) == time);
    cr_expect_neq(damaged(2).total_ns(), time.total_ns());
    const Breakdown sound = TimedDevice().stream(stream_size);
    cr_expect_eq(time.total_ns() - time[Cause::retries], sound.total_ns());
}

Test(time, evictions_take_the_wire_and_a_flush_waits_for_them) {
    TimedDevice roomy({}, {.cache_bytes = stream_size});
    cr_expect_eq(roomy.stream(stream_size, true, SOFTHFI_TARGET_CACHED)[Cause::evictions], 0);
    const double write_back_ns = stream_lines * 5.25 / 4 * usual_flit_ns; // a request, and its data
    const Breakdown flush =
        roomy.time([&] { device_call(softhfi_device_flush(roomy, 0, stream_size)); });
    EXPECT_NEAR(flush[Cause::evictions], write_back_ns, 0.02);
    cr_expect_eq(flush[Cause::evictions], flush.total_ns());

    TimedDevice small({}, {.cache_bytes = 4096});
    EXPECT_NEAR(small.stream(stream_size, true, SOFTHFI_TARGET_CACHED)[Cause::evictions],
                write_back_ns, 0.02);
}

Test(time, a_miss_waits_for_the_snoop_of_another_device) {
    TimedDevice timed;
    TestDevice other(timed.region);
    other.store(0, 5);
    other.load(64);
    const Breakdown dirty = timed.time([&] { cr_expect_eq(timed.device.load(0), 5); });
    EXPECT_NEAR(dirty[Cause::snoops], 2 * usual_crossing_ns + 3 * usual_flit_ns, 0.001);
    EXPECT_NEAR(dirty[Cause::latency], usual_miss_ns, 0.001);
    cr_expect_eq(timed.time([&] { timed.device.load(64); })[Cause::snoops], 0);
    const Breakdown shared = timed.time([&] { timed.device.store(64, 1); });
    EXPECT_NEAR(shared[Cause::snoops], 2 * usual_crossing_ns + 2 * usual_flit_ns, 0.001);

    other.store(128, 6);
    uint64_t word = 0;
    const Breakdown started = timed.time([&] { timed.await(timed.start_load(128, &word)); });
    cr_expect(started == dirty);
}

Test(time, the_hosts_snoops_are_charged_once_at_a_miss_on_their_line_or_at_a_doorbell) {
    TimedDevice timed;
    const double snoop_ns = 2 * usual_crossing_ns + 3 * usual_flit_ns;
    const auto doorbell = [&] {
        uint64_t value = 0;
        timed.device.port->ring(0);
        device_call(softhfi_device_wait(timed, &value, -1));
    };
    const Breakdown turns = timed.time([&] {
        timed.device.store(0, 1);
        for (uint64_t turn = 0; turn < 10; ++turn) {
            timed.host_stores(0, 2);
            timed.device.store(0, 1);
        }
        doorbell();
    });
    EXPECT_NEAR(turns[Cause::snoops], 10 * snoop_ns, 0.001);

    timed.stream(100 * line_bytes, true, SOFTHFI_TARGET_CACHED);
    timed.region.acquire(timed.region.bytes().data(), 100 * line_bytes, Access::read);
    EXPECT_NEAR(timed.time(doorbell)[Cause::snoops], snoop_ns + 99 * 4.5 / 4 * usual_flit_ns,
                0.001);
    const Breakdown again = timed.time(doorbell);
    cr_expect_eq(again[Cause::snoops], 0);
    EXPECT_NEAR(again.total_ns(), 2 * usual_crossing_ns, 0.02);
}

Test(time, declared_compute_time_is_added) {
    TimedDevice timed;
    const Breakdown time = timed.time([&] { device_call(softhfi_device_compute(timed, 1234.5)); });
    cr_expect_eq(time[Cause::compute], 1234.5);
    cr_expect_eq(time.total_ns(), 1234.5);
    for (const double wrong : {-1.0, double{NAN}, double{INFINITY}, 2e15})
        cr_expect_eq(softhfi_device_compute(timed, wrong), -EINVAL);
    double ns = 0;
    device_call(softhfi_device_clock(timed, &ns));
    cr_expect_eq(ns, 1234.5);
}

Test(time, the_devices_own_memory_is_a_round_trip_slower_under_host_bias) {
    TimedDevice timed({}, {.memory_bytes = 4096});
    const auto load = [&] { timed.device.load(0, SOFTHFI_TARGET_MEMORY); };
    EXPECT_NEAR(timed.time(load).total_ns(), 110 + 2 * (usual_crossing_ns + usual_flit_ns), 0.001);
    device_call(softhfi_device_bias(timed, 0, 4096, SOFTHFI_BIAS_DEVICE));
    cr_expect_eq(timed.time(load).total_ns(), 110);
}

// Many lines are in flight in each call, and their answers come whenever the host gets to them.
Test(time, the_cache_misses_as_a_plain_lru_cache_does_however_the_answers_come) {
    constexpr size_t ways = 4;
    constexpr size_t sets = 4;
    TimedDevice timed({}, {.cache_bytes = ways * sets * line_bytes, .cache_ways = ways});
    std::array<std::list<uint64_t>, sets> plain;
    uint64_t misses = 0;
    std::vector<std::byte> own(24 * line_bytes);
    Rng rng(3);
    for (unsigned round = 0; round < 500; ++round) {
        const uint64_t first = rng.below(16);
        const uint64_t count = 1 + rng.below(24);
        device_call(softhfi_device_load(timed, SOFTHFI_TARGET_CACHED, first * line_bytes,
                                        own.data(), count * line_bytes));
        for (uint64_t line = first; line < first + count; ++line) {
            std::list<uint64_t> &set = plain[line % sets];
            misses += set.remove(line) == 0 ? 1 : 0;
            set.push_front(line);
            set.resize(std::min(set.size(), ways));
        }
    }
    cr_expect_eq(timed.region.count()["RdShared"], misses);
}

Test(time, a_random_kernel_takes_the_same_time_in_every_run) {
    const auto run = [](uint64_t seed) {
        TimedDevice timed({.credits = 8, .error_rate = 0.01, .seed = 7, .requests = 12},
                          {.cache_bytes = 4096, .cache_ways = 2});
        std::array<std::array<std::byte, 4000>, 4> own{};
        std::array<uint64_t, own.size()> tickets{};
        Rng rng(seed);
        for (unsigned step = 0; step < 300; ++step) {
            const size_t slot = rng.below(own.size());
            uint64_t &ticket = tickets[slot];
            if (ticket != 0 && device_call(softhfi_device_poll(timed, ticket)) == 0) {
                device_call(softhfi_device_compute(timed, rng.below(100)));
                continue;
            }
            const auto target = static_cast<softhfi_target>(rng.below(2));
            const uint64_t offset = rng.below(12'000);
            const size_t length = rng.below(own[slot].size());
            void *const bytes = own[slot].data();
            ticket = 0;
            switch (rng.below(5)) {
            case 0:
                ticket = timed.start_load(offset, bytes, length, target);
                break;
            case 1:
                device_call(
                    softhfi_device_start_store(timed, target, offset, bytes, length, &ticket));
                break;
            case 2:
                device_call(softhfi_device_load(timed, target, offset, bytes, length));
                break;
            case 3:
                device_call(softhfi_device_store(timed, target, offset, bytes, length));
                break;
            default:
                device_call(softhfi_device_flush(timed, offset, 2 * length));
            }
        }
        for (const uint64_t ticket : tickets)
            if (ticket != 0)
                timed.await(ticket);
        double ns = 0;
        device_call(softhfi_device_clock(timed, &ns));
        const Breakdown time = timed.shown();
        cr_expect_float_eq(time.total_ns(), ns + usual_crossing_ns, 1, "the causes add up");
        return time;
    };
    for (uint64_t seed = 1; seed <= 4; ++seed) {
        const Breakdown first = run(seed);
        cr_expect_gt(std::min({first[Cause::credits], first[Cause::requests], first[Cause::retries],
                               first[Cause::evictions]}),
                     0);
        for (unsigned again = 0; again < 2; ++again)
            cr_expect(run(seed) == first, "seed %lu", seed);
    }
}

Test(time, impossible_inputs_are_refused) {
    for (const LinkSettings &settings :
         std::initializer_list<LinkSettings>{{.requests = 0},
                                             {.requests = 1025},
                                             {.latencies = {.port_ns = -1}},
                                             {.latencies = {.wire_ns = NAN}},
                                             {.latencies = {.memory_ns = 1e5}},
                                             {.latencies = {.dma_ns = INFINITY}},
                                             {.latencies = {.descriptor_ns = -1}}})
        cr_expect_eq(thrown_by([&] { settings.validate(); }), EINVAL);
}
