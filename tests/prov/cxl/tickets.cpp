// Accesses that are started and collected later, and DMA.
#include "prov/cxl/device/device.hpp"
#include "tests/prov/cxl/timed_device.hpp"

#include <future>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {

int run_dma(softhfi_device *device, const std::vector<softhfi_descriptor> &chain) {
    uint64_t ticket = 0;
    const int result = softhfi_device_start_dma(device, chain.data(), chain.size(), &ticket);
    return result != 0 ? result : softhfi_device_await(device, ticket);
}

} // namespace

TestSuite(tickets, .timeout = 120);

Test(tickets, overlapped_chases_share_their_latency_up_to_the_requests_in_flight) {
    constexpr uint64_t hops = 100;
    constexpr size_t chains = 8;
    for (const uint32_t requests : {1024, 2}) {
        TimedDevice timed({.requests = requests});
        for (uint64_t line = 0; line < hops * chains; ++line)
            word_in(timed.region, line * line_bytes) = (line + chains) * line_bytes;
        std::array<uint64_t, chains> offsets{};
        std::array<uint64_t, chains> tickets{};
        const Breakdown time = timed.time([&] {
            for (size_t chain = 0; chain < chains; ++chain)
                tickets[chain] = timed.start_load(chain * line_bytes, &offsets[chain]);
            for (uint64_t hop = 1; hop <= hops; ++hop) {
                for (size_t chain = 0; chain < chains; ++chain) {
                    timed.await(tickets[chain]);
                    if (hop != hops)
                        tickets[chain] = timed.start_load(offsets[chain], &offsets[chain]);
                }
            }
        });
        cr_expect_eq(offsets[3], (hops * chains + 3) * line_bytes);
        EXPECT_NEAR(time.total_ns(), hops * usual_miss_ns * (requests == 2 ? 4 : 1), 0.01);
        cr_expect_eq(time[Cause::requests] > time.total_ns() / 2, requests == 2);
    }
}

Test(tickets, compute_hides_an_access_that_has_been_started) {
    TimedDevice timed;
    uint64_t word = 0;
    for (const double compute_ns : {100, 500}) {
        const Breakdown time = timed.time([&] {
            const uint64_t ticket = timed.start_load(0, &word, 8, SOFTHFI_TARGET_STREAMED);
            device_call(softhfi_device_compute(timed, compute_ns));
            timed.await(ticket);
        });
        cr_expect_eq(time[Cause::compute], compute_ns);
        EXPECT_NEAR(time.total_ns(), std::max(compute_ns, usual_miss_ns), 0.001);
    }
}

Test(tickets, polls_follow_modelled_time_and_the_data_is_there_when_they_succeed) {
    TimedDevice timed;
    word_in(timed.region, 0) = 42;
    uint64_t word = 0;
    const uint64_t ticket = timed.start_load(0, &word);
    cr_assert(eventually([&] { return timed.device.state(0) == SOFTHFI_LINE_SHARED; }));
    unsigned polls = 0;
    while (device_call(softhfi_device_poll(timed, ticket)) == 0)
        ++polls;
    cr_expect_eq(polls, std::ceil(usual_miss_ns));
    cr_expect_eq(word, 42);
    for (const uint64_t wrong : {ticket, uint64_t{0}, UINT64_MAX}) {
        cr_expect_eq(softhfi_device_poll(timed, wrong), -EINVAL);
        cr_expect_eq(softhfi_device_await(timed, wrong), -EINVAL);
    }
}

Test(tickets, a_hit_on_a_line_that_is_still_on_its_way_waits_for_it) {
    TimedDevice timed;
    uint64_t word = 0;
    uint64_t ticket = 0;
    const Breakdown time = timed.time([&] {
        ticket = timed.start_load(0, &word);
        timed.device.load(8);
    });
    EXPECT_NEAR(time.total_ns(), usual_miss_ns, 0.001);
    cr_expect_eq(softhfi_device_poll(timed, ticket), 1);
}

Test(tickets, a_line_that_the_host_holds_stops_neither_the_kernel_nor_its_clock) {
    TimedDevice timed;
    uint64_t &held = word_in(timed.region, 0);
    timed.region.acquire(&held, sizeof held, Access::write);
    uint64_t word = 0;
    const Breakdown time = timed.time([&] {
        const uint64_t ticket = timed.start_load(0, &word);
        for (unsigned poll = 0; poll < 200; ++poll)
            cr_assert_eq(softhfi_device_poll(timed, ticket), 0);
        timed.device.load(64);
        held = 9;
        timed.region.release(&held, sizeof held, Access::write);
        timed.await(ticket);
    });
    cr_expect_eq(word, 9);
    EXPECT_NEAR(time.total_ns(), 2 * usual_miss_ns, 0.001);
}

Test(tickets, a_thread_is_not_held_up_by_anothers_miss_in_its_set) {
    TimedDevice timed({}, {.cache_bytes = 128, .cache_ways = 2});
    uint64_t &held = word_in(timed.region, 0);
    timed.region.acquire(&held, sizeof held, Access::write);
    auto waiting = std::async(std::launch::async, [&] { return timed.device.load(0); });
    cr_assert(eventually([&] { return timed.region.count()["requests_delayed"] == 1; }));
    for (uint64_t line = 1; line < 5; ++line)
        timed.device.load(line * line_bytes);
    held = 9;
    timed.region.release(&held, sizeof held, Access::write);
    cr_expect_eq(waiting.get(), 9);
}

Test(tickets, threads_that_end_jobs_together_each_wait_for_a_started_store) {
    Region region(test_page, Region::Mode::explicit_acquire);
    auto [ours, theirs] = socket_pair();
    region.open_port(std::move(ours), {});
    Device device(theirs, {});
    uint64_t &held = word_in(region, 0);
    region.acquire(&held, sizeof held, Access::write);
    uint64_t word = 7;
    const RangeOperation store{{{}, Operation::Kind::streamed_store, {}, &word}, 0, sizeof word};
    device.start({&store, 1});
    std::array<std::future<void>, 2> ends;
    for (std::future<void> &end : ends) {
        end = std::async(std::launch::async, [&] { device.finish_accesses(); });
        cr_expect(end.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
    }
    region.release(&held, sizeof held, Access::write);
    ends.back().get();
    cr_expect_eq(held, 7);
}

Test(tickets, closing_finishes_stores_that_were_never_collected) {
    const std::vector<std::byte> bytes = noise(test_page);
    for (const uint32_t pcie : {0, 1}) {
        Region region(test_page, Region::Mode::explicit_acquire);
        {
            const TestDevice device(region, {}, {.pcie = pcie});
            uint64_t ticket = 0;
            device_call(softhfi_device_start_store(device, SOFTHFI_TARGET_STREAMED, 0, bytes.data(),
                                                   bytes.size(), &ticket));
        }
        cr_expect(std::ranges::equal(region.bytes(), bytes));
    }
}

Test(tickets, the_hosts_going_ends_an_access_with_an_error) {
    TimedDevice timed;
    timed.region.acquire(timed.region.bytes().data(), 8, Access::write);
    uint64_t word = 0;
    const uint64_t ticket = timed.start_load(0, &word);
    timed.region.close_port(*timed.device.port);
    cr_expect_eq(softhfi_device_await(timed, ticket), -ENOTCONN);
}

Test(tickets, the_devices_memory_and_empty_ranges_can_be_started_and_wrong_ones_cannot) {
    TimedDevice timed({}, {.memory_bytes = 4096});
    timed.device.store(8, 7, SOFTHFI_TARGET_MEMORY);
    uint64_t word = 0;
    timed.await(timed.start_load(8, &word, 8, SOFTHFI_TARGET_MEMORY));
    cr_expect_eq(word, 7);
    uint64_t ticket = 0;
    const auto start = [&](softhfi_target target, uint64_t offset, void *into) {
        return softhfi_device_start_load(timed, target, offset, into, 8, &ticket);
    };
    cr_expect_eq(start(SOFTHFI_TARGET_CACHED, timed.region.bytes().size() - 4, &word), -EFAULT);
    cr_expect_eq(start(SOFTHFI_TARGET_MEMORY, 4092, &word), -EFAULT);
    cr_expect_eq(start(SOFTHFI_TARGET_REGISTERS, 0, &word), -EINVAL);
    cr_expect_eq(start(SOFTHFI_TARGET_CACHED, 0, nullptr), -EINVAL);

    for (unsigned started = 0; started < 65536; ++started)
        ticket = timed.start_load(0, nullptr, 0);
    cr_expect_eq(start(SOFTHFI_TARGET_CACHED, 0, &word), -EAGAIN);
    cr_expect_eq(softhfi_device_poll(timed, ticket), 1);
    timed.await(timed.start_load(0, &word));
}

Test(tickets, a_chain_of_descriptors_gathers_and_scatters_in_order_over_cxl_io) {
    TimedDevice timed({.pcie = 1, .error_rate = 0.01});
    TestDevice coherent(timed.region);
    coherent.store(4096, 77);
    std::vector<std::byte> sent = noise(3000);
    std::vector<std::byte> back(sent.size());
    uint64_t word = 0;
    cr_assert_eq(run_dma(timed, {{13, sent.data(), 1000, SOFTHFI_DMA_TO_HOST},
                                 {0, nullptr, 0, SOFTHFI_DMA_TO_HOST},
                                 {1013, &sent[1000], 2000, SOFTHFI_DMA_TO_HOST},
                                 {13, back.data(), 3000, SOFTHFI_DMA_FROM_HOST},
                                 {4096, &word, 8, SOFTHFI_DMA_FROM_HOST}}),
                 0);
    cr_expect(back == sent);
    cr_expect(std::ranges::equal(timed.region.bytes().subspan(13, 3000), sent));
    cr_expect_eq(word, 77, "DMA sees what another device has modified");

    TimedDevice plain({.pcie = 1});
    plain.stream(test_page);
    const CounterSet counts = plain.region.count();
    cr_expect_gt(counts["h2d_flits"], test_page / 64);
    cr_expect_eq(counts["h2d_io_flits"], counts["h2d_flits"]);
    cr_expect_eq(counts["d2h_io_flits"], counts["d2h_flits"]);
}

Test(tickets, a_wrong_chain_is_refused_whole) {
    TimedDevice timed({.pcie = 1});
    uint64_t word = 1;
    const softhfi_descriptor good{0, &word, 8, SOFTHFI_DMA_TO_HOST};
    cr_expect_eq(run_dma(timed, {good, {UINT64_MAX, &word, 8, SOFTHFI_DMA_TO_HOST}}), -EFAULT);
    cr_expect_eq(run_dma(timed, {good, {0, nullptr, 8, SOFTHFI_DMA_TO_HOST}}), -EINVAL);
    cr_expect_eq(run_dma(timed, {good, {0, &word, 8, 2}}), -EINVAL);
    cr_expect_eq(run_dma(timed, {}), -EINVAL);
    cr_expect_eq(timed.device.load(0, SOFTHFI_TARGET_STREAMED), 0);
    cr_expect_eq(run_dma(TimedDevice(), {good}), -EOPNOTSUPP);
}

Test(tickets, dma_pays_for_its_start_its_descriptors_and_its_packets) {
    constexpr double byte_ns = usual_flit_ns / 68;
    constexpr size_t bytes = size_t{2} << 20;
    TimedDevice timed({.pcie = 1, .latencies = {.dma_ns = 500, .descriptor_ns = 20}});
    for (const bool store : {false, true}) {
        const Breakdown time = timed.stream(bytes, store);
        cr_expect_eq(time[Cause::dma], 500);
        EXPECT_NEAR(time[Cause::transfer], bytes * byte_ns * 280 / 256, 0.001);
        EXPECT_NEAR(time[Cause::latency], 110 + (store ? 1 : 2) * usual_crossing_ns, 0.01);
    }
    std::vector<uint64_t> words(1000);
    std::vector<softhfi_descriptor> chain;
    for (size_t index = 0; index < words.size(); ++index)
        chain.push_back({index * 1024, &words[index], 8, SOFTHFI_DMA_FROM_HOST});
    EXPECT_NEAR(timed.time([&] { device_call(run_dma(timed, chain)); }).total_ns(),
                500 + 999 * 20 + 110 + 2 * usual_crossing_ns, 0.001);
}
