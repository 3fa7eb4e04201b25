// Hosts that share a region and an accelerator, through <rdma/fi_ext_softhfi.h>.
#include "tests/support/scenario.hpp"

#include <csignal>
#include <rdma/fi_ext_softhfi.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

using RegionHandle = std::array<char, SOFTHFI_HANDLE_BYTES>;
constexpr size_t slot_bytes = 64 * kib;

// One of the hosts of a region. The home starts an accelerator on port 0, and the others attach it.
struct Sharer {
    Sharer() {
        ok(fi_open_ops(endpoint.domain().domain.id(), FI_SOFTHFI_CXL_OPS, 0,
                       reinterpret_cast<void **>(&cxl), nullptr));
    }

    RegionHandle share(uint64_t flags) {
        const softhfi_region_attr attr{sizeof attr, 8 * slot_bytes, flags};
        const int result = cxl->region_open(endpoint.domain().domain, &attr, region.out());
        if (result == -FI_EPERM)
            skip(cxl->last_error());
        ok(result);
        RegionHandle handle{};
        ok(cxl->region_handle(region, handle.data(), handle.size()));
        return handle;
    }
    void start(const char *program = nullptr) {
        const softhfi_accel_attr device{.size = sizeof device, .threads = 1, .program = program};
        ok(cxl->accel_open(region, &device, endpoint.cq(), accel.out()));
    }
    RegionHandle open(uint64_t flags, const char *program = nullptr) {
        const RegionHandle handle = share(flags);
        start(program);
        return handle;
    }
    void attach(const RegionHandle &handle) {
        ok(cxl->region_attach(endpoint.domain().domain, handle.data(), region.out()));
        ok(cxl->accel_attach(region, 0, endpoint.cq(), accel.out()));
    }

    [[nodiscard]] uint8_t *slot(size_t index) const {
        return static_cast<uint8_t *>(static_cast<softhfi_region *>(region)->base) +
               index * slot_bytes;
    }
    // A job from one slot to the next.
    Operation &run(const char *kernel, size_t from, size_t result_bytes = slot_bytes) const {
        Operation &operation = endpoint.queue().new_operation();
        const std::array<iovec, 2> buffers{
            {{slot(from), slot_bytes}, {slot(from + 1), result_bytes}}};
        const softhfi_job job{sizeof job, kernel, buffers.data(), 2, nullptr, 0, &operation};
        ok(cxl->submit(accel, &job));
        return operation;
    }
    // The error that no job reports.
    void expect_lost_lines() const {
        fi_cq_tagged_entry entry{};
        for (int waited_ms = 0; fi_cq_read(endpoint.cq(), &entry, 1) != -FI_EAVAIL; ++waited_ms) {
            require_le(waited_ms, patience_ms);
            usleep(1000);
        }
        fi_cq_err_entry error{};
        require_eq(fi_cq_readerr(endpoint.cq(), &error, 0), 1);
        require(error.err == FI_EIO && error.op_context == nullptr, "lines are lost");
    }

    Endpoint endpoint;
    fi_softhfi_cxl_ops *cxl = nullptr;
    Owned<softhfi_region> region;
    Owned<softhfi_accel> accel;
};

std::string summing_program() {
    const char *build = std::getenv("BUILD_DIR");
    if (build == nullptr)
        skip("BUILD_DIR is not set");
    return build + std::string("/tests/prov/accel/example_device");
}

SCENARIO(sharing, each_host_submits_jobs_and_reads_the_others_results, auto_wire) {
    const auto work = [](const Sharer &host, size_t own, const Link &other) {
        for (unsigned round = 0; round < 20; ++round) {
            std::ranges::copy(pattern(slot_bytes, 2 * round + own), host.slot(2 * own));
            Operation &job = host.run("copy", 2 * own);
            require_eq(job.succeeds().flags, SOFTHFI_JOB);
            softhfi_time time{sizeof time};
            ok(host.cxl->job_time(host.accel, &job, &time));
            require(time.total_ns > slot_bytes / 64.0, "the job has its modelled time");
            other.notify();
            other.await();
            require_same({host.slot(3 - 2 * own), slot_bytes},
                         pattern(slot_bytes, 2 * round + 1 - own));
            other.notify();
            other.await();
        }
    };
    Process second([&](Link &parent) {
        Sharer host;
        host.attach(parent.get<RegionHandle>());
        require_eq(static_cast<softhfi_accel *>(host.accel)->pid, parent.get<pid_t>());
        require_contains(host.run("sort", 0).fails_with(FI_ENOSYS).explanation, "no kernel named");
        work(host, 1, parent);
    });
    Sharer home;
    second.put(home.open(0));
    second.put(static_cast<softhfi_accel *>(home.accel)->pid);
    work(home, 0, second);
    second.join();
}

SCENARIO(sharing, every_hosts_system_calls_work_without_privilege_after_a_job, auto_wire) {
    constexpr uid_t ordinary_user = 65534;
    Sharer home;
    Sharer other;
    const bool was_root = geteuid() == 0 && seteuid(ordinary_user) == 0;
    ok(other.cxl->region_attach(other.endpoint.domain().domain, home.share(0).data(),
                                other.region.out()));
    if (was_root) {
        sys(seteuid(0));
        sys(prctl(PR_SET_DUMPABLE, 1));
        die_with_parent();
    }
    home.start();
    const int file = sys(memfd_create("test", 0));
    for (unsigned round = 0; round < 50; ++round) {
        Bytes bytes = pattern(slot_bytes, round);
        require_eq(pwrite(file, bytes.data(), slot_bytes, 0), slot_bytes);
        require_eq(pread(file, other.slot(0), slot_bytes, 0), slot_bytes);
        home.run("copy", 0).succeeds();
        require_eq(pwrite(file, other.slot(1), slot_bytes, slot_bytes), slot_bytes);
        require_eq(pread(file, bytes.data(), slot_bytes, slot_bytes), slot_bytes);
        require_same({bytes.data(), slot_bytes}, pattern(slot_bytes, round));
    }
    close(file);
}

SCENARIO(sharing, a_host_cancels_only_its_own_jobs_and_its_death_cancels_them_all, auto_wire) {
    Process second([&](Link &parent) {
        Sharer host;
        host.attach(parent.get<RegionHandle>());
        require_eq(static_cast<softhfi_region *>(host.region)->flags, SOFTHFI_REGION_EXPLICIT);
        ok(host.cxl->acquire(host.region, host.slot(0), slot_bytes, FI_WRITE));
        Operation &cancelled = host.run("copy", 0);
        ok(host.cxl->cancel(host.accel, &cancelled));
        ok(host.cxl->release(host.region, host.slot(0), slot_bytes, FI_WRITE));
        cancelled.fails_with(FI_ECANCELED);

        ok(host.cxl->acquire(host.region, host.slot(0), 3 * slot_bytes, FI_WRITE));
        std::fill_n(host.slot(2), slot_bytes, 1);
        parent.put<void *>(&host.run("copy", 0));
        for (unsigned count = 1; count < 255; ++count)
            host.run("copy", 2);
        parent.notify();
        parent.await();
        const softhfi_job another{sizeof another, "empty"};
        require_error(host.cxl->submit(host.accel, &another), FI_EAGAIN);
        parent.notify();
        sleep_forever();
    });
    Sharer home;
    second.put(home.open(SOFTHFI_REGION_EXPLICIT));
    require_error(home.cxl->cancel(home.accel, second.get<void *>()), FI_ENOENT);
    second.await();
    const Operation &last = home.run("copy", 4);
    second.notify();
    second.await();
    second.kill();
    last.succeeds();
    ok(home.cxl->acquire(home.region, home.slot(3), 1, FI_READ));
    require_eq(*home.slot(3), 0); // The dead host's queued jobs never ran.
}

SCENARIO(sharing, the_homes_death_ends_jobs_and_reports_lost_results, auto_wire) {
    const std::string program = summing_program();
    Process home([&](Link &parent) {
        Sharer host;
        parent.put(host.open(0, program.c_str()));
        sleep_forever();
    });
    const auto handle = home.get<RegionHandle>();
    Sharer idle;
    Sharer busy;
    idle.attach(handle);
    busy.attach(handle);
    *idle.slot(0) = 7;
    idle.run("sum", 0, 8).succeeds();
    ok(busy.cxl->acquire(busy.region, busy.slot(2), 8, FI_WRITE));
    const Operation &stuck = busy.run("sum", 2, 8);
    home.kill();
    idle.expect_lost_lines();
    require_contains(stuck.fails_with(FI_ECONNRESET).explanation, "poisoned: 1");
    require_error(idle.cxl->acquire(idle.region, idle.slot(1), 8, FI_READ), FI_EIO);
    ok(busy.cxl->release(busy.region, busy.slot(2), 8, FI_WRITE));
    const softhfi_job another{sizeof another, "sum"};
    require_error(idle.cxl->submit(idle.accel, &another), FI_ENOTCONN);
    require_eq(*busy.slot(0), 7);
}

SCENARIO(sharing, a_devices_death_reaches_every_hosts_queue, auto_wire) {
    Sharer home;
    Sharer other;
    other.attach(home.open(SOFTHFI_REGION_EXPLICIT, summing_program().c_str()));
    other.run("sum", 0, 8).succeeds();
    sys(kill(static_cast<softhfi_accel *>(other.accel)->pid, SIGKILL));
    other.expect_lost_lines();
    home.expect_lost_lines();
}

SCENARIO(sharing, closing_the_home_keeps_results_and_ends_the_others_jobs, auto_wire) {
    Sharer home;
    Sharer other;
    other.attach(home.open(0, summing_program().c_str()));
    *other.slot(0) = 7;
    other.run("sum", 0, 8).succeeds();
    ok(other.cxl->acquire(other.region, other.slot(2), 8, FI_WRITE));
    const Operation &stuck = other.run("sum", 2, 8);
    ok(home.accel.close());
    stuck.fails_with(FI_ECONNRESET);
    ok(home.region.close());
    require_eq(*other.slot(1), 7);
}

SCENARIO(sharing, wrong_calls_are_refused_with_their_reason, auto_wire) {
    Sharer home;
    Sharer other;
    RegionHandle handle = home.open(SOFTHFI_REGION_EXPLICIT);
    other.attach(handle);
    const fi_softhfi_cxl_ops &cxl = *home.cxl;
    softhfi_accel *no_accel = nullptr;
    softhfi_region *no_region = nullptr;
    softhfi_memory *no_memory = nullptr;
    int port = 0;
    int fd = 0;
    require_error(cxl.region_handle(home.region, handle.data(), 8), FI_ETOOSMALL);
    require_error(cxl.region_attach(other.endpoint.domain().domain, nullptr, &no_region),
                  FI_EINVAL);
    require_error(cxl.accel_attach(other.region, 5, other.endpoint.cq(), &no_accel), FI_ENOENT);
    ok(cxl.port_open(home.region, nullptr, &port, &fd));
    require_error(cxl.accel_attach(other.region, port, other.endpoint.cq(), &no_accel), FI_ENOENT);
    require_contains(cxl.last_error(), "no accelerator");
    close(fd);
    require_error(cxl.accel_attach(home.region, 0, home.endpoint.cq(), &no_accel), FI_EOPNOTSUPP);
    require_error(cxl.accel_open(other.region, nullptr, other.endpoint.cq(), &no_accel),
                  FI_EOPNOTSUPP);
    require_error(cxl.port_map(other.region, 0, &no_memory), FI_EOPNOTSUPP);
    require_contains(cxl.last_error(), "the process that opened it");
    require_error(other.region.close(), FI_EBUSY);
    softhfi_time time{sizeof time};
    other.run("copy", 0).succeeds();
    ok(cxl.port_time(other.region, 0, &time));
    require(time.total_ns > 0, "the port has its modelled time");
}

SCENARIO(sharing, a_host_without_userfaultfd_is_refused_and_holds_nobody_up, auto_wire) {
    Process second([&](Link &parent) {
        deny_system_calls({SYS_userfaultfd}, EPERM);
        Sharer host;
        require_error(host.cxl->region_attach(host.endpoint.domain().domain,
                                              parent.get<RegionHandle>().data(), host.region.out()),
                      FI_EPERM);
        parent.notify();
        sleep_forever();
    });
    Sharer home;
    second.put(home.open(0));
    second.await();
    home.run("copy", 0).succeeds();
}

} // namespace
} // namespace softhfi::test
