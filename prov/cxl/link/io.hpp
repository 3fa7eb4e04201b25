// CXL.io as far as it is modelled: one small packet a flit, in a layout of our own.
#pragma once

#include "prov/cxl/link/flit.hpp"

namespace softhfi::cxl {

struct IoPacket {
    enum class Kind : uint8_t {
        // To the device, which answers each with a completion.
        config_read,
        config_write,
        register_read,
        register_write,
        persist, // its memory goes to its file
        completion,
        // Posted. The value, or the job's index in the queue, is in `address`.
        doorbell,
        doorbells_read,
        job,
        cancel,
        job_done,
    };

    Kind kind{};
    uint8_t length = 0;
    uint16_t reserved = 0;
    int32_t error = 0; // an errno value
    uint64_t address = 0;
    std::array<std::byte, 48> bytes{};
};
static_assert(sizeof(IoPacket) == sizeof(Slots));

constexpr size_t io_space_bytes = 4096; // of configuration, and of registers

// The CXL device DVSEC, where our devices have it in configuration space.
namespace dvsec {
constexpr size_t start = 0x100;
constexpr size_t capability = start + 0x0A;
constexpr size_t control = start + 0x0C;
constexpr size_t control2 = start + 0x10;
constexpr size_t status2 = start + 0x12;
constexpr size_t range_size_high = start + 0x18;
constexpr size_t range_size_low = start + 0x1C;
constexpr size_t range_base_high = start + 0x20;
constexpr uint16_t cache = 1, io = 2, memory = 4;           // in capability and control
constexpr uint16_t disable_caching = 1, write_back_all = 2; // in control2
} // namespace dvsec

// Each port has a queue of these in the region's address space, past what the user sees. The host
// fills one and rings; the device reads it through its cache, and may write `why` before it ends
// the job.
struct alignas(line_bytes) JobRecord {
    static constexpr size_t queue_depth = 256;
    static constexpr size_t max_items = 16;
    struct Buffer {
        uint64_t offset;
        uint64_t length;
    };

    std::array<char, 32> kernel;
    uint32_t buffer_count;
    uint32_t parameter_count;
    std::array<Buffer, max_items> buffers;
    std::array<uint64_t, max_items> parameters;
    alignas(line_bytes) std::array<char, 256> why;
};
static_assert(sizeof(JobRecord) == 704);

} // namespace softhfi::cxl
