#pragma once

#include "prov/base/copy.hpp"
#include "prov/psm/atomic.hpp"
#include "prov/psm/memory_region.hpp"
#include "prov/psm/protocol.hpp"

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
//
// A tiny request or reply is all header, and so one cache line. It has up to 8 bytes of data, and
// if it is a request, no CQ data and one target of up to 8 bytes, whose key or address fits 32
// bits.
namespace softhfi::psm::am {

enum class Handler : uint8_t { write, long_write, read, atomic, fetch, note, done, offer };

constexpr size_t most_data_bytes = 8192; // more goes by rendezvous
constexpr size_t most_bytes = max_targets * sizeof(Target) + most_data_bytes;
static_assert(2 * max_atomic_bytes <= most_data_bytes);

// In a request's argument.
using TargetCount = packet::Bits<7, 0>;
using Op = packet::Bits<15, 8>;
using Type = packet::Bits<23, 16>;

namespace tiny {
using packet::LittleField;
using Flag = LittleField<36, 15, 15>;
using DataSize = LittleField<36, 31, 28>;
using TargetSize = LittleField<36, 27, 24>;
using Op = LittleField<36, 6, 0>;
using Type = LittleField<36, 13, 7>;
using WideKey = LittleField<36, 14, 14>; // the subject is the key, and Narrow the address
using Narrow = LittleField<28>;

inline bool fits(Targets targets) noexcept {
    return targets.size() == 1 && targets[0].size <= tiny_bytes &&
           std::min(targets[0].key, targets[0].address) <= Narrow::max;
}

inline void put_target(Header &header, const Target &target) noexcept {
    const bool wide_key = target.key > Narrow::max;
    header.set<TargetSize>(target.size);
    header.set<WideKey>(wide_key);
    header.set<Narrow>(wide_key ? target.address : target.key);
    header.words[field::subject] = wide_key ? target.key : target.address;
}

inline Target target_of(const Header &header) noexcept {
    const bool wide_key = header.get<WideKey>() != 0;
    const uint64_t narrow = header.get<Narrow>();
    const uint64_t wide = header.words[field::subject];
    return {wide_key ? narrow : wide, header.get<TargetSize>(), wide_key ? wide : narrow};
}

inline void put_data(Header &header, Bytes data) noexcept {
    header.set<Flag>(1);
    header.set<DataSize>(data.size());
    header.words[field::tiny_data] = load_small(data.data(), data.size());
}

inline Bytes data_of(const Header &header) noexcept {
    return bytes_of(header.words[field::tiny_data])
        .first(std::min<size_t>(header.get<DataSize>(), tiny_bytes));
}
} // namespace tiny

inline uint64_t total_size(Targets targets) noexcept {
    uint64_t total = 0;
    for (const Target &target : targets)
        total += target.size;
    return total;
}

} // namespace softhfi::psm::am
