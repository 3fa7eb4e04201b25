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

// A copy of a structure that begins with its size, from a program that may be older or newer than
// we are. What it lacks is zero; what we lack must be zero.
template <class Attr> Attr read_sized(const Attr *given) {
    Attr attr{};
    if (given == nullptr)
        return attr;
    if (given->size < sizeof given->size || given->size > 4096)
        throw Error(EINVAL, "a structure's `size` must be set to its sizeof");
    const std::span bytes(reinterpret_cast<const char *>(given), given->size);
    const size_t known = std::min(bytes.size(), sizeof attr);
    if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; }))
        throw Error(E2BIG, "a structure has fields that this version of SoftHFI lacks");
    std::memcpy(&attr, given, known);
    return attr;
}

constexpr bool within(uint64_t offset, uint64_t length, uint64_t size) noexcept {
    return offset <= size && length <= size - offset;
}

} // namespace softhfi::cxl
