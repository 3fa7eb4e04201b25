#pragma once

#include "prov/base/address.hpp"

#include <optional>

// Addresses as applications give and take them: FI_SOCKADDR_IN.
namespace softhfi::ofi {

// Returns nothing unless `raw` is a sockaddr_in. `raw` need not be aligned.
std::optional<Address> address_from(const void *raw, size_t size) noexcept;
// A null node or service gives a zero host or port. `node` may also be a whole
// fi_sockaddr_in://HOST:PORT.
std::optional<Address> resolve(const char *node, const char *service, bool numeric);

// As fi_getname does: copies what fits, sets the size, and returns 0 or -FI_ETOOSMALL.
int give_address(Address address, void *buffer, size_t *size) noexcept;
// Replaces an address of an fi_info.
void set_address(void *&field, size_t &size, Address address);

std::string address_text(Address address);

} // namespace softhfi::ofi
