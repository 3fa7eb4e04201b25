// A device's mapped memory, through <rdma/fi_ext_softhfi.h>.
#include "tests/prov/accel/cxl_host.hpp"

#include <softhfi/device.h>
#include <sys/mman.h>
#include <thread>

namespace softhfi::test {
namespace {

// A host that has opened a port for a device with memory of its own.
struct MappingHost : Host {
    MappingHost() { ok(cxl->port_open(region, nullptr, &port, &fd)); }

    [[nodiscard]] softhfi_device *open_device(const char *file = nullptr) const {
        const softhfi_device_attr attr{
            .size = sizeof attr, .memory_bytes = half, .memory_file = file};
        softhfi_device *device = nullptr;
        ok(softhfi_device_open(fd, &attr, &device));
        return device;
    }
    uint8_t *map() {
        const int result = cxl->port_map(region, port, memory.out());
        if (result == -FI_EPERM)
            skip(cxl->last_error());
        ok(result);
        require_eq(static_cast<softhfi_memory *>(memory)->length, half);
        return static_cast<uint8_t *>(static_cast<softhfi_memory *>(memory)->base);
    }

    int port = -1;
    int fd = -1;
    Owned<softhfi_memory> memory;
};

SCENARIO(mapping, stores_outlive_a_host_that_exits_without_closing, auto_wire) {
    const int file = sys(memfd_create("memory", 0));
    const std::string path = "/proc/self/fd/" + std::to_string(file);
    Process user([&](Link & /*parent*/) {
        MappingHost host;
        static_cast<void>(host.open_device(path.c_str()));
        std::ranges::copy(pattern(half, 1), host.map());
        require_error(host.region.close(), FI_EBUSY);
        exit_normally();
    });
    user.join();
    Bytes bytes(half);
    require_eq(pread(file, bytes.data(), half, 0), half);
    require_same({bytes.data(), half}, pattern(half, 1));
    close(file);
}

SCENARIO(mapping, closing_reports_a_devices_death_only_if_it_lost_stores, auto_wire) {
    for (const bool written_back : {true, false}) {
        MappingHost host;
        Process device([&](Link & /*parent*/) {
            static_cast<void>(host.open_device());
            sleep_forever();
        });
        close(host.fd);
        uint8_t byte = 0;
        *host.map() = 7;
        if (written_back)
            ok(host.cxl->port_read(host.region, host.port, SOFTHFI_SPACE_MEMORY, 0, &byte, 1));
        const std::string said = stderr_of([&] {
            device.kill();
            require_eq(host.memory.close(), written_back ? 0 : -FI_EIO);
        });
        require_eq(said.empty(), written_back);
        if (written_back)
            continue;
        require_contains(said, "stores to 1 of its pages are lost");
        require_contains(host.cxl->last_error(), "stores to 1 of its pages are lost");
        ok(host.memory.close());
    }
}

// A peer's cross-memory copy goes on into a page that the mapping has given up meanwhile.
SCENARIO(mapping, a_long_message_arrives_whole_while_the_device_reads_its_pages, shm_wire) {
    constexpr unsigned rounds = 4;
    Process sender([&](Link &parent) {
        const Endpoint endpoint;
        const Name receiver = parent.exchange(endpoint);
        for (unsigned round = 0; round < rounds; ++round)
            endpoint.deliver(receiver, {.size = half, .serial = round});
    });
    MappingHost host;
    softhfi_device *const device = host.open_device();
    uint8_t *const mapped = host.map();
    static_cast<void>(sender.exchange(host.endpoint));
    {
        const std::jthread reader([&](const std::stop_token &stop) {
            uint8_t byte = 0;
            for (size_t offset = 0; !stop.stop_requested(); offset += 20 * kib) {
                softhfi_device_load(device, SOFTHFI_TARGET_MEMORY, offset % half, &byte, 1);
                std::this_thread::yield();
            }
        });
        for (unsigned round = 0; round < rounds; ++round) {
            Operation &receive = host.endpoint.queue().new_operation();
            ok(fi_trecv(host.endpoint.ep(), mapped, half, nullptr, FI_ADDR_UNSPEC, 0, 0, &receive));
            receive.succeeds();
            Bytes bytes(half);
            ok(softhfi_device_load(device, SOFTHFI_TARGET_MEMORY, 0, bytes.data(), half));
            require_same({bytes.data(), half}, Message{.size = half, .serial = round}.payload());
        }
    }
    sender.join();
    ok(softhfi_device_close(device));
}

} // namespace
} // namespace softhfi::test
