// Flits, and the ring that carries them one way between two processes.
#pragma once

#include "prov/cxl/link/protocol.hpp"

#include <atomic>

namespace softhfi::cxl {

constexpr size_t slot_bytes = 16;
constexpr size_t flit_slots = 4;
constexpr size_t flit_header_bytes = 4; // of its first slot, unless it is all data

struct alignas(64) Slots {
    std::array<std::byte, flit_slots * slot_bytes> bytes;
};

// A PCIe port's DMA is packed as uncached reads and writes are, in flits that count as CXL.io's.
enum class Protocol : uint16_t { cachemem = 1, io, management, retry, dma };

// With the slots, the CRC makes the 528 bits of a flit. The physical layer adds the protocol id.
struct Trailer {
    uint16_t crc;
    Protocol protocol;
};
constexpr size_t wire_bytes = sizeof(Slots) + sizeof(Trailer);
static_assert(wire_bytes == 68);

struct Flit {
    Slots slots;
    Trailer trailer;
};

// Slots and trailers lie apart, so that each flit's slots are one cache line.
struct FlitRing {
    static constexpr uint32_t capacity = 2048;

    alignas(128) std::atomic<uint32_t> written; // by the sender
    alignas(128) std::atomic<uint32_t> read;    // by the receiver
    alignas(128) std::array<Trailer, capacity> trailers;
    std::array<Slots, capacity> slots;
};
static_assert(sizeof(FlitRing) == 256 + FlitRing::capacity * wire_bytes);

// The timed model's inputs. They do not slow the emulation.
struct Latencies {
    static constexpr double max_port_ns = 500;
    static constexpr double max_wire_ns = 1000;
    static constexpr double max_memory_ns = 10'000;
    static constexpr double max_dma_ns = 100'000;

    double port_ns = 21;         // of one port, out and in again; a link has two
    double wire_ns = 15;         // there and back
    double memory_ns = 110;      // from a request's arrival until its memory answers
    double dma_ns = 360;         // to start a chain of descriptors, and to report its end
    double descriptor_ns = 16.5; // from one descriptor to the next

    [[nodiscard]] double crossing_ns() const noexcept { return port_ns + wire_ns / 2; }
};

// How a link was trained. Both ends have the same.
struct LinkSettings {
    static constexpr uint32_t max_credits = 1024;
    static constexpr uint32_t max_requests = 1024;
    static constexpr double max_error_rate = 0.25;

    uint32_t lanes = 16;
    uint32_t rate_gts = 32;
    uint32_t credits = max_credits;
    uint32_t pcie = 0; // nonzero: the Flex Bus port carries CXL.io alone
    double error_rate = 0;
    uint64_t seed = 0;
    uint32_t requests = max_requests; // that the device has in flight, in modelled time
    uint32_t timed = 1;               // only the benchmark of keeping time clears this
    Latencies latencies;

    void validate() const; // throws

    // One flit's time on the wire, with the line code's 130 bits for 128.
    [[nodiscard]] double flit_ns() const noexcept {
        return wire_bytes * 8 * (130.0 / 128) / (lanes * rate_gts);
    }
};
static_assert(sizeof(LinkSettings) == 80);

} // namespace softhfi::cxl
