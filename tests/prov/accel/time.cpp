// The modelled time of jobs and ports, through <rdma/fi_ext_softhfi.h>.
#include "tests/prov/accel/cxl_host.hpp"

#include <cmath>
#include <cstring>
#include <random>
#include <softhfi/device.h>

namespace softhfi::test {
namespace {

// The default link's figures, worked out from its inputs.
constexpr double flit_ns = 68 * 8 * 130.0 / 128 / (16 * 32);
constexpr double crossing_ns = 21 + 15.0 / 2;
constexpr double miss_ns = 110 + 2 * crossing_ns + 3 * flit_ns;
constexpr double empty_job_ns = 2 * crossing_ns + miss_ns + 6 * flit_ns; // its record is 7 lines

void require_near(double ns, double expected_ns, double share = 0.01, Where where = Where()) {
    require(std::abs(ns - expected_ns) <= share * std::abs(expected_ns),
            std::to_string(ns) + " ns is near " + std::to_string(expected_ns), where);
}

void require_above(double ns, double least_ns, Where where = Where()) {
    require(ns > least_ns, std::to_string(ns) + " ns is above " + std::to_string(least_ns), where);
}

softhfi_time time_of(const Host &host, softhfi_accel *accel, Operation &job) {
    job.succeeds();
    softhfi_time time{sizeof time};
    ok(host.cxl->job_time(accel, &job, &time));
    require_near(time.latency_ns + time.transfer_ns + time.requests_ns + time.credits_ns +
                     time.snoops_ns + time.evictions_ns + time.retries_ns + time.dma_ns +
                     time.compute_ns,
                 time.total_ns, 0);
    return time;
}

softhfi_time time_of_copy(softhfi_port_attr port) {
    const Host host;
    port.size = sizeof port;
    const auto accel = host.open({.port = &port});
    const Bytes bytes = pattern(half, 1);
    std::ranges::copy(bytes, host.base);
    const softhfi_time time = time_of(host, accel, host.copy(accel));
    require_same({host.base + half, half}, bytes);
    return time;
}

SCENARIO(modelled_time, an_unmodified_device_pays_for_its_misses_and_for_the_hosts_snoop,
         auto_wire) {
    const Host host;
    const auto accel = host.open({.program = device_program("example_device").c_str()});
    const auto sum = [&] {
        return time_of(host, accel,
                       host.submit(accel, "sum", {{host.base, 64}, {host.base + half, 8}}));
    };
    require_near(sum().total_ns, empty_job_ns + 2 * miss_ns);
    require_near(sum().total_ns, empty_job_ns);

    ok(host.cxl->acquire(host.region, host.base, 64, FI_WRITE));
    ok(host.cxl->release(host.region, host.base, 64, FI_WRITE));
    require_near(sum().total_ns, empty_job_ns + miss_ns);
    softhfi_time port{sizeof port};
    ok(host.cxl->port_time(host.region, static_cast<softhfi_accel *>(accel)->port, &port));
    require_near(port.snoops_ns, 2 * (crossing_ns + flit_ns));
    require_near(port.total_ns, 3 * (empty_job_ns + miss_ns) + port.snoops_ns);
}

SCENARIO(modelled_time, each_input_of_the_port_shows_under_its_cause, auto_wire) {
    const softhfi_time usual = time_of_copy({});
    require_near(usual.transfer_ns, half / 64.0 * (17 + 21) / 16 * flit_ns);
    require_near(usual.requests_ns + usual.credits_ns + usual.retries_ns + usual.dma_ns, 0, 0);
    require_near(time_of_copy({.lanes = 4}).transfer_ns, 4 * usual.transfer_ns);
    require_above(time_of_copy({.requests = 4}).requests_ns, 10 * usual.total_ns);
    require_above(time_of_copy({.credits = 2}).credits_ns, 10 * usual.total_ns);
    require_above(time_of_copy({.error_rate = 0.05}).retries_ns, usual.total_ns);

    // The record, two reads and two writes each wait for memory, and cross the link 2 or 4 times.
    // The two signals cross it once.
    require_near(time_of_copy({.memory_ns = 210}).latency_ns - usual.latency_ns, 5 * 100);
    require_near(time_of_copy({.port_ns = 31}).latency_ns - usual.latency_ns, 16 * 10);
    require_near(time_of_copy({.wire_ns = 25}).latency_ns - usual.latency_ns, 16 * 5);
    require_near(time_of_copy({.flags = SOFTHFI_PORT_PCIE, .dma_ns = 1000}).dma_ns, 5 * 1000);
}

SCENARIO(modelled_time, jobs_between_the_hosts_acquires_repeat_exactly, auto_wire) {
    const auto run = [] {
        const Host host;
        const softhfi_port_attr port{
            .size = sizeof port, .credits = 8, .error_rate = 0.01, .seed = 3, .requests = 16};
        const auto accel =
            host.open({.program = device_program("example_device").c_str(), .port = &port});
        std::mt19937 random(1); // NOLINT: both runs need the same numbers
        std::vector<softhfi_time> times;
        for (unsigned job = 0; job < 20; ++job) {
            const iovec numbers{host.base + 8 * (random() % 20'000), 8 * (random() % 40'000)};
            const iovec total{host.base + half + 8 * (random() % 64), 8};
            times.push_back(time_of(host, accel, host.submit(accel, "sum", {numbers, total})));
            uint8_t *const taken = host.base + random() % half;
            const uint64_t access = random() % 2 == 0 ? FI_READ : FI_WRITE;
            ok(host.cxl->acquire(host.region, taken, half, access));
            ok(host.cxl->release(host.region, taken, half, access));
        }
        ok(host.cxl->port_time(host.region, 0, &times.emplace_back(softhfi_time{sizeof times[0]})));
        require(times.back().snoops_ns > 0 && times.back().evictions_ns > 0, "the cache is busy");
        const auto *const bytes = reinterpret_cast<const uint8_t *>(times.data());
        return Bytes(bytes, bytes + times.size() * sizeof times[0]);
    };
    require(run() == run(), "every cause of every job has the same time");
}

SCENARIO(modelled_time, a_job_waits_for_what_it_started_and_fails_with_it, auto_wire) {
    const Host host;
    const auto accel = host.open({.program = device_program("hasty_device").c_str()});
    const softhfi_time time = time_of(host, accel, host.submit(accel, "", {{host.base + half, 8}}));
    require_near(time.compute_ns, 100, 0);
    require_near(time.total_ns, empty_job_ns + miss_ns);

    const auto doomed = host.open({.program = device_program("example_device").c_str()});
    host.submit(doomed, "sum", {{host.base, 8}, {host.base + half, 8}}).succeeds();
    kill_device(doomed);
    require_error(host.cxl->acquire(host.region, host.base + half, 8, FI_READ), FI_EIO);
    fi_cq_err_entry lost_lines{};
    require_eq(fi_cq_readerr(host.endpoint.cq(), &lost_lines, 0), 1);
    require_contains(host.submit(accel, "", {{host.base + half, 8}}).fails_with(FI_EIO).explanation,
                     "poisoned");
}

SCENARIO(modelled_time, a_job_that_the_device_has_not_ended_has_none, auto_wire) {
    const Host host;
    const auto accel = host.open();
    softhfi_time time{sizeof time};
    Operation &refused = host.submit(accel, "sort");
    refused.fails_with(FI_ENOSYS);
    ok(host.cxl->job_time(accel, &refused, &time));
    require_above(time.total_ns, empty_job_ns);
    time.size = 0;
    require_error(host.cxl->job_time(accel, &refused, &time), FI_EINVAL);
    require_error(host.cxl->job_time(accel, &refused, nullptr), FI_EINVAL);

    time.size = sizeof time;
    Operation &stuck = host.stuck_copy(accel);
    require_error(host.cxl->job_time(accel, &stuck, &time), FI_ENOENT);
    kill_device(accel);
    stuck.fails_with(FI_ECONNRESET);
    require_error(host.cxl->job_time(accel, &stuck, &time), FI_ENOENT);
    require_error(host.cxl->port_time(host.region, 5, &time), FI_ENOENT);
}

SCENARIO(modelled_time, a_port_of_the_first_release_times_a_chase_between_doorbells, auto_wire) {
    constexpr uint64_t hops = 1000;
    const Host host;
    for (uint64_t line = 0; line < hops; ++line)
        reinterpret_cast<uint64_t *>(host.base)[line * 8] = (line + 7919) % hops * 64;
    const softhfi_port_attr attr{.size = offsetof(softhfi_port_attr, requests), .memory_ns = 5000};
    int port = -1;
    int fd = -1;
    softhfi_device *device = nullptr;
    ok(host.cxl->port_open(host.region, &attr, &port, &fd));
    ok(softhfi_device_open(fd, nullptr, &device));
    uint64_t offset = 0;
    for (uint64_t hop = 0; hop < hops; ++hop)
        ok(softhfi_device_load(device, SOFTHFI_TARGET_STREAMED, offset, &offset, sizeof offset));
    ok(softhfi_device_ring(device, 0));
    ok(host.cxl->port_wait(host.region, port, &offset, patience_ms));

    softhfi_time time{.size = offsetof(softhfi_time, latency_ns), .latency_ns = -1};
    ok(host.cxl->port_time(host.region, port, &time));
    require_near(time.total_ns, hops * miss_ns);
    require_near(time.latency_ns, -1, 0);
    ok(softhfi_device_close(device));
}

} // namespace
} // namespace softhfi::test
