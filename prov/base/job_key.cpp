#include "prov/base/job_key.hpp"

#include "prov/base/error.hpp"

#include <sodium.h>
#include <unistd.h>

namespace softhfi {
namespace {

const unsigned char *raw(const void *bytes) noexcept {
    return static_cast<const unsigned char *>(bytes);
}

// The driver keeps keys below 64 for administrators.
uint16_t jkey_of_user(uid_t user) noexcept {
    const auto key = static_cast<uint16_t>(user);
    return user != 0 && key < 64 ? key | 0x8000 : key;
}

} // namespace

JobKey::JobKey(std::string_view secret) : empty_(secret.empty()) {
    if (sodium_init() < 0)
        throw Error(EIO, "libsodium cannot start");
    crypto_generichash(key_.data(), key_.size(), raw(secret.data()), secret.size(), nullptr, 0);
    const Proof label = prove(bytes_of("J_KEY"));
    jkey_ =
        secret.empty() ? jkey_of_user(geteuid()) : static_cast<uint16_t>(label[0] << 8 | label[1]);
}

JobKey::Proof JobKey::prove(Bytes statement) const noexcept {
    Proof proof{};
    crypto_generichash(proof.data(), proof.size(), raw(statement.data()), statement.size(),
                       key_.data(), key_.size());
    return proof;
}

bool JobKey::verify(Bytes statement, const Proof &proof) const noexcept {
    return crypto_verify_32(prove(statement).data(), proof.data()) == 0;
}

uint64_t Nonces::next() noexcept {
    static_assert(sizeof key_ == crypto_shorthash_KEYBYTES);
    uint64_t nonce = 0;
    while (nonce == 0) {
        ++count_;
        crypto_shorthash(reinterpret_cast<unsigned char *>(&nonce), raw(&count_), sizeof count_,
                         raw(key_.data()));
    }
    return nonce;
}

} // namespace softhfi
