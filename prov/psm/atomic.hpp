#pragma once

#include <cstddef>
#include <cstdint>

namespace softhfi::psm {

// Both are numbered as in libfabric 1.17.
enum class Datatype : uint8_t {
    int8,
    uint8,
    int16,
    uint16,
    int32,
    uint32,
    int64,
    uint64,
    float32,
    float64,
    complex32,
    complex64,
    long_double,
    long_double_complex,
    int128,
    uint128,
};
enum class AtomicOp : uint8_t {
    min,
    max,
    sum,
    prod,
    lor,
    land,
    bor,
    band,
    lxor,
    bxor,
    read,
    write,
    cswap,
    cswap_ne,
    cswap_le,
    cswap_lt,
    cswap_ge,
    cswap_gt,
    mswap,
};

constexpr size_t max_atomic_bytes = 4096; // of one operation's target

constexpr bool compares(AtomicOp op) noexcept {
    return op >= AtomicOp::cswap;
}

// 0 if there is no such type.
size_t size_of(Datatype type) noexcept;
// Complex numbers have no order, and only integers have bits.
bool is_defined(AtomicOp op, Datatype type) noexcept;

enum class Sharing : uint8_t { shared, alone }; // whether others may touch the target meanwhile

// Applies a defined operation to each element. `operand` and `compare` may be null if it has no use
// for them, and `result` if the old values are not wanted. Nothing need be aligned.
//
// When shared, an aligned element of up to 8 bytes changes atomically with respect to the
// processor's atomics; any other, with respect to this function's other callers in the process.
void apply(AtomicOp op, Datatype type, size_t count, std::byte *target, const std::byte *operand,
           const std::byte *compare, std::byte *result, Sharing sharing = Sharing::shared) noexcept;

} // namespace softhfi::psm
