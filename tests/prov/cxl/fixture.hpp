#pragma once

#include "util/cxl/verify/testbed.hpp"

#include <criterion/criterion.h>
#include <csetjmp>
#include <csignal>
#include <fcntl.h>

namespace softhfi::cxl {

constexpr size_t test_page = 65536; // no smaller than any system's

// The errno value that a call throws, or zero.
int thrown_by(auto &&call) {
    try {
        call();
        return 0;
    } catch (const Error &error) {
        return error.code();
    }
}

// Polls, for far longer than a loaded machine needs.
bool eventually(auto &&holds) {
    const Time limit = monotonic_now() + std::chrono::seconds(30);
    while (!holds()) {
        if (monotonic_now() > limit)
            return false;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
}

inline void need_faults() {
    if (Testbed::best_mode() != Region::Mode::faults)
        cr_skip_test("this system forbids userfaultfd");
}

inline std::vector<std::byte> noise(size_t size, uint64_t seed = 1) {
    Rng rng(seed);
    std::vector<std::byte> bytes(size);
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(rng.next()); });
    return bytes;
}

template <class Word = uint64_t> Word &word_in(RegionView &region, uint64_t offset) {
    return *reinterpret_cast<Word *>(&region.bytes()[offset]);
}

// A plain load. It gives nothing if it raises SIGBUS for its own address.
inline std::optional<uint64_t> plain_load(uint64_t &word) {
    static sigjmp_buf escape;
    static void *volatile address;
    struct sigaction action{};
    struct sigaction before{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t *info, void *) {
        address = info->si_addr;
        siglongjmp(escape, 1);
    };
    sigaction(SIGBUS, &action, &before);
    if (sigsetjmp(escape, 1) != 0) {
        sigaction(SIGBUS, &before, nullptr);
        cr_expect_eq(address, &word);
        return std::nullopt;
    }
    const uint64_t value = *static_cast<volatile uint64_t *>(&word);
    sigaction(SIGBUS, &before, nullptr);
    return value;
}

// A device in the test's own process, through the public library and a real link.
class TestDevice {
public:
    explicit TestDevice(Region &region, softhfi_device_attr attr = {},
                        const LinkSettings &link = {})
        : region_(region) {
        auto [ours, theirs] = socket_pair();
        port = region.open_port(std::move(ours), link);
        attr.size = sizeof attr;
        const int result = softhfi_device_open(fcntl(theirs.get(), F_DUPFD, 0), &attr, &device_);
        if (result != 0)
            region.close_port(*port);
        device_call(result);
    }
    TestDevice(const TestDevice &) = delete;
    TestDevice &operator=(const TestDevice &) = delete;
    ~TestDevice() {
        softhfi_device_close(device_);
        region_.close_port(*port);
    }

    operator softhfi_device *() const noexcept { return device_; }

    uint64_t load(uint64_t offset, softhfi_target target = SOFTHFI_TARGET_CACHED) {
        uint64_t value = 0;
        device_call(softhfi_device_load(device_, target, offset, &value, sizeof value));
        return value;
    }
    void store(uint64_t offset, uint64_t value, softhfi_target target = SOFTHFI_TARGET_CACHED) {
        device_call(softhfi_device_store(device_, target, offset, &value, sizeof value));
    }
    int state(uint64_t offset) { return softhfi_device_line_state(device_, offset); }

    template <class Word = uint64_t> [[nodiscard]] Word read(Space space, uint64_t offset) const {
        Word value = 0;
        port->read(space, offset, std::as_writable_bytes(std::span(&value, 1)));
        return value;
    }
    template <class Word = uint64_t>
    void write(Space space, uint64_t offset, std::type_identity_t<Word> value) const {
        port->write(space, offset, bytes_of(value));
    }

    std::shared_ptr<Port> port;

private:
    Region &region_;
    softhfi_device *device_ = nullptr;
};

} // namespace softhfi::cxl
