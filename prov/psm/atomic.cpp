#include "prov/psm/atomic.hpp"

#include <bit>
#include <complex>
#include <cstring>
#include <mutex>
#include <optional>

namespace softhfi::psm {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

template <class T> constexpr bool is_complex = false;
template <class T> constexpr bool is_complex<std::complex<T>> = true;
template <class T> constexpr bool is_integer = !is_complex<T> && !std::is_floating_point_v<T>;

constinit std::mutex wide_elements;

// Calls visit(T{}) with the type, or not at all.
void with_type(Datatype type, auto &&visit) {
    using Types = std::tuple<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                             uint64_t, float, double, std::complex<float>, std::complex<double>,
                             long double, std::complex<long double>, Int128, Uint128>;
    [&]<size_t... Index>(std::index_sequence<Index...>) {
        (void)((static_cast<size_t>(type) == Index &&
                (visit(std::tuple_element_t<Index, Types>{}), true)) ||
               ...);
    }(std::make_index_sequence<std::tuple_size_v<Types>>());
}

template <class T> std::optional<T> if_so(bool condition, T value) noexcept {
    return condition ? std::optional(value) : std::nullopt;
}

template <class T> std::optional<T> ordered(AtomicOp op, T old, T operand, T compare) noexcept {
    switch (op) {
    case AtomicOp::min:
        return if_so(operand < old, operand);
    case AtomicOp::max:
        return if_so(operand > old, operand);
    case AtomicOp::cswap_le:
        return if_so(compare <= old, operand);
    case AtomicOp::cswap_lt:
        return if_so(compare < old, operand);
    case AtomicOp::cswap_ge:
        return if_so(compare >= old, operand);
    case AtomicOp::cswap_gt:
        return if_so(compare > old, operand);
    default:
        return std::nullopt;
    }
}

// The element's new value, or nothing if it stays as it is.
template <class T> std::optional<T> combine(AtomicOp op, T old, T operand, T compare) noexcept {
    // Integers are worked unsigned, so that they wrap.
    using Wide = std::conditional_t<is_integer<T>,
                                    std::conditional_t<(sizeof(T) > 8), Uint128, uint64_t>, T>;
    const auto a = static_cast<Wide>(old);     // NOLINT(bugprone-signed-char-misuse): a number
    const auto b = static_cast<Wide>(operand); // NOLINT(bugprone-signed-char-misuse): a number
    const auto truth = [](bool value) { return static_cast<T>(value ? 1 : 0); };
    switch (op) {
    case AtomicOp::sum:
        return static_cast<T>(a + b);
    case AtomicOp::prod:
        return static_cast<T>(a * b);
    case AtomicOp::lor:
        return truth(old != T{} || operand != T{});
    case AtomicOp::land:
        return truth(old != T{} && operand != T{});
    case AtomicOp::lxor:
        return truth((old != T{}) != (operand != T{}));
    case AtomicOp::write:
        return operand;
    case AtomicOp::cswap:
        return if_so(compare == old, operand);
    case AtomicOp::cswap_ne:
        return if_so(compare != old, operand);
    default:
        break;
    }
    if constexpr (is_integer<T>) {
        switch (op) {
        case AtomicOp::bor:
            return static_cast<T>(a | b);
        case AtomicOp::band:
            return static_cast<T>(a & b);
        case AtomicOp::bxor:
            return static_cast<T>(a ^ b);
        case AtomicOp::mswap:
            return static_cast<T>((operand & compare) | (old & ~compare));
        default:
            break;
        }
    }
    if constexpr (is_complex<T>)
        return std::nullopt;
    else
        return ordered(op, old, operand, compare);
}

template <class T> T element(const std::byte *array, size_t index) noexcept {
    T value{};
    if (array != nullptr)
        std::memcpy(&value, array + index * sizeof(T), sizeof(T));
    return value;
}

// Both return the old value.
template <class T> T update(AtomicOp op, std::byte *target, T operand, T compare) noexcept {
    const T old = element<T>(target, 0);
    if (const std::optional<T> next = combine(op, old, operand, compare))
        std::memcpy(target, &*next, sizeof(T));
    return old;
}

template <class T> T update_shared(AtomicOp op, std::byte *target, T operand, T compare) noexcept {
    if constexpr (sizeof(T) <= 8) {
        using Word = std::tuple_element_t<std::countr_zero(sizeof(T)),
                                          std::tuple<uint8_t, uint16_t, uint32_t, uint64_t>>;
        if (reinterpret_cast<uintptr_t>(target) % sizeof(T) == 0) {
            auto *word = reinterpret_cast<Word *>(target);
            for (Word seen = __atomic_load_n(word, __ATOMIC_SEQ_CST);;) {
                const T old = std::bit_cast<T>(seen);
                const std::optional<T> next = combine(op, old, operand, compare);
                if (!next || __atomic_compare_exchange_n(word, &seen, std::bit_cast<Word>(*next),
                                                         true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
                    return old;
            }
        }
    }
    const std::lock_guard lock(wide_elements);
    return update(op, target, operand, compare);
}

} // namespace

size_t size_of(Datatype type) noexcept {
    size_t size = 0;
    with_type(type, [&](auto value) { size = sizeof value; });
    return size;
}

bool is_defined(AtomicOp op, Datatype type) noexcept {
    using enum AtomicOp;
    const bool bitwise = op == bor || op == band || op == bxor || op == mswap;
    const bool needs_order = op == min || op == max || (op >= cswap_le && op <= cswap_gt);
    bool defined = false;
    with_type(type, [&]<class T>(T) {
        defined = op <= mswap && (!bitwise || is_integer<T>) && !(needs_order && is_complex<T>);
    });
    return defined;
}

void apply(AtomicOp op, Datatype type, size_t count, std::byte *target, const std::byte *operand,
           const std::byte *compare, std::byte *result, Sharing sharing) noexcept {
    with_type(type, [&]<class T>(T) {
        for (size_t i = 0; i < count; ++i) {
            const T old = (sharing == Sharing::shared ? update_shared<T>
                                                      : update<T>)(op, target + i * sizeof(T),
                                                                   element<T>(operand, i),
                                                                   element<T>(compare, i));
            if (result != nullptr)
                std::memcpy(result + i * sizeof(T), &old, sizeof(T));
        }
    });
}

} // namespace softhfi::psm
