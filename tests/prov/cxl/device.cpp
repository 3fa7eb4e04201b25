// The device library, through its public header.
#include "tests/prov/cxl/fixture.hpp"

#include <future>
#include <unistd.h>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {
constexpr auto explicitly = Region::Mode::explicit_acquire;
constexpr auto own_memory = SOFTHFI_TARGET_MEMORY;
} // namespace

TestSuite(device, .timeout = 120);

Test(device, ranges_of_any_alignment_pass_through_a_tiny_cache) {
    Region region(4 * test_page, explicitly);
    TestDevice writer(region, {.cache_bytes = 512, .cache_ways = 2});
    TestDevice reader(region, {.cache_bytes = 64, .cache_ways = 1}, {.error_rate = 0.01});
    std::vector<std::byte> flat(4 * test_page);
    Rng rng(1);
    for (unsigned round = 0; round < 60; ++round) {
        const auto target = [&] { return static_cast<softhfi_target>(rng.below(2)); };
        const size_t size = rng.below(round % 10 == 0 ? test_page : 300);
        const size_t at = rng.below(round % 2 == 0 ? 500 : flat.size() - 2 * test_page);
        const std::vector<std::byte> bytes = noise(size, round);
        device_call(softhfi_device_store(writer, target(), at + 7, bytes.data(), size));
        std::ranges::copy(bytes, flat.data() + at + 7);
        std::vector<std::byte> got(size + 100);
        device_call(softhfi_device_load(round % 3 == 0 ? writer : reader, target(), at, got.data(),
                                        got.size()));
        cr_assert(std::equal(got.begin(), got.end(), flat.data() + at), "round %u", round);
    }
    cr_expect_gt(region.count()["DirtyEvict"], 0);
}

Test(device, hits_stay_off_the_link_and_are_counted) {
    Region region(test_page, explicitly);
    TestDevice card(region);
    for (unsigned repeat = 0; repeat < 10; ++repeat)
        card.load(0);
    const CounterSet counts = region.count();
    cr_expect_eq(counts["RdShared"], 1);
    cr_expect_eq(counts["device_misses"], 1);
    cr_expect(eventually([&] { return region.count()["device_hits"] == 9; }));
}

Test(device, atomics_give_the_old_value_and_touch_only_their_bytes) {
    Region region(test_page, explicitly);
    TestDevice card(region);
    card.store(0, 0x1111'FFFF'2222'3333);
    const auto apply = [&](softhfi_atomic operation, uint64_t operand, uint64_t expected = 0) {
        device_call(softhfi_device_atomic(card, operation, 4, 2, operand, &expected));
        return expected;
    };
    cr_expect_eq(apply(SOFTHFI_ATOMIC_ADD, 0x0D), 0xFFFF);
    cr_expect_eq(apply(SOFTHFI_ATOMIC_AND, 0x06), 0x0C);
    cr_expect_eq(apply(SOFTHFI_ATOMIC_OR, 0x05), 0x04);
    cr_expect_eq(apply(SOFTHFI_ATOMIC_XOR, 0x03), 0x05);
    cr_expect_eq(apply(SOFTHFI_ATOMIC_SWAP, 0x70), 0x06);
    cr_expect_eq(apply(SOFTHFI_ATOMIC_COMPARE_SWAP, 1, 0x71), 0x70);
    cr_expect_eq(apply(SOFTHFI_ATOMIC_COMPARE_SWAP, 2, 0x70), 0x70);
    cr_expect_eq(card.load(0), 0x1111'0002'2222'3333);
}

Test(device, its_threads_may_call_at_once) {
    Region region(test_page, explicitly);
    TestDevice first(region, {.cache_bytes = 128, .cache_ways = 2});
    TestDevice second(region);
    const auto add = [](softhfi_device *device) {
        for (uint64_t count = 0; count < 800; ++count)
            device_call(
                softhfi_device_atomic(device, SOFTHFI_ATOMIC_ADD, count % 4 * 64, 8, 1, nullptr));
    };
    std::vector<std::future<void>> threads;
    for (TestDevice *card : {&first, &first, &first, &second})
        threads.push_back(std::async(std::launch::async, [=] { add(*card); }));
    for (std::future<void> &thread : threads)
        thread.get();
    for (const uint64_t offset : {0, 64, 128, 192})
        cr_expect_eq(second.load(offset), 800);
}

Test(device, flush_writes_back_its_range_and_no_more) {
    Region region(4 * test_page, explicitly);
    TestDevice card(region, {.cache_bytes = 4096});
    for (const uint64_t length :
         {uint64_t{65}, 3 * test_page}) { // within the cache's size, and not
        for (const uint64_t offset : {0, 64, 128})
            card.store(offset, length);
        device_call(softhfi_device_flush(card, 127, length));
        cr_expect_eq(card.state(0), SOFTHFI_LINE_MODIFIED);
        cr_expect_eq(card.state(64) + card.state(128), SOFTHFI_LINE_INVALID);
    }
    cr_expect(eventually([&] { return region.count()["d2h_data"] == 4; }));
}

Test(device, requests_by_hand_follow_the_lines_state) {
    Region region(test_page, explicitly);
    TestDevice card(region);
    uint64_t value = 77;
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_WO_WR_INV, 72, &value, 8), 0);
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_RD_ANY, 64, nullptr, 0), 0);
    cr_expect_eq(card.state(64), SOFTHFI_LINE_EXCLUSIVE);
    cr_expect_eq(card.load(72), 77);
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_DIRTY_EVICT, 64, nullptr, 0), -EPERM);
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_CACHE_FLUSHED, 0, nullptr, 0), -EPERM);
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_CLEAN_EVICT, 64, nullptr, 0), 0);
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_CACHE_FLUSHED, 0, nullptr, 0), 0);
}

Test(device, bad_arguments_are_refused_with_a_reason) {
    Region region(test_page, explicitly);
    TestDevice card(region);
    uint64_t value = 0;
    const auto cached = SOFTHFI_TARGET_CACHED;
    cr_expect_eq(softhfi_device_load(card, cached, test_page - 7, &value, 8), -EFAULT);
    cr_expect_str_eq(softhfi_device_last_error(), "that range is not within the region");
    cr_expect_eq(softhfi_device_store(card, cached, UINT64_MAX, &value, 8), -EFAULT);
    cr_expect_eq(softhfi_device_load(card, cached, 0, nullptr, 8), -EINVAL);
    cr_expect_eq(softhfi_device_load(card, own_memory, 0, &value, 8), -EFAULT);
    cr_expect_eq(softhfi_device_load(card, SOFTHFI_TARGET_REGISTERS, 4090, &value, 8), -EFAULT);
    cr_expect_eq(softhfi_device_atomic(card, SOFTHFI_ATOMIC_ADD, 4, 8, 1, nullptr), -EINVAL);
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_ITOM_WR, 0, &value, 8), -EINVAL);
    cr_expect_eq(softhfi_device_request(card, SOFTHFI_RD_CURR, 60, &value, 8), -EINVAL);
    cr_expect_eq(softhfi_device_finish_job(card, nullptr, 0, nullptr), -EINVAL);
    for (const softhfi_device_attr &attr : std::initializer_list<softhfi_device_attr>{
             {.cache_bytes = 1000}, {.cache_ways = 3}, {.cache_ways = 128}, {.memory_bytes = 1}})
        cr_expect_eq(thrown_by([&] { const TestDevice other(region, attr); }), EINVAL);
    softhfi_device *none = nullptr;
    cr_expect_eq(softhfi_device_open(-1, nullptr, &none), -EBADF);
}

Test(device, waiting_calls_end_when_the_host_goes) {
    Region region(test_page, explicitly);
    TestDevice card(region);
    region.acquire(region.bytes().data(), 8, Access::write);
    auto load = std::async(std::launch::async, [&] { return thrown_by([&] { card.load(0); }); });
    cr_assert(eventually([&] { return region.count()["requests_delayed"] == 1; }));
    card.port->ring(5);
    region.close_port(*card.port);
    cr_expect_eq(load.get(), ENOTCONN);
    uint64_t value = 0;
    cr_expect(softhfi_device_wait(card, &value, -1) == 0 && value == 5);
    cr_expect_eq(softhfi_device_wait(card, &value, -1), -ENOTCONN);
}

Test(device, doorbells_and_registers_go_both_ways) {
    Region region(test_page, explicitly);
    TestDevice card(region);
    uint64_t value = 0;
    cr_expect_eq(softhfi_device_wait(card, &value, 0), -ETIMEDOUT);
    for (uint64_t count = 0; count < 3000; ++count) { // more than the wire holds
        card.port->ring(count);
        device_call(softhfi_device_ring(card, ~count));
    }
    for (uint64_t count = 0; count < 3000; ++count) {
        cr_assert(softhfi_device_wait(card, &value, -1) == 0 && value == count);
        cr_assert_eq(card.port->wait_for_doorbell(never), ~count);
    }
    card.write(Space::registers, 4088, 11);
    cr_expect_eq(card.load(4088, SOFTHFI_TARGET_REGISTERS), 11);
    card.store(0, 12, SOFTHFI_TARGET_REGISTERS);
    cr_expect_eq(card.read(Space::registers, 0), 12);
    cr_expect_eq(thrown_by([&] { card.write(Space::registers, 4089, 0); }), EFAULT);
}

Test(device, a_ringer_is_stopped_before_a_doorbell_is_lost) {
    Region region(test_page, explicitly);
    TestDevice card(region);
    uint64_t rung = 0;
    while (softhfi_device_ring(card, rung) == 0)
        cr_assert_leq(++rung, 65536);
    cr_assert_eq(softhfi_device_ring(card, rung), -EAGAIN);
    for (uint64_t count = 0; count < 65536; ++count)
        cr_assert_eq(card.port->wait_for_doorbell(never), count);
    cr_expect(eventually([&] { return softhfi_device_ring(card, 0) == 0; }));
}

Test(device, the_host_finds_the_dvsec_by_walking_the_capabilities) {
    Region region(test_page, explicitly);
    const TestDevice card(region, {.memory_bytes = size_t{256} << 20},
                          {.lanes = 8, .rate_gts = 16});
    const auto config = [&](uint64_t at) { return card.read<uint32_t>(Space::config, at); };
    std::vector<uint32_t> ids;
    for (uint32_t at = 0x100; at != 0; at = config(at) >> 20) {
        cr_assert_eq(config(at) & 0xFFFF, 0x0023);
        cr_expect_eq(config(at + 4) & 0xFFFF, 0x1E98);
        ids.push_back(config(at + 8) & 0xFFFF);
    }
    cr_expect(ids == (std::vector<uint32_t>{0, 7}));
    cr_expect_eq(config(0x108) >> 16, 0x17, "cache, io and mem, with one range");
    cr_expect_eq(config(0x11C) & 0xF000'0000, 256U << 20);
    cr_expect_eq(config((config(0x34) & 0xFF) + 0x10) >> 16, 0x84, "8 lanes at 16 GT/s");
    card.write<uint32_t>(Space::config, 0x104, 0);
    cr_expect_eq(config(0x104) & 0xFFFF, 0x1E98, "it is read-only");
}

Test(device, the_dvsec_controls_the_cache_and_the_memory) {
    Region region(test_page, explicitly);
    TestDevice card(region, {.memory_bytes = 4096});
    const auto cache_empty = [&] {
        return card.read<uint16_t>(Space::config, dvsec::status2) == 1;
    };
    card.store(0, 1);
    cr_expect(!cache_empty());
    card.write<uint16_t>(Space::config, dvsec::control2,
                         dvsec::disable_caching | dvsec::write_back_all);
    cr_assert(eventually(cache_empty));
    cr_expect_eq(region.count()["CacheFlushed"], 1);
    device_call(softhfi_device_atomic(card, SOFTHFI_ATOMIC_ADD, 0, 8, 1, nullptr));
    cr_expect_eq(card.load(0), 2);
    cr_expect(cache_empty());

    card.write<uint16_t>(Space::config, dvsec::control, 0);
    cr_expect_eq(thrown_by([&] { card.load(0); }), EACCES);
    cr_expect_eq(thrown_by([&] { card.write(Space::memory, 0, 1); }), EACCES);
}

Test(device, a_port_set_to_pcie_carries_only_cxl_io) {
    Region region(test_page, explicitly);
    TestDevice card(region, {.memory_bytes = 4096}, {.pcie = 1});
    card.write<uint16_t>(Space::config, dvsec::control, dvsec::cache | dvsec::io);
    cr_expect_eq(card.read<uint16_t>(Space::config, dvsec::control), dvsec::io);
    cr_expect_eq(thrown_by([&] { card.load(0); }), EOPNOTSUPP);
    cr_expect_eq(thrown_by([&] { card.write(Space::memory, 0, 1); }), EOPNOTSUPP);
    card.store(0, 3, own_memory);
    cr_expect_eq(card.load(0, own_memory), 3);
}

Test(device, under_host_bias_the_host_caches_and_the_device_asks) {
    Region region(test_page, explicitly);
    TestDevice card(region, {.memory_bytes = 8192});
    card.write(Space::memory, 8, 1);
    cr_expect_eq(card.read(Space::memory, 8) + card.read(Space::memory, 8), 2);
    cr_expect_eq(card.load(8, own_memory), 1);
    card.store(8, 2, own_memory);
    cr_expect_eq(card.read(Space::memory, 8), 2);
    const CounterSet counts = region.count();
    cr_expect_eq(counts["host_memory_hits"], 1);
    for (const char *name : {"M2S_MemWrPtl", "M2S_MemRdFwd", "M2S_MemWrFwd"})
        cr_expect_eq(counts[name], 1, "%s", name);
}

Test(device, under_device_bias_neither_happens) {
    Region region(test_page, explicitly);
    TestDevice card(region, {.memory_bytes = 8192});
    cr_expect_eq(card.read(Space::memory, 4096), 0); // now the host has a copy
    device_call(softhfi_device_bias(card, 4096, 4096, SOFTHFI_BIAS_DEVICE));
    for (uint64_t value = 1; value < 4; ++value) {
        card.store(4096, value, own_memory);
        cr_expect_eq(card.read(Space::memory, 4096), value);
    }
    const CounterSet counts = region.count();
    cr_expect_eq(counts["RdOwnNoData"], 64);
    cr_expect_eq(counts["M2S_MemWrFwd"] + counts["host_memory_hits"], 0);
    cr_expect_eq(softhfi_device_bias(card, 64, 4096, SOFTHFI_BIAS_HOST), -EINVAL);
}

Test(device, the_host_never_keeps_a_stale_copy_while_the_bias_changes) {
    Region region(test_page, explicitly);
    TestDevice card(region, {.memory_bytes = 4096});
    std::atomic<uint64_t> stored{0};
    auto writer = std::async(std::launch::async, [&] {
        for (uint64_t value = 1; value <= 300; stored = value++) {
            softhfi_device_bias(card, 0, 4096, static_cast<softhfi_bias>(value / 3 % 2));
            card.store(0, value, own_memory);
        }
    });
    for (uint64_t least = 0; least < 300; std::this_thread::yield()) {
        least = stored;
        cr_assert_geq(card.read(Space::memory, 0), least);
    }
    writer.get();
}

Test(device, memory_with_a_file_outlives_the_device_and_other_memory_does_not) {
    Region region(4 * test_page, Testbed::best_mode());
    std::string path = "/tmp/softhfi-memory-XXXXXX";
    close(mkstemp(path.data()));
    const std::vector<std::byte> bytes = noise(3 * test_page + 5);
    {
        const TestDevice card(region, {.memory_bytes = 4 * test_page, .memory_file = path.c_str()});
        card.port->write(Space::durable, 1, bytes);
        cr_expect_eq(
            thrown_by([&] { const TestDevice rival(region, {.memory_file = path.c_str()}); }),
            EBUSY);
    }
    TestDevice card(region, {.memory_file = path.c_str()});
    unlink(path.c_str());
    card.store(0, 1); // so that reading into the region faults
    card.port->read(Space::memory, 1, region.bytes().first(bytes.size()));
    cr_expect(std::ranges::equal(bytes, region.bytes().first(bytes.size())));
    cr_expect_eq(thrown_by([&] { card.write(Space::memory, 4 * test_page - 7, 1); }), EFAULT);

    const TestDevice plain(region, {.memory_bytes = 4096});
    cr_expect_eq(thrown_by([&] { plain.write(Space::durable, 0, 1); }), EOPNOTSUPP);
}
