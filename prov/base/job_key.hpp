#pragma once

#include "prov/base/io_list.hpp"

#include <string_view>

namespace softhfi {

// The secret that the endpoints of one job share. Only proofs made from it leave the process.
// The empty key is a key like any other, which everybody knows.
class JobKey {
public:
    using Proof = std::array<unsigned char, 32>;

    explicit JobKey(std::string_view secret);
    bool operator==(const JobKey &) const = default;

    [[nodiscard]] Proof prove(Bytes statement) const noexcept;
    [[nodiscard]] bool verify(Bytes statement, const Proof &proof) const noexcept;

    // What the adapter stamps on packets and checks. As on the hardware it comes from the user
    // id, unless there is a secret.
    [[nodiscard]] uint16_t jkey() const noexcept { return jkey_; }

private:
    std::array<unsigned char, 32> key_{};
    uint16_t jkey_ = 0;
};

// Numbers that nobody can guess without the seed, and that a simulation can replay from it.
class Nonces {
public:
    explicit Nonces(uint64_t seed) noexcept : key_{seed, ~seed} {}
    uint64_t next() noexcept; // never 0

private:
    std::array<uint64_t, 2> key_;
    uint64_t count_ = 0;
};

} // namespace softhfi
