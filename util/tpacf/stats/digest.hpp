#pragma once

#include <array>
#include <sodium/crypto_generichash.h>
#include <sodium/utils.h>
#include <span>
#include <string>

namespace softhfi::tpacf {

// A fingerprint of some lists: 128 bits of BLAKE2b.
class Digest {
public:
    Digest() noexcept { crypto_generichash_init(&state_, nullptr, 0, size); }

    Digest &add(const auto &list) noexcept {
        const auto bytes = std::as_bytes(std::span(list));
        const size_t length = bytes.size();
        update(&length, sizeof length);
        update(bytes.data(), length);
        return *this;
    }

    [[nodiscard]] std::string text() {
        std::array<unsigned char, size> bytes{};
        std::array<char, 2 * size + 1> hex{};
        crypto_generichash_final(&state_, bytes.data(), size);
        return sodium_bin2hex(hex.data(), hex.size(), bytes.data(), size);
    }

private:
    static constexpr size_t size = 16;

    void update(const void *data, size_t length) noexcept {
        crypto_generichash_update(&state_, static_cast<const unsigned char *>(data), length);
    }

    crypto_generichash_state state_{};
};

} // namespace softhfi::tpacf
