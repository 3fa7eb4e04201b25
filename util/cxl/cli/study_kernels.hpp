// The device's side of the study. It uses only the public device library.
#pragma once

#include "util/cxl/cli/study.hpp"

#include <softhfi/device.h>

namespace softhfi::cxl {

constexpr uint64_t line_words = line_bytes / sizeof(uint64_t);
constexpr uint64_t stream_bytes = uint64_t{16} << 20;
constexpr uint64_t list_lines = 65536;   // each begins with the offset of the next
constexpr uint64_t counter_lines = 4096; // each begins with a counter

// The line of the `index`th counter that a round uses. They are scattered, and none comes twice.
constexpr uint64_t counter_line(uint64_t index) noexcept {
    return index * 1031 % counter_lines;
}

// What the host asks for, in one doorbell. All of the kernels work from the region's start.
struct StudyTask {
    enum class Kernel : uint16_t {
        flush,      // empties the cache
        stream_in,  // returns the sum of `size` bytes of words
        stream_out, // fills `size` bytes with words that count up from `size`
        chase,      // returns the offset that it reaches in `size` hops
        share,      // adds one to each of `size` counters
    };

    Kernel kernel{};
    Method method{};
    uint8_t unused = 0;
    uint32_t size = 0;
};

// Runs tasks until the host goes. A hop in the device's own memory takes `local_hop_ns`.
void serve_study(softhfi_device *device, double local_hop_ns);

} // namespace softhfi::cxl
