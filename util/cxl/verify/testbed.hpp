#pragma once

#include "prov/cxl/host/region.hpp"

#include <softhfi/device.h>

namespace softhfi::cxl {

// Throws the device library's last error, unless `result` is zero or more.
int device_call(int result);

// A host access as the region's mode wants it: plain, or between an acquire and a release.
auto touch(RegionView &region, const void *start, size_t length, Access access, auto &&body) {
    struct Scope {
        RegionView *region;
        const void *start;
        size_t length;
        Access access;
        ~Scope() { // NOLINT(bugprone-exception-escape): it releases what it acquired
            if (region != nullptr)
                region->release(start, length, access);
        }
    };
    const bool plain = region.mode() == Region::Mode::faults;
    if (!plain)
        region.acquire(start, length, access);
    const Scope scope{plain ? nullptr : &region, start, length, access};
    return body();
}

// A region, and devices in processes of their own that each run a function.
class Testbed {
public:
    struct Shape {
        unsigned devices = 1;
        uint64_t bytes = uint64_t{1} << 20;
        Region::Mode mode = Region::Mode::faults;
        softhfi_device_attr device{sizeof device};
        LinkSettings link;
        Rules rules;
    };
    // When it returns, its device closes. If it throws, the process ends with status 1.
    using Program = std::function<void(softhfi_device *device, unsigned index)>;

    // This forks, so the process must have no other threads yet.
    Testbed(const Shape &shape, const Program &program);

    Region &region() noexcept { return *region_; }
    Port &port(unsigned device) noexcept { return *ports_[device]; }
    [[nodiscard]] pid_t pid(unsigned device) const noexcept { return children_.pids[device]; }

    // Rings a device, and returns what it rings back.
    uint64_t ask(unsigned device, uint64_t question);
    uint64_t answer(unsigned device);
    // Waits for a device's process to end. True if it ended well.
    bool join(unsigned device);

    auto touch(const void *start, size_t length, Access access, auto &&body) {
        return cxl::touch(*region_, start, length, access, body);
    }

    // The most transparent mode that this system allows.
    static Region::Mode best_mode();

private:
    struct Children {
        Children() = default;
        Children(const Children &) = delete;
        Children &operator=(const Children &) = delete;
        ~Children();

        std::vector<pid_t> pids; // zero once reaped
    };

    Children children_;
    std::unique_ptr<Region> region_;
    std::vector<std::shared_ptr<Port>> ports_;
};

// The device's side of Testbed::ask(): answers each doorbell, until the host goes.
void answer_doorbells(softhfi_device *device, const std::function<uint64_t(uint64_t)> &answer);

} // namespace softhfi::cxl
