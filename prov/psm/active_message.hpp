#pragma once

#include "psm/atomic.hpp"
#include "psm/protocol.hpp"
#include "psm/region.hpp"

// Active messages, which carry RMA, atomics and connection management.
//
//   initiator                                   target
//   write: targets, data          ---------->   checks every target, then stores
//                                 <----------   done: status
//   read: targets                 ---------->
//                                 <----------   done: status, data
//   atomic: targets, operands     ---------->
//                                 <----------   done: status, old values
//   long write: targets, offer    ---------->   imports, as in a rendezvous
//   long read: targets            ---------->
//   imports                       <----------   offer
//
// Requests are handled, and answered, in order. A refused one changes no byte.
namespace softhfi::psm::am {

enum class Handler : uint8_t { write, long_write, read, atomic, fetch, note, done, offer };

constexpr size_t most_data_bytes = 8192; // more goes by rendezvous
constexpr size_t most_bytes = max_targets * sizeof(Target) + most_data_bytes;
static_assert(2 * max_atomic_bytes <= most_data_bytes);

// In a request's argument.
using TargetCount = packet::Bits<7, 0>;
using Op = packet::Bits<15, 8>;
using Type = packet::Bits<23, 16>;

inline uint64_t total_size(Targets targets) noexcept {
    uint64_t total = 0;
    for (const Target &target : targets)
        total += target.size;
    return total;
}

} // namespace softhfi::psm::am
