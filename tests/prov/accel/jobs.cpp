// Regions and accelerators from outside, through <rdma/fi_ext_softhfi.h>.
#include "tests/prov/accel/cxl_host.hpp"
#include "tests/support/one_sided.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>
#include <poll.h>
#include <rdma/fi_ext_softhfi.h>
#include <softhfi/device.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

pid_t pid_of(softhfi_accel *accel) {
    return accel->pid;
}

SCENARIO(accel, a_job_gets_its_input_and_gives_its_result_over_the_link, auto_wire) {
    const Host host;
    const softhfi_port_attr port{.size = sizeof port, .error_rate = 0.01};
    const auto accel = host.open({.cache_bytes = 512, .port = &port});
    const Bytes bytes = pattern(half, 1);
    ok(host.cxl->acquire(host.region, host.base, half, FI_WRITE));
    std::ranges::copy(bytes, host.base);
    host.release();
    require_eq(host.copy(accel).succeeds().flags, SOFTHFI_JOB);
    ok(host.cxl->acquire(host.region, host.base + half, half, FI_READ));
    require_same({host.base + half, half}, bytes);
    require_ge(host.counter("h2d_data"), half / 64);
    require_eq(host.counter("d2h_data"), half / 64);
    require_ge(host.counter("replays"), 1);
    const std::string maps = read_file("/proc/" + std::to_string(pid_of(accel)) + "/maps");
    require(maps.find("softhfi-cxl-region") == std::string::npos, "the device maps no region");
}

SCENARIO(accel, every_listed_accelerator_opens_and_no_other, auto_wire) {
    const Host host;
    std::array<softhfi_accel_info, 16> listed{};
    size_t count = listed.size();
    ok(host.cxl->accel_list(listed.data(), &count));
    require_eq(listed[0].name, "cpu");
    require_ge(count, 2);
    for (const softhfi_accel_info &info : std::span(listed).first(std::min(count, listed.size()))) {
        require_contains(info.kernels, "pairs");
        const auto accel = host.open({.name = info.name});
        host.submit(accel, "empty").succeeds();
    }
    Owned<softhfi_accel> none;
    require_contains(
        stderr_of([&] { require_error(host.try_open(none, {.name = "abacus"}), FI_ENODEV); }),
        "no accelerator \"abacus\"");
    require_error(host.try_open(none, {.program = "/no/such/program"}), FI_ENOENT);
    const softhfi_port_attr crooked{.size = sizeof crooked, .lanes = 3};
    require_error(host.try_open(none, {.port = &crooked}), FI_EINVAL);
    require_contains(host.cxl->last_error(), "lanes");
    require_eq(static_cast<softhfi_accel *>(host.open())->port, 0); // none of those kept a port
}

SCENARIO(accel, a_bad_job_gives_an_error_completion_and_the_next_one_runs, auto_wire) {
    const Host host;
    const auto accel = host.open();
    uint8_t outside = 0;
    const auto refused = [&](const char *kernel, const std::vector<iovec> &buffers, int error,
                             const char *reason) {
        require_contains(host.submit(accel, kernel, buffers).fails_with(error).explanation, reason);
    };
    refused("empty", {{&outside, 1}}, FI_EINVAL, "not within the region");
    refused("empty", {{host.base + 1, 2 * half}}, FI_EINVAL, "not within the region");
    refused("empty", {{host.base + 1, SIZE_MAX}}, FI_EINVAL, "not within the region");
    refused("empty", std::vector<iovec>(17), FI_EINVAL, "at most 16");
    refused("copy", {{host.base, 1}}, FI_EINVAL, "two buffers");
    refused("sort", {}, FI_ENOSYS, "no kernel named \"sort\"");
    refused(std::string(100, 'x').c_str(), {}, FI_EINVAL, "31 characters");
    host.copy(accel).succeeds();
}

SCENARIO(accel, jobs_are_cancelled_whether_running_or_queued, auto_wire) {
    const Host host;
    const auto accel = host.open();
    Operation &running = host.stuck_copy(accel);
    Operation &queued = host.submit(accel, "empty");
    Operation &kept = host.submit(accel, "empty");
    ok(host.cxl->cancel(accel, &running));
    ok(host.cxl->cancel(accel, &queued));
    host.release();
    running.fails_with(FI_ECANCELED);
    queued.fails_with(FI_ECANCELED);
    kept.succeeds();
    require_error(host.cxl->cancel(accel, &kept), FI_ENOENT);
    host.copy(accel).succeeds();
}

SCENARIO(accel, a_crash_ends_every_job_of_a_full_queue_and_spares_the_region, auto_wire) {
    const Host host;
    const auto accel = host.open();
    std::vector<Operation *> jobs{&host.stuck_copy(accel)};
    while (jobs.size() < 256)
        jobs.push_back(&host.submit(accel, "empty"));
    const softhfi_job another{sizeof another, "empty"};
    require_error(host.cxl->submit(accel, &another), FI_EAGAIN);
    sys(kill(pid_of(accel), SIGKILL));
    for (const Operation *job : jobs)
        job->fails_with(FI_ECONNRESET);
    require_error(host.cxl->submit(accel, &another), FI_ENOTCONN);
    host.release();
    const auto replacement = host.open();
    host.copy(replacement).succeeds();
    require_eq(host.counter("poisoned_lines"), 0);
}

SCENARIO(accel, the_device_goes_with_the_users_process_even_in_a_job, auto_wire) {
    Process user([](Link &parent) {
        const Host host;
        const auto accel = host.open();
        host.stuck_copy(accel);
        parent.put(pid_of(accel));
        sleep_forever();
    });
    pollfd device{static_cast<int>(sys(syscall(SYS_pidfd_open, user.get<pid_t>(), 0))), POLLIN, 0};
    user.kill();
    require_eq(poll(&device, 1, patience_ms), 1);
}

SCENARIO(accel, an_idle_device_never_runs_and_a_stopped_one_still_closes, auto_wire) {
    const Host host;
    auto accel = host.open();
    const pid_t pid = pid_of(accel);
    host.copy(accel).succeeds();
    clockid_t clock = 0;
    ok(clock_getcpuclockid(pid, &clock));
    const auto used_ns = [&] {
        timespec used{};
        sys(clock_gettime(clock, &used));
        return used.tv_sec * 1'000'000'000 + used.tv_nsec;
    };
    wait_until(
        [&] {
            const int64_t before = used_ns();
            sleep_ms(200);
            return used_ns() == before;
        },
        "the device to use no time at all");
    sys(kill(pid, SIGSTOP));
    ok(accel.close());
    require(kill(pid, 0) != 0, "it has been reaped");
}

// The example's device adds up 1 to 100, and keeps the modified total in its cache.
Owned<softhfi_accel> sum_on_example_device(const Host &host) {
    auto accel = host.open({.program = device_program("example_device").c_str()});
    const std::span numbers(reinterpret_cast<uint64_t *>(host.base), 100);
    ok(host.cxl->acquire(host.region, host.base, half, FI_WRITE));
    std::iota(numbers.begin(), numbers.end(), 1);
    host.release();
    host.submit(accel, "sum", {{host.base, numbers.size_bytes()}, {host.base + half, 8}})
        .succeeds();
    return accel;
}

SCENARIO(accel, closing_keeps_the_results_that_are_still_in_its_cache, auto_wire) {
    const Host host;
    auto accel = sum_on_example_device(host);
    for (unsigned count = 0; count < 100; ++count) { // Some of these end during the close.
        const softhfi_job job{sizeof job, "sum"};
        ok(host.cxl->submit(accel, &job));
    }
    ok(accel.close());
    require_eq(host.counter("poisoned_lines"), 0);
    require_eq(*reinterpret_cast<uint64_t *>(host.base + half), 5050);
}

SCENARIO(accel, a_death_that_loses_a_completed_jobs_result_reaches_the_queue, auto_wire) {
    const Host host;
    const auto accel = sum_on_example_device(host);
    kill_device(accel);
    require_error(host.cxl->acquire(host.region, host.base + half, 8, FI_READ), FI_EIO);
    fi_cq_tagged_entry entry{};
    require_error(fi_cq_read(host.endpoint.cq(), &entry, 1), FI_EAVAIL);
    std::array<char, 256> text{};
    fi_cq_err_entry error{.err_data = text.data(), .err_data_size = text.size() - 1};
    require_eq(fi_cq_readerr(host.endpoint.cq(), &error, 0), 1);
    require_eq(error.err, FI_EIO);
    require(error.op_context == nullptr && error.flags == 0, "it is not a job's");
    require_contains(text.data(), "poisoned: 1");
}

SCENARIO(accel, system_calls_work_without_privilege_once_a_job_has_completed, auto_wire) {
    const Host host(0);
    const auto accel = host.open();
    const int file = sys(memfd_create("test", 0));
    for (const unsigned serial : {1U, 2U}) {
        Bytes bytes = pattern(half, serial);
        require_eq(pwrite(file, bytes.data(), half, 0), half);
        require_eq(pread(file, host.base, half, 0), half);
        host.copy(accel).succeeds();
        require_eq(pwrite(file, host.base + half, half, half), half);
        require_eq(pread(file, bytes.data(), half, half), half);
        require_same({bytes.data(), half}, pattern(half, serial));
    }
}

SCENARIO(regions, close_in_order_and_are_inert_in_a_forked_child, auto_wire) {
    Host host;
    const auto accel = host.open();
    require_error(host.region.close(), FI_EBUSY);
    in_a_child([&] {
        require_error(host.cxl->acquire(host.region, host.base, 1, FI_READ), FI_EOPBADSTATE);
        ok(fi_close(accel.id()));
    });
    host.copy(accel).succeeds();
}

SCENARIO(regions, without_userfaultfd_creation_says_so_and_explicit_ones_work, auto_wire) {
    deny_system_calls({SYS_userfaultfd}, EPERM);
    const Host host;
    const softhfi_region_attr attr{sizeof attr, half};
    softhfi_region *none = nullptr;
    require_error(host.cxl->region_open(host.endpoint.domain().domain, &attr, &none), FI_EPERM);
    require_contains(host.cxl->last_error(), "SOFTHFI_REGION_EXPLICIT");
    const auto accel = host.open();
    host.copy(accel).succeeds();
}

SCENARIO(regions, wrong_arguments_are_refused, auto_wire) {
    const Host host;
    const auto open = [&](const void *attr) {
        Owned<softhfi_region> region;
        return host.cxl->region_open(host.endpoint.domain().domain,
                                     static_cast<const softhfi_region_attr *>(attr), region.out());
    };
    using Words = std::array<uint64_t, 4>; // size, length, flags, and a field from the future
    ok(open(Words{32, 1, SOFTHFI_REGION_EXPLICIT, 0}.data()));
    require_error(open(Words{32, 1, SOFTHFI_REGION_EXPLICIT, 1}.data()), FI_E2BIG);
    require_error(open(Words{0, 1}.data()), FI_EINVAL);
    require_error(open(Words{24, 0}.data()), FI_EINVAL);
    require_error(open(Words{24, 1, 2}.data()), FI_EINVAL);
    require_error(open(nullptr), FI_EINVAL);
    require_error(host.cxl->acquire(host.region, host.base, 1, FI_SEND), FI_EINVAL);
    require_error(host.cxl->acquire(nullptr, host.base, 1, FI_READ), FI_EINVAL);
    require_error(host.cxl->port_ring(host.region, -1, 0), FI_ENOENT);
    require_error(host.cxl->trace(host.region, 9999, SOFTHFI_TRACE_TEXT), FI_EBADF);
    void *ops = nullptr;
    require_error(fi_open_ops(host.endpoint.domain().domain.id(), "other", 0, &ops, nullptr),
                  FI_ENOSYS);
}

SCENARIO(regions, a_forked_device_is_reached_through_its_port_until_it_dies, auto_wire) {
    const Host host;
    int port = -1;
    int fd = -1;
    ok(host.cxl->port_open(host.region, nullptr, &port, &fd));
    Process child([&](Link & /*parent*/) {
        const softhfi_device_attr attr{.size = sizeof attr, .memory_bytes = 4096};
        softhfi_device *device = nullptr;
        uint64_t value = 0;
        ok(softhfi_device_open(fd, &attr, &device));
        ok(softhfi_device_wait(device, &value, -1));
        ok(softhfi_device_load(device, SOFTHFI_TARGET_MEMORY, value, &value, sizeof value));
        ok(softhfi_device_store(device, SOFTHFI_TARGET_CACHED, 192, &value, sizeof value));
        ok(softhfi_device_ring(device, value));
        sleep_forever();
    }); // our copy of fd stays open, and must not hide the death
    uint64_t value = 42;
    ok(host.cxl->port_write(host.region, port, SOFTHFI_SPACE_MEMORY, 8, &value, sizeof value));
    ok(host.cxl->port_ring(host.region, port, 8));
    ok(host.cxl->port_wait(host.region, port, &value, patience_ms));
    require_eq(value, 42);
    uint16_t vendor = 0;
    ok(host.cxl->port_read(host.region, port, SOFTHFI_SPACE_CONFIG, 0x104, &vendor, sizeof vendor));
    require_eq(vendor, 0x1E98);
    const softhfi_arbiter_attr arbiter{sizeof arbiter, 2, 5, SOFTHFI_POWER_L2, SOFTHFI_POWER_L1};
    ok(host.cxl->port_arbiter(host.region, port, &arbiter));
    require_eq(host.counter("links_in_l1", port), 1);

    child.kill();
    size_t count = 1;
    ok(host.cxl->poisoned(host.region, &value, &count));
    require(count == 1 && value == 192, "its modified line is poisoned");
    require_error(host.cxl->acquire(host.region, host.base, half, FI_READ), FI_EIO);
    const auto accel = host.open();
    host.copy(accel).fails_with(FI_EIO);
    ok(host.cxl->clear_poison(host.region, host.base, half));
    host.copy(accel).succeeds();
    ok(host.cxl->port_close(host.region, port));
}

// Each time, the device has just left the first half write-protected and the second half unmapped.
SCENARIO(regions, serve_as_send_receive_and_rma_buffers, every_wire) {
    const Options options{.caps = one_sided_caps};
    Process peer([&](Link &parent) {
        const Endpoint bob(options);
        const Name alice = parent.exchange(bob);
        for (const size_t size : protocol_sizes) {
            bob.deliver(alice, {.size = size});
            bob.expect({.size = size});
            const auto key = parent.get<uint64_t>();
            write_to(bob, {alice, key, 0}, {.size = size, .serial = 1, .flags = delivered})
                .succeeds();
            parent.notify();
            parent.await();
            const Operation &read = read_from(bob, {alice, key, half}, size);
            read.succeeds();
            read.buffer.require_holds(Message{.size = size, .serial = 1}.payload());
            parent.notify();
        }
    });
    const Host host(0, options);
    const Endpoint &alice = host.endpoint;
    const fi_addr_t bob = alice.address_of(peer.exchange(alice));
    int port = -1;
    int fd = -1;
    softhfi_device *device = nullptr;
    ok(host.cxl->port_open(host.region, nullptr, &port, &fd));
    ok(softhfi_device_open(fd, nullptr, &device));
    const auto copy = [&] { // A job would not do, since its end lifts the protection.
        Bytes bytes(half);
        ok(softhfi_device_load(device, SOFTHFI_TARGET_STREAMED, 0, bytes.data(), half));
        ok(softhfi_device_store(device, SOFTHFI_TARGET_STREAMED, half, bytes.data(), half));
    };
    const Owned<fid_mr> window = expose(alice, host.base, 2 * half);
    for (const size_t size : protocol_sizes) {
        const Trace trace("size", size);
        copy();
        Operation &received = alice.queue().new_operation();
        ok(fi_trecv(alice.ep(), host.base, size, nullptr, bob, 0, 0, &received));
        received.succeeds();
        copy();
        Operation &sent = alice.queue().new_operation();
        post([&] { return fi_tsend(alice.ep(), host.base + half, size, nullptr, bob, 0, &sent); });
        sent.succeeds();

        peer.put(fi_mr_key(window));
        peer.await();
        copy();
        peer.notify();
        peer.await();
    }
    peer.join();
    ok(softhfi_device_close(device));
}

SCENARIO(regions, the_manual_names_every_counter, auto_wire) {
    const char *source = std::getenv("SOURCE_DIR");
    if (source == nullptr)
        skip("SOURCE_DIR is not set");
    const std::string manual = read_file(source + std::string("/man/softhfi_cxl.7.md"));
    const Host host;
    const auto accel = host.open();
    require_ge(host.counters().size(), 60);
    for (const softhfi_counter &counter : host.counters())
        require(manual.find('`' + std::string(counter.name) + '`') != std::string::npos,
                std::string("the manual has ") + counter.name);
}

} // namespace
} // namespace softhfi::test
