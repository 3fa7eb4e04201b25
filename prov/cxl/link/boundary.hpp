// What the host's and the device's C interfaces share.
#pragma once

#include "prov/base/error.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

namespace softhfi::cxl {

// As much of the text as fits, always terminated.
inline void copy_text(std::span<char> into, std::string_view text) noexcept {
    into[text.copy(into.data(), into.size() - 1)] = '\0';
}

inline std::array<char, 512> &last_error() noexcept {
    static thread_local std::array<char, 512> text{};
    return text;
}

// Runs a call's body. What that throws becomes a negative number, and this thread's last error.
int explained(auto &&body) noexcept {
    try {
        body();
        return 0;
    } catch (const Error &error) {
        copy_text(last_error(), error.what());
        return -error.code();
    } catch (const std::system_error &error) {
        copy_text(last_error(), error.what());
        return -error.code().value();
    } catch (const std::exception &) {
        copy_text(last_error(), "out of memory");
        return -ENOMEM;
    }
}

template <class T> T &required(T *pointer) {
    if (pointer == nullptr)
        throw Error(EINVAL, "an argument that is needed is null");
    return *pointer;
}

size_t declared_size(const auto &structure) {
    if (structure.size < sizeof structure.size || structure.size > 4096)
        throw Error(EINVAL, "a structure's `size` must be set to its sizeof");
    return structure.size;
}

// A copy of a structure that begins with its size, from a program that may be older or newer than
// we are. What it lacks is zero; what we lack must be zero.
template <class Attr> Attr read_sized(const Attr *given) {
    Attr attr{};
    if (given == nullptr)
        return attr;
    const std::span bytes(reinterpret_cast<const char *>(given), declared_size(*given));
    const size_t known = std::min(bytes.size(), sizeof attr);
    if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; }))
        throw Error(E2BIG, "a structure has fields that this version of SoftHFI lacks");
    std::memcpy(&attr, given, known);
    return attr;
}

// Fills as much of such a structure as the program has. What we lack becomes zero.
template <class Result> void write_sized(Result *into, Result result) {
    result.size = declared_size(required(into));
    std::memset(static_cast<void *>(into), 0, result.size);
    std::memcpy(into, &result, std::min(result.size, sizeof result));
}

constexpr bool within(uint64_t offset, uint64_t length, uint64_t size) noexcept {
    return offset <= size && length <= size - offset;
}

} // namespace softhfi::cxl
