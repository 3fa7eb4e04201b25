// A device's own memory through a pointer: coherence under either bias, counts, and persistence.
#include "prov/cxl/host/mapped_memory.hpp"
#include "tests/prov/cxl/timed_device.hpp"

#include <future>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {

constexpr auto own = SOFTHFI_TARGET_MEMORY;

// A device in this process, and its memory mapped.
struct MappedCard {
    explicit MappedCard(softhfi_device_attr attr = {.memory_bytes = 4 * test_page},
                        const LinkSettings &link = {},
                        uint64_t cache_bytes = MappedMemory::usual_cache_bytes)
        : card((need_faults(), region), attr, link), memory(std::in_place, card.port, cache_bytes) {
    }

    uint64_t &word(uint64_t offset) {
        return *reinterpret_cast<uint64_t *>(&memory->bytes()[offset]);
    }
    std::atomic_ref<uint64_t> at(uint64_t offset) { return std::atomic_ref(word(offset)); }
    void set_bias(softhfi_bias bias) {
        device_call(softhfi_device_bias(card, 0, memory->bytes().size(), bias));
    }

    Region region{1, Region::Mode::explicit_acquire};
    TestDevice card;
    std::optional<MappedMemory> memory;
};

// A memory file in the released format: its bytes, and nothing else.
struct MemoryFile {
    MemoryFile() {
        const std::vector<std::byte> bytes = noise(test_page);
        cr_assert_eq(write(fd, bytes.data(), test_page), test_page);
    }
    MemoryFile(const MemoryFile &) = delete;
    MemoryFile &operator=(const MemoryFile &) = delete;
    ~MemoryFile() { close(fd); }

    [[nodiscard]] uint64_t word(off_t offset) const {
        uint64_t value = 0;
        cr_assert_eq(pread(fd, &value, 8, offset), 8);
        return value;
    }

    int fd = memfd_create("memory", 0);
    std::string path = "/proc/self/fd/" + std::to_string(fd);
};

} // namespace

TestSuite(mapped_memory, .timeout = 120);

Test(mapped_memory, is_coherent_with_the_device_and_with_calls_under_either_bias) {
    MappedCard host({.memory_bytes = test_page}, {.credits = 4, .error_rate = 0.05});
    Rng rng(1);
    std::vector<uint64_t> expected(test_page / 8);
    for (uint64_t step = 1; step < 3000; ++step) {
        const uint64_t offset = rng.below(3) * (test_page / 4) + rng.below(3) * 40;
        uint64_t &value = expected[offset / 8];
        switch (rng.below(7)) {
        case 0:
            host.at(offset) = value = step;
            break;
        case 1:
            host.card.store(offset, value = step, own);
            break;
        case 2:
            host.card.write(Space::memory, offset, value = step);
            break;
        case 3:
            cr_assert_eq(host.at(offset).load(), value, "step %d", static_cast<int>(step));
            break;
        case 4:
            cr_assert_eq(host.card.load(offset, own), value, "step %d", static_cast<int>(step));
            break;
        case 5:
            cr_assert_eq(host.card.read(Space::memory, offset), value);
            break;
        default:
            if (rng.below(20) == 0)
                host.set_bias(rng.below(2) == 0 ? SOFTHFI_BIAS_HOST : SOFTHFI_BIAS_DEVICE);
        }
    }
}

Test(mapped_memory, reads_are_counted_by_the_page_and_writes_by_the_changed_line) {
    MappedCard host;
    const uint64_t page_lines = MemoryPort::page_bytes() / line_bytes;
    for (const uint64_t offset : {0, 8, 128})
        host.at(offset) = 1;
    host.at(256) = 0; // It is unchanged.
    cr_expect_eq(host.card.load(128, own), 1);
    cr_expect_eq(host.at(0).load(), 1);
    const CounterSet counts = host.region.count();
    cr_expect_eq(counts["memory_pages_mapped"], 1, "the device's load left the host its copy");
    cr_expect_eq(counts["M2S_MemRd"], page_lines);
    cr_expect_eq(counts["S2M_Cmp-E"], page_lines);
    cr_expect_eq(counts["M2S_MemWr"], 2);
    cr_expect_eq(counts["M2S_MemRdFwd"], 1);
}

Test(mapped_memory, the_ports_modelled_time_has_the_lines_that_cross_for_calls_and_for_pages) {
    MappedCard host;
    const auto time_ns = [&](auto &&access) {
        const Breakdown before = host.region.port_time(0);
        access();
        return (host.region.port_time(0) - before).total_ns();
    };
    const auto read_lines = [&] {
        for (uint64_t line = 0; line < 100; ++line)
            cr_assert_eq(host.card.read(Space::memory, line * line_bytes), 0);
    };
    const double missing_ns = time_ns(read_lines);
    EXPECT_NEAR(missing_ns, 100 * usual_miss_ns, 0.01);
    cr_expect_eq(time_ns(read_lines), 0, "the host's cache has them");

    const double page_lines = static_cast<double>(MemoryPort::page_bytes()) / line_bytes;
    const double fetch_ns = time_ns([&] { host.at(test_page) = 1; });
    EXPECT_NEAR(fetch_ns, usual_miss_ns + page_lines * usual_line_ns, 0.05);
    const double write_back_ns = time_ns([&] { host.memory.reset(); });
    EXPECT_NEAR(write_back_ns, usual_miss_ns, 0.01);
}

Test(mapped_memory, under_device_bias_the_device_asks_once_for_a_page_that_the_host_touched) {
    MappedCard host;
    host.set_bias(SOFTHFI_BIAS_DEVICE);
    const auto asked = [&] {
        const CounterSet counts = host.region.count();
        return counts["M2S_MemRdFwd"] + counts["M2S_MemWrFwd"];
    };
    const uint64_t before = asked();
    host.card.store(0, 1, own);
    cr_expect_eq(asked(), before);
    host.at(0) += 1;
    for (uint64_t round = 2; round < 10; ++round)
        host.card.store(0, host.card.load(0, own) + 1, own);
    cr_expect_eq(asked(), before + 1);
    cr_expect_eq(host.at(0).load(), 10);
}

Test(mapped_memory, threads_and_a_device_that_share_a_line_lose_nothing) {
    constexpr uint64_t rounds = 300;
    for (const softhfi_bias bias : {SOFTHFI_BIAS_HOST, SOFTHFI_BIAS_DEVICE}) {
        MappedCard host;
        host.set_bias(bias);
        const auto add_until_done = [&] {
            uint64_t added = 0;
            for (; host.at(8).load() < rounds; ++added) {
                host.at(0) += 1;
                std::this_thread::yield();
            }
            return added;
        };
        auto first = std::async(std::launch::async, add_until_done);
        auto second = std::async(std::launch::async, add_until_done);
        for (uint64_t round = 0; round < rounds; ++round)
            host.card.store(8, host.card.load(8, own) + 1, own);
        const uint64_t added = first.get() + second.get();
        cr_expect_eq(host.card.load(0, own), added);
    }
}

Test(mapped_memory, may_be_far_larger_than_the_hosts_cache_and_be_a_calls_buffer) {
    constexpr size_t size = 40 * test_page;
    MappedCard host({.memory_bytes = size_t{1} << 36}, {}, 16 * MemoryPort::page_bytes());
    const std::vector<std::byte> bytes = noise(size);
    const MutableBytes last = host.memory->bytes().last(size);
    std::ranges::copy(bytes, last.begin());
    cr_expect_geq(host.region.count()["M2S_MemWr"] * line_bytes, size - 16 * test_page);
    host.card.port->write(Space::memory, 3, last);
    std::vector<std::byte> copy(size);
    device_call(softhfi_device_load(host.card, own, 3, copy.data(), size));
    cr_expect(copy == bytes);
}

Test(mapped_memory, a_files_bytes_appear_and_stores_reach_it_at_every_orderly_end) {
    const MemoryFile file;
    {
        MappedCard host({.memory_file = file.path.c_str()});
        cr_assert(std::ranges::equal(host.memory->bytes(), noise(test_page)));
        host.at(0) = 1;
        host.card.port->write(Space::durable, 0, {});
        cr_expect_eq(file.word(0), 1);
        host.at(0) = 2;
        host.memory.reset();
        cr_expect_eq(file.word(0), 2);
        host.memory.emplace(host.card.port);
        host.at(0) += 1;
        host.region.close_port(*host.card.port);
        cr_expect_eq(file.word(0), 3);
        cr_expect(!plain_load(host.word(0)));
    }
    Testbed bed({.mode = Region::Mode::explicit_acquire,
                 .device = {.size = sizeof(softhfi_device_attr), .memory_file = file.path.c_str()}},
                [](softhfi_device *device, unsigned) {
                    uint64_t unused = 0;
                    device_call(softhfi_device_wait(device, &unused, -1));
                });
    const MappedMemory memory(bed.region().port(0));
    std::atomic_ref(*reinterpret_cast<uint64_t *>(memory.bytes().data())) += 1;
    bed.port(0).ring(0);
    cr_assert(bed.join(0));
    cr_expect_eq(file.word(0), 4, "a device that closes takes its pages back first");
}

// Linux fills such a process's new mappings with pages of zeros, which never fault.
Test(mapped_memory, is_coherent_in_a_process_that_locks_all_its_future_memory) {
    MappedCard host;
    host.memory.reset();
    host.card.store(0, 5, own);
    if (syscall(SYS_mlockall, MCL_FUTURE) != 0 ||
        thrown_by([&] { host.memory.emplace(host.card.port); }) != 0)
        cr_skip_test("this system forbids locking so much memory");
    cr_expect_eq(host.at(0) += 1, 6);
    cr_expect_eq(host.card.load(0, own), 6);
}

Test(mapped_memory, raises_sigbus_while_cxl_mem_is_off_and_once_the_device_has_died) {
    {
        MappedCard host;
        host.at(0) = 5;
        const auto control = host.card.read<uint16_t>(Space::config, dvsec::control);
        host.card.write<uint16_t>(Space::config, dvsec::control, control & ~dvsec::memory);
        cr_expect(!plain_load(host.word(0)));
        host.card.write<uint16_t>(Space::config, dvsec::control, control);
        cr_expect(plain_load(host.word(0)) == 5);
    }
    Testbed bed(
        {.mode = Region::Mode::explicit_acquire,
         .device = {.size = sizeof(softhfi_device_attr), .memory_bytes = 2 * test_page}},
        [](softhfi_device *device, unsigned) { answer_doorbells(device, std::identity()); });
    const MappedMemory memory(bed.region().port(0));
    auto *const words = reinterpret_cast<uint64_t *>(memory.bytes().data());
    cr_expect(plain_load(words[0]) == 0);
    kill(bed.pid(0), SIGKILL);
    bed.join(0);
    cr_expect(!plain_load(words[test_page / 8]));
    cr_expect(eventually([&] { return !plain_load(words[0]); }));
}

Test(mapped_memory, does_not_hang_the_closing_of_a_stopped_devices_port) {
    need_faults();
    Testbed bed(
        {.mode = Region::Mode::explicit_acquire,
         .device = {.size = sizeof(softhfi_device_attr), .memory_bytes = test_page}},
        [](softhfi_device *device, unsigned) { answer_doorbells(device, std::identity()); });
    const MappedMemory memory(bed.region().port(0));
    std::atomic_ref(*reinterpret_cast<uint64_t *>(memory.bytes().data())) = 1;
    kill(bed.pid(0), SIGSTOP);
    siginfo_t stopped{};
    waitid(P_PID, bed.pid(0), &stopped, WSTOPPED);
    bed.region().close_port(bed.port(0), std::chrono::milliseconds(20));
    cr_expect_eq(thrown_by([&] { bed.port(0).write(Space::durable, 0, {}); }), ENOTCONN);
}

Test(mapped_memory, is_refused_twice_over_pcie_and_where_there_is_none) {
    MappedCard host;
    const auto map = [](const TestDevice &card) {
        return thrown_by([&] { const MappedMemory memory(card.port); });
    };
    cr_expect_eq(map(host.card), EBUSY);
    cr_expect_eq(map(TestDevice(host.region)), EOPNOTSUPP);
    cr_expect_eq(map(TestDevice(host.region, {.memory_bytes = 4096}, {.pcie = 1})), EOPNOTSUPP);
    host.at(0) = 1;
    cr_expect_eq(host.card.load(0, own), 1);
}
