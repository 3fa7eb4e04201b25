#pragma once

#include "tests/support/scenario.hpp"

#include <csignal>
#include <rdma/fi_ext_softhfi.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::test {

constexpr size_t half = 512 * kib;
constexpr uid_t nobody = 65534;

// An endpoint, and a region in its domain.
struct Host {
    explicit Host(uint64_t flags = SOFTHFI_REGION_EXPLICIT, const Options &options = {})
        : endpoint(options) {
        ok(fi_open_ops(endpoint.domain().domain.id(), FI_SOFTHFI_CXL_OPS, 0,
                       reinterpret_cast<void **>(&cxl), nullptr));
        const softhfi_region_attr attr{sizeof attr, 2 * half, flags};
        // Without privilege, system calls fail on protected pages, which is the harder case.
        const bool was_root = flags == 0 && geteuid() == 0 && seteuid(nobody) == 0;
        const int result = cxl->region_open(endpoint.domain().domain, &attr, region.out());
        if (was_root) {
            sys(seteuid(0));
            sys(prctl(PR_SET_DUMPABLE, 1));
            die_with_parent();
        }
        if (result == -FI_EPERM && flags == 0)
            skip(cxl->last_error());
        ok(result);
        base = static_cast<uint8_t *>(static_cast<softhfi_region *>(region)->base);
    }

    int try_open(Owned<softhfi_accel> &accel, softhfi_accel_attr attr = {}) const {
        attr.size = sizeof attr;
        return cxl->accel_open(region, &attr, endpoint.cq(), accel.out());
    }
    [[nodiscard]] Owned<softhfi_accel> open(const softhfi_accel_attr &attr = {}) const {
        Owned<softhfi_accel> accel;
        ok(try_open(accel, attr));
        return accel;
    }

    Operation &submit(softhfi_accel *accel, const char *kernel,
                      const std::vector<iovec> &buffers = {}) const {
        Operation &operation = endpoint.queue().new_operation();
        const softhfi_job job{sizeof job, kernel, buffers.data(), buffers.size(),
                              nullptr,    0,      &operation};
        ok(cxl->submit(accel, &job));
        return operation;
    }
    // From the first half of the region to the second.
    Operation &copy(softhfi_accel *accel, size_t size = half) const {
        return submit(accel, "copy", {{base, size}, {base + half, size}});
    }
    // A job that has begun, and cannot end until release().
    Operation &stuck_copy(softhfi_accel *accel) const {
        ok(cxl->acquire(region, base, half, FI_WRITE));
        Operation &operation = copy(accel);
        wait_until([&] { return counter("requests_delayed") > 0; }, "the job to begin");
        return operation;
    }
    void release() const { ok(cxl->release(region, base, half, FI_WRITE)); }

    [[nodiscard]] std::vector<softhfi_counter> counters(int port = SOFTHFI_ALL_PORTS) const {
        size_t count = 0;
        ok(cxl->counters(region, port, nullptr, &count));
        std::vector<softhfi_counter> all(count);
        ok(cxl->counters(region, port, all.data(), &count));
        return all;
    }
    [[nodiscard]] uint64_t counter(std::string_view name, int port = SOFTHFI_ALL_PORTS) const {
        for (const softhfi_counter &counter : counters(port))
            if (counter.name == name)
                return counter.value;
        fail("there is no counter " + std::string(name));
    }

    Endpoint endpoint;
    fi_softhfi_cxl_ops *cxl = nullptr;
    Owned<softhfi_region> region;
    uint8_t *base = nullptr;
};

// Kills an accelerator's process. Until the signal has reached each of its threads, it may still
// answer a snoop, so this waits for its end, and leaves it for the provider to reap.
inline void kill_device(const softhfi_accel *accel) {
    sys(kill(accel->pid, SIGKILL));
    siginfo_t ended{};
    sys(waitid(P_PID, accel->pid, &ended, WEXITED | WNOWAIT));
}

// The path of a device program that is built for these tests.
inline std::string device_program(const char *name) {
    const char *build = std::getenv("BUILD_DIR");
    if (build == nullptr)
        skip("BUILD_DIR is not set");
    return build + std::string("/tests/prov/accel/") + name;
}

} // namespace softhfi::test
