// What the host sees after a device closes, has its port closed, or dies.
#include "tests/prov/cxl/fixture.hpp"

#include <csignal>
#include <future>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {

// A device that stores 9 at each offset that it is rung with.
void store_where_asked(softhfi_device *device, unsigned /*index*/) {
    answer_doorbells(device, [&](uint64_t offset) {
        const uint64_t value = 9;
        return device_call(softhfi_device_store(device, SOFTHFI_TARGET_CACHED, offset, &value, 8));
    });
}

void stop_device(const Testbed &bed) {
    kill(bed.pid(0), SIGSTOP);
    siginfo_t stopped{};
    waitid(P_PID, bed.pid(0), &stopped, WSTOPPED);
}

void kill_device(Testbed &bed) {
    kill(bed.pid(0), SIGKILL);
    bed.join(0);
}

int acquire_error(Region &region, uint64_t offset, Access access) {
    return thrown_by([&] {
        region.acquire(&word_in(region, offset), 8, access);
        region.release(&word_in(region, offset), 8, access);
    });
}

} // namespace

TestSuite(endings, .timeout = 120);

Test(endings, a_device_that_closes_leaves_its_writes_and_no_poison) {
    Region region(test_page, Region::Mode::explicit_acquire);
    const std::vector<std::byte> bytes = noise(test_page);
    {
        TestDevice card(region, {}, {.credits = 4, .error_rate = 0.1});
        device_call(
            softhfi_device_store(card, SOFTHFI_TARGET_CACHED, 0, bytes.data(), bytes.size()));
    }
    cr_expect(std::ranges::equal(bytes, region.bytes()));
    const CounterSet counts = region.count();
    cr_expect_eq(counts["poisoned_lines"], 0);
    cr_expect_eq(counts["CacheFlushed"], 1);
    cr_expect_gt(counts["crc_errors"], 0);
}

Test(endings, closing_a_port_takes_back_every_modified_line) {
    const std::vector<std::byte> bytes = noise(test_page);
    for (const Region::Mode mode : {Region::Mode::explicit_acquire, Testbed::best_mode()}) {
        Region region(test_page, mode);
        TestDevice card(region, {.cache_bytes = test_page / 2}, {.credits = 4, .error_rate = 0.1});
        device_call(
            softhfi_device_store(card, SOFTHFI_TARGET_CACHED, 0, bytes.data(), bytes.size()));
        region.close_port(*card.port);
        cr_assert(region.poisoned().empty());
        cr_expect(std::ranges::equal(bytes, region.bytes()));
    }
}

Test(endings, closing_a_busy_port_keeps_every_write_that_succeeded) {
    constexpr uint64_t lines = 8;
    for (unsigned round = 0; round < 20; ++round) {
        Region region(test_page, Region::Mode::explicit_acquire);
        TestDevice card(region, {.cache_bytes = 128, .cache_ways = 2});
        std::atomic<uint64_t> added{0};
        std::jthread adder([&] {
            while (softhfi_device_atomic(card, SOFTHFI_ATOMIC_ADD, added % lines * line_bytes, 8, 1,
                                         nullptr) == 0)
                ++added;
        });
        cr_assert(eventually([&] { return added > lines; }));
        region.close_port(*card.port);
        adder.join();
        uint64_t total = 0;
        for (uint64_t line = 0; line < lines; ++line)
            total += word_in(region, line * line_bytes);
        cr_assert(region.poisoned().empty());
        cr_assert(total == added || total == added + 1, "only the call that failed is in doubt");
    }
}

Test(endings, closing_the_port_of_a_stopped_device_gives_up_and_poisons) {
    Testbed bed({.mode = Region::Mode::explicit_acquire}, store_where_asked);
    bed.ask(0, 64);
    stop_device(bed);
    bed.region().close_port(bed.port(0), std::chrono::milliseconds(20));
    cr_expect(bed.region().poisoned() == std::vector<uint64_t>{64});
    cr_expect_eq(acquire_error(bed.region(), 64, Access::read), EIO);
}

Test(endings, a_device_that_dies_poisons_only_the_lines_that_it_wrote) {
    for (const Region::Mode mode : {Region::Mode::explicit_acquire, Testbed::best_mode()}) {
        Testbed bed({.mode = mode}, [](softhfi_device *device, unsigned) {
            answer_doorbells(device, [&](uint64_t value) {
                uint64_t unused = 0;
                device_call(softhfi_device_load(device, SOFTHFI_TARGET_CACHED, 0, &unused, 8));
                for (const uint64_t offset : {128, 192, 256}) // these are now in E
                    device_call(softhfi_device_request(device, SOFTHFI_RD_ANY, offset, nullptr, 0));
                device_call(softhfi_device_flush(device, 192, 1));
                device_call(softhfi_device_request(device, SOFTHFI_RD_OWN, 320, nullptr, 0));
                for (const uint64_t offset : {64, 128, 192, 256})
                    device_call(
                        softhfi_device_store(device, SOFTHFI_TARGET_CACHED, offset, &value, 8));
                return device_call(softhfi_device_flush(device, 128, 1));
            });
        });
        Region &region = bed.region();
        bed.ask(0, 9);
        // The host is already waiting for it when it dies.
        stop_device(bed);
        auto acquired = std::async(std::launch::async, [&] {
            return thrown_by([&] { region.acquire(region.bytes().data(), 512, Access::write); });
        });
        cr_assert(eventually([&] { return region.count()["SnpInv"] == 5; }));
        kill_device(bed);
        cr_expect_eq(acquired.get(), EIO);
        cr_expect(region.poisoned() == (std::vector<uint64_t>{64, 192, 256}));
        cr_expect_eq(thrown_by([&] { bed.ask(0, 1); }), ENOTCONN);
        cr_expect_eq(acquire_error(region, 64, Access::read), EIO);
        cr_expect_eq(acquire_error(region, 320, Access::read),
                     mode == Region::Mode::faults ? EIO : 0);

        TestDevice card(region);
        cr_expect_eq(thrown_by([&] { card.load(64); }), EIO);
        cr_expect_eq(card.load(128), 9);
        region.clear_poison(&word_in(region, 64), 192);
        device_call(softhfi_device_store(card, SOFTHFI_TARGET_STREAMED, 256, noise(64).data(), 64));
        cr_expect(region.poisoned().empty());
        cr_expect_eq(card.load(64), 0);
        cr_expect_eq(acquire_error(region, 64, Access::write), 0);
    }
}

Test(endings, a_plain_access_to_a_poisoned_page_raises_sigbus_until_it_is_cleared) {
    need_faults();
    const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
    Testbed bed({}, store_where_asked);
    Region &region = bed.region();
    word_in(region, page) = 4;
    for (const uint64_t offset : {page, page + 64})
        bed.ask(0, offset);
    kill_device(bed);
    cr_expect(plain_load(word_in(region, 0)) == 0); // A fault here must not restore the next page.
    cr_expect(plain_load(word_in(region, 2 * page)) == 0);
    cr_expect(!plain_load(word_in(region, page)));
    cr_expect(!plain_load(word_in(region, page + 1024)));

    pin(region.bytes().data(), 3 * page, false);
    const Descriptor file(memfd_create("test", 0));
    cr_expect(write(file.get(), &word_in(region, page), 8) == -1 && errno == EFAULT);
    unpin(region.bytes().data(), 3 * page, false);

    region.clear_poison(&word_in(region, page), 1);
    cr_expect(!plain_load(word_in(region, page)), "another line of the page is still poisoned");
    region.clear_poison(&word_in(region, page + 64), 1);
    cr_expect(plain_load(word_in(region, page)) == 4);

    TestDevice card(region);
    card.store(page, 5);
    cr_expect(plain_load(word_in(region, page)) == 5, "the page is coherent again");
}

Test(endings, an_offline_page_comes_back_coherent_when_a_device_overwrites_its_poison) {
    need_faults();
    Testbed bed({}, store_where_asked);
    Region &region = bed.region();
    bed.ask(0, 0);
    kill_device(bed);
    cr_assert(!plain_load(word_in(region, 0)));
    TestDevice card(region);
    card.store(64, 6);
    const std::array<uint64_t, 8> line{7};
    device_call(softhfi_device_store(card, SOFTHFI_TARGET_STREAMED, 0, line.data(), sizeof line));
    cr_expect(plain_load(word_in(region, 64)) == 6);
    cr_expect(plain_load(word_in(region, 0)) == 7);
}
