#pragma once

#include "tests/prov/cxl/fixture.hpp"

namespace softhfi::cxl {

// The default link's figures, worked out from its inputs.
constexpr double usual_flit_ns = 68 * 8 * 130.0 / 128 / (16 * 32);
constexpr double usual_crossing_ns = 21 + 15.0 / 2;
constexpr double usual_miss_ns = 110 + 2 * usual_crossing_ns + 3 * usual_flit_ns;
constexpr double usual_line_ns = usual_flit_ns * 17 / 16;

#define EXPECT_NEAR(value, expected, share)                                                        \
    cr_expect_float_eq(value, expected, (share) * (expected), "%s is %g, not %g", #value,          \
                       static_cast<double>(value), static_cast<double>(expected))

// A device on an explicit region of its own.
struct TimedDevice {
    explicit TimedDevice(const LinkSettings &link = {}, const softhfi_device_attr &attr = {})
        : device(region, attr, link) {}

    operator softhfi_device *() const noexcept { return device; }

    // The port's time as the host reads it, once the device has rung.
    Breakdown shown() {
        device_call(softhfi_device_ring(device, 0));
        device.port->wait_for_doorbell(never);
        return device.port->connection().times().port.load();
    }
    Breakdown time(auto &&body) {
        const Breakdown before = shown();
        body();
        return shown() - before;
    }

    uint64_t start_load(uint64_t offset, void *into, size_t length = sizeof(uint64_t),
                        softhfi_target target = SOFTHFI_TARGET_CACHED) const {
        uint64_t ticket = 0;
        device_call(softhfi_device_start_load(device, target, offset, into, length, &ticket));
        return ticket;
    }
    void await(uint64_t ticket) const { device_call(softhfi_device_await(device, ticket)); }

    Breakdown stream(size_t bytes, bool store = false,
                     softhfi_target target = SOFTHFI_TARGET_STREAMED) {
        std::vector<std::byte> own(bytes);
        return time([&] {
            device_call(store ? softhfi_device_store(device, target, 0, own.data(), bytes)
                              : softhfi_device_load(device, target, 0, own.data(), bytes));
        });
    }

    void host_stores(uint64_t offset, uint64_t value) {
        uint64_t &word = word_in(region, offset);
        region.acquire(&word, sizeof word, Access::write);
        word = value;
        region.release(&word, sizeof word, Access::write);
    }

    Region region{size_t{2} << 20, Region::Mode::explicit_acquire};
    TestDevice device;
};

} // namespace softhfi::cxl
