#pragma once

#include "prov/base/io_list.hpp"

#include <string_view>

namespace softhfi {

// The secret that the endpoints of one job share. Only proofs made from it leave the process.
// Everybody knows the empty key, so its proofs do not show who a peer is.
class JobKey {
public:
    using Proof = std::array<unsigned char, 32>;

    explicit JobKey(std::string_view secret);
    bool operator==(const JobKey &) const = default;

    [[nodiscard]] bool empty() const noexcept { return empty_; }
    [[nodiscard]] Proof prove(Bytes statement) const noexcept;
    [[nodiscard]] bool verify(Bytes statement, const Proof &proof) const noexcept;

    // The J_KEY, which the adapter stamps on each packet and checks on arrival. It comes from the
    // secret or, if there is none, from the user id, as on the hardware.
    [[nodiscard]] uint16_t jkey() const noexcept { return jkey_; }

private:
    std::array<unsigned char, 32> key_{};
    uint16_t jkey_ = 0;
    bool empty_;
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
