#include "prov/accel/accelerator.hpp"
#include "tests/prov/cxl/fixture.hpp"
#include "util/cxl/verify/stress.hpp"

#include <future>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace softhfi;
using namespace softhfi::cxl;
using Mode = Region::Mode;

TestSuite(region, .timeout = 120);

Test(region, plain_accesses_are_coherent_both_ways) {
    need_faults();
    Region region(test_page, Mode::faults);
    TestDevice card(region);
    for (uint64_t round = 1; round < 50; ++round) {
        std::atomic_ref(word_in(region, 0)) = round;
        cr_assert_eq(card.load(0), round);
        card.store(8, round);
        cr_assert_eq(std::atomic_ref(word_in(region, 8)).load(), round);
    }
}

Test(region, unshared_pages_and_shared_reads_never_fault) {
    need_faults();
    Region region(4 * test_page, Mode::faults);
    TestDevice card(region);
    word_in(region, 0) = 5;
    cr_assert_eq(card.load(0), 5);
    card.store(test_page, 6);
    std::ranges::fill(region.bytes().subspan(2 * test_page), std::byte{1});
    cr_expect_eq(std::atomic_ref(word_in(region, 0)).load(), 5);
    cr_expect_eq(region.count()["page_faults"], 0);
    cr_expect_eq(card.state(0), SOFTHFI_LINE_SHARED);
}

Test(region, a_fault_counts_the_snoops_of_its_page_apart) {
    need_faults();
    Region region(test_page, Mode::faults);
    TestDevice card(region);
    for (const uint64_t offset : {0, 64, 128})
        card.store(offset, 1);
    cr_expect_eq(std::atomic_ref(word_in(region, 64)).load(), 1);
    const CounterSet counts = region.count();
    cr_expect_eq(counts["snoops_for_host"], 1);
    cr_expect_eq(counts["snoops_for_page"], 2);
    cr_expect_eq(counts["SnpInv"], 3);
}

Test(region, a_sweep_after_a_stream_takes_few_faults) {
    need_faults();
    constexpr size_t size = size_t{8} << 20;
    Region region(size, Mode::faults);
    TestDevice card(region);
    const std::vector<std::byte> bytes = noise(size - 10);
    device_call(softhfi_device_store(card, SOFTHFI_TARGET_STREAMED, 3, bytes.data(), bytes.size()));
    cr_expect(std::ranges::equal(bytes, region.bytes().subspan(3, bytes.size())));
    cr_expect_lt(region.count()["page_faults"], 64);
}

Test(region, an_explicit_acquire_holds_exactly_its_lines_until_the_last_release) {
    Region region(test_page, Mode::explicit_acquire);
    TestDevice card(region);
    uint64_t *const word = &word_in(region, 64);
    card.store(64, 1);
    card.store(128, 2);
    region.acquire(word, 8, Access::write);
    region.acquire(word, 8, Access::write);
    cr_expect_eq(*word, 1);
    cr_expect_eq(card.state(128), SOFTHFI_LINE_MODIFIED);

    auto loaded = std::async(std::launch::async, [&] { return card.load(64); });
    cr_assert(eventually([&] { return region.count()["requests_delayed"] == 1; }));
    cr_expect_eq(card.load(0), 0, "the next line is not held");
    region.release(word, 8, Access::write);
    *word = 3;
    region.release(word, 8, Access::write);
    cr_expect_eq(loaded.get(), 3);
    cr_expect_eq(thrown_by([&] { region.release(word, 8, Access::write); }), EINVAL);
}

Test(region, threads_and_devices_that_share_a_line_lose_nothing) {
    for (const Mode mode : {Mode::explicit_acquire, Testbed::best_mode()})
        cr_expect_gt(contention(mode, 10)["RspIFwdM"], 10);
}

Test(region, eight_devices_share_a_line_and_a_ninth_is_refused) {
    Region region(test_page, Mode::explicit_acquire);
    std::deque<TestDevice> cards;
    for (unsigned count = 0; count < max_ports; ++count)
        cards.emplace_back(region).load(0);
    cr_expect_eq(thrown_by([&] { const TestDevice ninth(region); }), ENOSPC);
    cards[0].store(0, 1);
    cr_expect_eq(region.count()["SnpInv"], 7);
    cr_expect_eq(region.count(7)["SnpInv"], 1);
    cards.pop_front();
    cr_expect_eq(cards.emplace_back(region).load(0), 1, "a port can be used again");
}

Test(region, a_port_whose_device_never_comes_does_not_hang_the_host) {
    Region region(test_page, Mode::explicit_acquire);
    auto [ours, theirs] = socket_pair();
    const auto port = region.open_port(std::move(ours), {});
    cr_expect_eq(thrown_by([&] { port->wait_for_doorbell(Time(1000)); }), ETIMEDOUT);
    theirs = {};
    cr_expect_eq(thrown_by([&] { port->await_device(); }), ENOTCONN);
}

Test(region, a_program_that_never_starts_is_given_up_on_and_ended) {
    constexpr std::string_view script = "#!/bin/sh\nexec sleep 600\n";
    const Descriptor file(memfd_create("sleeper", 0));
    cr_assert_eq(write(file.get(), script.data(), script.size()), std::ssize(script));
    const accel::Options options{.program = "/proc/" + std::to_string(getpid()) + "/fd/" +
                                            std::to_string(file.get()),
                                 .start_limit = std::chrono::milliseconds(20)};
    struct NoJobs final : accel::Completions { // NOLINT(cppcoreguidelines-virtual-class-destructor)
        void complete(void * /*context*/, int /*error*/, const char * /*why*/) noexcept override {}
        void lines_lost(const char * /*why*/) noexcept override {}
    } completions;

    Region region(test_page, Mode::explicit_acquire);
    for (unsigned attempt = 0; attempt <= max_ports; ++attempt) // each gives its port back
        cr_expect_eq(
            thrown_by([&] { const accel::Accelerator late(region, options, completions); }),
            ETIMEDOUT);
    cr_expect_eq(thrown_by([&] { accel::list_accelerators(options.program, options.start_limit); }),
                 ETIMEDOUT);
    cr_expect_eq(waitpid(-1, nullptr, WNOHANG), -1, "a child is left");
}

Test(region, a_page_that_cannot_be_unmapped_is_refused_and_its_neighbours_are_not) {
    need_faults();
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    Region region(4 * page, Mode::faults);
    TestDevice card(region);
    std::byte *const locked = &region.bytes()[2 * page];
    word_in(region, 2 * page) = 1;
    if (syscall(SYS_mlock, locked, page) != 0) // the sanitizers' mlock() does nothing
        cr_skip_test("this system forbids locking memory");
    card.store(0, 2);
    card.store(page, 3);
    cr_expect_eq(thrown_by([&] { card.store(2 * page, 4); }), EIO);
    cr_expect_eq(card.load(2 * page), 1);

    syscall(SYS_munlock, locked, page);
    card.store(2 * page, 5);
    cr_expect_eq(std::atomic_ref(word_in(region, page)).load(), 3);
    cr_expect_eq(std::atomic_ref(word_in(region, 2 * page)).load(), 5);
}

Test(region, the_trace_has_a_line_for_each_message) {
    Region region(test_page, Mode::explicit_acquire);
    TestDevice card(region);
    const auto traced = [&](Trace::Format format, uint64_t offset) {
        const Descriptor file(memfd_create("trace", 0));
        region.trace(file.get(), format);
        card.load(offset);
        region.trace(-1, format);
        std::string text(1000, '\0');
        text.resize(pread(file.get(), text.data(), text.size(), 0));
        return text;
    };
    const std::string text = traced(Trace::Format::text, 128);
    cr_expect_eq(std::ranges::count(text, '\n'), 4, "%s", text.c_str());
    cr_expect_neq(text.find(" 0 D2H-Req RdShared 2 offset=128\n"), std::string::npos);
    cr_expect_neq(traced(Trace::Format::json, 64)
                      .find(R"("port":0,"channel":"H2D-Rsp","message":"GO-S","id":1})"),
                  std::string::npos);

    const Descriptor full(open("/dev/full", O_WRONLY));
    region.trace(full.get(), Trace::Format::text);
    cr_expect_eq(thrown_by([&] { region.trace(-1, Trace::Format::text); }), ENOSPC);
}

Test(region, a_trace_whose_file_blocks_does_not_hold_up_the_region) {
    constexpr uint64_t lines = 2000; // Their trace is several times what a pipe holds.
    std::array<int, 2> ends{};
    cr_assert_eq(pipe(ends.data()), 0);
    const Descriptor reader(ends[0]);
    Region region(lines * line_bytes, Mode::explicit_acquire);
    TestDevice card(region);
    region.trace(Descriptor(ends[1]).get(), Trace::Format::json);
    for (uint64_t line = 0; line < lines; ++line)
        card.load(line * line_bytes);

    std::thread stopper([&] { region.trace(-1, Trace::Format::json); });
    std::string text;
    std::array<char, 4096> block{};
    for (ssize_t size = 0; (size = read(reader.get(), block.data(), block.size())) > 0;)
        text.append(block.data(), size);
    stopper.join();
    uint64_t requests = 0;
    for (size_t at = 0; (at = text.find("RdShared", at + 1)) != std::string::npos;)
        ++requests;
    cr_expect_eq(requests, lines);
}

Test(region, sizes_and_ranges_are_checked) {
    for (const uint64_t size : {uint64_t{0}, Region::max_bytes + 1, UINT64_MAX})
        cr_expect_eq(thrown_by([&] { const Region region(size, Mode::explicit_acquire); }), EINVAL);
    Region region(test_page, Mode::explicit_acquire);
    const std::byte *base = region.bytes().data();
    cr_expect_eq(thrown_by([&] { region.acquire(base + 1, test_page, Access::read); }), EFAULT);
    cr_expect_eq(thrown_by([&] { region.acquire(base + 1, SIZE_MAX, Access::read); }), EFAULT);
    cr_expect_eq(thrown_by([&] { region.acquire(&region, 1, Access::read); }), EFAULT);
}
