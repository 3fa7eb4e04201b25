// Several hosts on one region: coherence among them and the devices, and what follows a death.
#include "prov/wire/local_socket.hpp"
#include "tests/prov/cxl/fixture.hpp"
#include "util/cxl/verify/host_process.hpp"
#include "util/cxl/verify/litmus.hpp"

#include <future>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {

std::array<Region::Mode, 2> both_modes() {
    return {Region::Mode::explicit_acquire, Testbed::best_mode()};
}

uint64_t load_on(RegionView &host, uint64_t offset) {
    uint64_t &word = word_in(host, offset);
    return touch(host, &word, 8, Access::read, [&] { return std::atomic_ref(word).load(); });
}

uint64_t add_on(RegionView &host, uint64_t offset, uint64_t amount) {
    uint64_t &word = word_in(host, offset);
    return touch(host, &word, 8, Access::write, [&] { return std::atomic_ref(word) += amount; });
}

void stop_process(pid_t pid) {
    kill(pid, SIGSTOP);
    siginfo_t stopped{};
    waitid(P_PID, pid, &stopped, WSTOPPED);
}

// The device has read line 0, has written 9 to line 0 of the second test page and given it back,
// and keeps a 9 in line 1 of the third.
void hold_some_lines(Region &region, TestDevice &card) {
    add_on(region, 0, 7);
    card.load(0);
    card.store(test_page, 9);
    device_call(softhfi_device_flush(card, test_page, 8));
    card.store(2 * test_page + 64, 9);
}

// A region's home and one device, in a process of their own. `work` runs once the handle is known.
class DoomedHome {
public:
    explicit DoomedHome(Region::Mode mode, const std::function<void(TestDevice &)> &work = {})
        : handle(handle_length, '\0') {
        std::array<int, 2> ends{};
        cr_assert_eq(pipe(ends.data()), 0);
        if (pid = fork(); pid == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            Region region(4 * test_page, mode);
            TestDevice card(region, {.cache_bytes = 1024});
            if (!work)
                hold_some_lines(region, card);
            if (write(ends[1], region.handle().data(), handle_length) > 0)
                work ? work(card) : static_cast<void>(pause());
            _exit(1);
        }
        close(ends[1]);
        cr_assert_eq(read(Descriptor(ends[0]).get(), handle.data(), handle_length), handle_length);
    }
    void die() const {
        kill(pid, SIGKILL);
        waitpid(pid, nullptr, 0);
    }

    std::string handle;
    pid_t pid = 0;
};

} // namespace

TestSuite(hosts, .timeout = 120);

Test(hosts, the_litmus_tests_pass_on_two_hosts_and_two_devices_and_fail_without_snoops) {
    for (const Region::Mode mode : both_modes()) {
        for (const LitmusResult &result : litmus_across_hosts(mode, 100, {}))
            cr_expect_eq(result.forbidden_seen, 0, "%s", result.name);
        unsigned forbidden = 0;
        for (const LitmusResult &result : litmus_across_hosts(mode, 30, {.snoops = false}))
            forbidden += result.forbidden_seen;
        cr_expect_gt(forbidden, 0);
    }
}

Test(hosts, a_late_host_sees_what_devices_hold_already) {
    for (const Region::Mode mode : both_modes()) {
        Region region(3 * test_page, mode);
        TestDevice card(region);
        add_on(region, 0, 1);
        card.load(0);
        card.store(test_page, 2);
        AttachedRegion late(region.handle());
        cr_expect(late.mode() == mode && late.bytes().size() == region.bytes().size());
        cr_expect_eq(load_on(late, 0), 1);
        cr_expect_eq(card.state(0), SOFTHFI_LINE_SHARED, "a load leaves the device its copy");
        cr_expect_eq(load_on(late, test_page), 2);
        add_on(late, 0, 2);
        cr_expect_eq(card.load(0), 3);
        add_on(late, 2 * test_page, 4);
        cr_expect_eq(load_on(region, 2 * test_page), 4);
        cr_expect_eq(late.count()["attached_hosts"], 1);
        cr_expect_eq(late.count(0)["RdShared"], 2);
        cr_expect_eq(thrown_by([&] { late.count(1); }), ENOENT);
    }
}

Test(hosts, three_hosts_and_two_devices_that_share_lines_lose_nothing) {
    constexpr uint64_t rounds = 300;
    constexpr uint64_t counters = 3;
    // The hosts go on until the devices have finished, so a starved device would never let them.
    const auto add_until_told = [](RegionView &host, uint64_t /*question*/) {
        uint64_t added = 0;
        for (; load_on(host, 8) < 2; ++added) {
            for (uint64_t counter = 0; counter < counters; ++counter)
                add_on(host, counter * test_page, 1);
            std::this_thread::yield();
        }
        return added;
    };
    for (const Region::Mode mode : both_modes()) {
        HostProcess second(add_until_told);
        HostProcess third(add_until_told);
        Testbed bed({.devices = 2, .mode = mode}, [](softhfi_device *device, unsigned) {
            answer_doorbells(device, [&](uint64_t) {
                for (uint64_t step = 0; step < rounds * counters; ++step)
                    device_call(softhfi_device_atomic(device, SOFTHFI_ATOMIC_ADD,
                                                      step % counters * test_page, 8, 1, nullptr));
                return device_call(
                    softhfi_device_atomic(device, SOFTHFI_ATOMIC_ADD, 8, 8, 1, nullptr));
            });
        });
        for (HostProcess *host : {&second, &third}) {
            host->attach(bed.region());
            host->ring(0);
        }
        bed.port(0).ring(0);
        bed.port(1).ring(0);
        uint64_t total = 2 * rounds + add_until_told(bed.region(), 0);
        total += second.answer() + third.answer();
        for (uint64_t counter = 0; counter < counters; ++counter)
            cr_expect_eq(load_on(bed.region(), counter * test_page), total);
    }
}

Test(hosts, a_stream_crosses_from_one_host_through_a_device_to_another) {
    need_faults();
    constexpr size_t size = size_t{4} << 20;
    Region region(2 * size, Region::Mode::faults);
    AttachedRegion writer(region.handle());
    AttachedRegion reader(writer.handle());
    TestDevice card(region);
    for (const uint64_t seed : {1, 2}) {
        const std::vector<std::byte> bytes = noise(size, seed);
        std::vector<std::byte> copy(size);
        std::ranges::copy(bytes, writer.bytes().begin());
        device_call(softhfi_device_load(card, SOFTHFI_TARGET_STREAMED, 0, copy.data(), size));
        device_call(softhfi_device_store(card, SOFTHFI_TARGET_CACHED, size, copy.data(), size));
        cr_expect(std::ranges::equal(bytes, reader.bytes().last(size)));
        cr_expect(std::ranges::equal(bytes, region.bytes().last(size)));
    }
}

Test(hosts, the_largest_region_is_coherent_from_end_to_end) {
    need_faults();
    Region region(Region::max_bytes, Region::Mode::faults);
    AttachedRegion other(region.handle());
    TestDevice card(region);
    for (const uint64_t offset : {uint64_t{0}, Region::max_bytes / 2, Region::max_bytes - 8}) {
        add_on(other, offset, 1);
        card.store(offset, card.load(offset) + 1);
        cr_expect_eq(load_on(other, offset), 2);
    }
}

Test(hosts, a_host_that_dies_gives_up_what_it_acquired_and_keeps_its_stores) {
    for (const Region::Mode mode : both_modes()) {
        HostProcess doomed([](AttachedRegion &host, uint64_t value) {
            host.acquire(&word_in(host, 0), 8, Access::write);
            return word_in(host, 0) = value;
        });
        Region region(test_page, mode);
        doomed.attach(region);
        doomed.ask(5);
        TestDevice card(region);
        auto loaded = std::async(std::launch::async, [&] { return card.load(0); });
        cr_assert(eventually([&] { return region.count()["requests_delayed"] == 1; }));
        cr_expect_eq(thrown_by([&] { region.release(&word_in(region, 0), 8, Access::write); }),
                     EINVAL, "it is not this host's to release");
        doomed.kill();
        cr_expect_eq(loaded.get(), 5);
        cr_expect(region.poisoned().empty() && region.count()["attached_hosts"] == 0);
    }
}

Test(hosts, a_stopped_host_is_waited_for_until_it_goes_on_or_dies) {
    need_faults();
    HostProcess other([](AttachedRegion &host, uint64_t offset) { return load_on(host, offset); });
    constexpr uint64_t pages = 1000; // Their orders are more than a socket holds.
    Region region(pages * test_page, Region::Mode::faults);
    other.attach(region);
    TestDevice card(region);
    for (uint64_t page = 1; page < pages; ++page)
        card.store(page * test_page, page);
    stop_process(other.pid());
    for (uint64_t page = 1; page < pages; ++page)
        cr_assert_eq(load_on(region, page * test_page), page);

    for (const bool dies : {false, true}) {
        const uint64_t offset = dies ? test_page : 0;
        const uint64_t delayed = region.count()["requests_delayed"];
        auto stored = std::async(std::launch::async, [&] { card.store(offset, 77); });
        cr_assert(eventually([&] { return region.count()["requests_delayed"] > delayed; }));
        cr_expect_eq(card.state(offset), SOFTHFI_LINE_INVALID);
        kill(other.pid(), dies ? SIGKILL : SIGCONT);
        stored.get();
        cr_expect_eq(dies ? load_on(region, offset) : other.ask(offset), 77);
        if (!dies)
            stop_process(other.pid());
    }
}

Test(hosts, a_home_that_dies_leaves_poison_on_exactly_the_lines_that_devices_owned) {
    constexpr uint64_t lost = 2 * test_page + 64;
    for (const Region::Mode mode : both_modes()) {
        const DoomedHome home(mode);
        AttachedRegion host(home.handle);
        stop_process(home.pid);
        auto acquired = std::async(std::launch::async, [&] {
            return thrown_by([&] { host.acquire(&word_in(host, lost), 8, Access::read); });
        });
        auto loaded = std::async(std::launch::async, [&] { return add_on(host, test_page, 1); });
        cr_expect(loaded.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
        home.die();
        cr_expect_eq(acquired.get(), EIO);
        cr_expect_eq(loaded.get(), 10);
        cr_expect(host.poisoned() == std::vector{lost});
        cr_expect_eq(add_on(host, 0, 1), 8);
        cr_expect_eq(thrown_by([&] { host.count(); }), ENOTCONN);
        cr_expect_eq(thrown_by([&] { const AttachedRegion late(home.handle); }), ENOENT);
        if (mode == Region::Mode::faults)
            cr_expect(!plain_load(word_in(host, lost)));
        host.clear_poison(&word_in(host, lost), 8);
        cr_expect_eq(add_on(host, lost, 1), 1);
    }
}

Test(hosts, a_home_that_is_killed_at_any_moment_leaves_each_line_fresh_or_poisoned) {
    constexpr uint64_t lines = 4 * test_page / line_bytes;
    constexpr size_t record_bytes = (lines + 1) * sizeof(uint64_t);
    for (uint64_t seed = 0; seed < 20; ++seed) {
        // The last value that the device stored in each line, and then how many stores it has made.
        auto *const stored = static_cast<uint64_t *>(
            mmap(nullptr, record_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
        const DoomedHome home(both_modes()[seed % 2], [&](TestDevice &card) {
            Rng rng(seed);
            for (uint64_t value = 1;; ++value) {
                const uint64_t line = rng.below(lines);
                card.store(line * line_bytes, value,
                           rng.below(4) == 0 ? SOFTHFI_TARGET_STREAMED : SOFTHFI_TARGET_CACHED);
                std::atomic_ref(stored[line]).store(value);
                std::atomic_ref(stored[lines]).store(value);
            }
        });
        AttachedRegion host(home.handle);
        cr_assert(eventually([&] { return std::atomic_ref(stored[lines]) > 100 + 10 * seed; }));
        home.die();
        const std::vector<uint64_t> poisoned = host.poisoned();
        cr_expect(!poisoned.empty() && poisoned.size() < 40, "about the cache's 16 lines");
        host.clear_poison(host.bytes().data(), host.bytes().size());
        for (uint64_t line = 0; line < lines; ++line)
            cr_assert(word_in(host, line * line_bytes) >= stored[line] ||
                          std::ranges::binary_search(poisoned, line * line_bytes),
                      "seed %d", static_cast<int>(seed));
        munmap(stored, record_bytes);
    }
}

Test(hosts, a_home_that_closes_first_leaves_the_others_all_that_devices_wrote) {
    for (const Region::Mode mode : both_modes()) {
        HostProcess other([](AttachedRegion &host, uint64_t offset) {
            return load_on(host, offset) + host.poisoned().size();
        });
        {
            auto region = std::make_unique<Region>(test_page, mode);
            other.attach(*region);
            auto [ours, theirs] = socket_pair();
            region->open_port(std::move(ours), {});
            softhfi_device *device = nullptr;
            device_call(softhfi_device_open(fcntl(theirs.get(), F_DUPFD, 0), nullptr, &device));
            const uint64_t value = 6;
            device_call(softhfi_device_store(device, SOFTHFI_TARGET_CACHED, 64, &value, 8));
            region.reset();
            softhfi_device_close(device);
        }
        cr_expect_eq(other.ask(64), 6);
    }
}

Test(hosts, a_homes_last_message_arrives_though_it_left_another_unread) {
    const Descriptor events(epoll_create1(EPOLL_CLOEXEC));
    std::array<int, 2> ends{};
    cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()), 0);
    HostChannel host(Descriptor{ends[0]}, events.get(), 0);
    host.send({.kind = HostMessage::Kind::release});
    HostChannel(Descriptor{ends[1]}, events.get(), 1).send({.kind = HostMessage::Kind::job_done});
    unsigned received = 0;
    cr_assert(eventually([&] {
        return !host.exchange([&](const HostMessage &, std::string_view) { ++received; });
    }));
    cr_expect_eq(received, 1);
}

Test(hosts, a_dead_devices_poison_reaches_every_host_and_any_can_clear_it) {
    constexpr uint64_t lines = 2000; // more than one message lists
    for (const Region::Mode mode : both_modes()) {
        Testbed bed({.mode = mode}, [](softhfi_device *device, unsigned) {
            answer_doorbells(device, [&](uint64_t) {
                const std::vector<std::byte> bytes = noise(lines * line_bytes);
                return device_call(softhfi_device_store(device, SOFTHFI_TARGET_CACHED, 0,
                                                        bytes.data(), bytes.size()));
            });
        });
        AttachedRegion second(bed.region().handle());
        AttachedRegion third(bed.region().handle());
        bed.ask(0, 0);
        kill(bed.pid(0), SIGKILL);
        bed.join(0);
        cr_expect(third.poisoned().size() == lines && second.poisoned() == bed.region().poisoned());
        cr_expect_eq(thrown_by([&] { second.acquire(&word_in(second, 0), 8, Access::read); }), EIO);
        for (RegionView *clearing : std::array<RegionView *, 2>{&third, &bed.region()}) {
            const uint64_t offset = clearing == &third ? 0 : test_page;
            if (mode == Region::Mode::faults)
                cr_expect(!plain_load(word_in(second, offset)));
            clearing->clear_poison(&word_in(*clearing, offset), test_page);
            cr_expect_eq(load_on(second, offset), 0);
        }
        TestDevice card(bed.region());
        card.store(0, 5);
        cr_expect_eq(load_on(second, 0), 5, "the page is coherent again");
    }
}

Test(hosts, a_page_that_an_attached_host_has_locked_stays_coherent) {
    need_faults();
    Region region(test_page, Region::Mode::faults);
    AttachedRegion other(region.handle());
    TestDevice card(region);
    add_on(other, 0, 1);
    if (syscall(SYS_mlock, other.bytes().data(), 8) != 0)
        cr_skip_test("this system forbids locking memory");
    card.store(0, 2);
    cr_expect_eq(load_on(other, 0), 2);
}

Test(hosts, a_wrong_handle_and_a_home_that_cannot_answer_are_clear_errors) {
    const DoomedHome home(Region::Mode::explicit_acquire);
    const auto attach = [](const std::string &handle, Time limit = std::chrono::seconds(60)) {
        return thrown_by([&] { const AttachedRegion host(handle, limit); });
    };
    for (const std::string &wrong : {std::string(), home.handle + '\n', std::string(5000, 'x'),
                                     home.handle.substr(0, handle_length - 1) + 'G'})
        cr_expect_eq(attach(wrong), EINVAL);
    stop_process(home.pid);
    cr_expect_eq(attach(home.handle, std::chrono::milliseconds(20)), ETIMEDOUT);
    kill(home.pid, SIGCONT);
    cr_expect_eq(attach(home.handle), 0);

    // Each host costs the home a descriptor.
    const rlimit few{64, 64};
    cr_assert_eq(prlimit(home.pid, RLIMIT_NOFILE, &few, nullptr), 0);
    std::deque<AttachedRegion> crowd;
    int error = 0;
    while (error == 0 && crowd.size() < few.rlim_cur)
        error = thrown_by([&] { crowd.emplace_back(home.handle); });
    cr_expect_eq(error, EMFILE);
    cr_expect_eq(load_on(crowd.back(), 0), 7);
    home.die();
}

Test(hosts, another_user_is_refused_at_both_ends) {
    constexpr uid_t nobody = 65534;
    if (geteuid() != 0)
        cr_skip_test("only root can become another user");
    const DoomedHome home(Region::Mode::explicit_acquire);
    cr_assert_eq(seteuid(nobody), 0);
    const int error = thrown_by([&] { const AttachedRegion host(home.handle); });
    // A program that does not check the home's user is still given no memory.
    const Descriptor socket = wire::connect_locally(home.handle);
    cr_assert(seteuid(0) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    cr_expect_eq(error, EACCES);
    HostMessage welcome;
    std::array<Descriptor, 2> files;
    cr_assert(eventually([&] {
        return wire::receive_locally(socket, std::as_writable_bytes(std::span(&welcome, 1)), files)
                   .size > 0;
    }));
    cr_expect(welcome.error == EACCES && !files[0] && !files[1]);
    home.die();
}
