#pragma once

#include "prov/base/address.hpp"

#include <optional>

// Addresses as applications give and take them: FI_SOCKADDR_IN and FI_SOCKADDR_IN6.
namespace softhfi::ofi {

// For an address that comes with no size, as in fi_connect.
constexpr size_t size_by_family = sizeof(SocketAddress);

// AF_INET or AF_INET6 if an addr_format settles that, and otherwise AF_UNSPEC.
int family_of(uint32_t format) noexcept;

// Returns nothing unless `raw` is a sockaddr_in or a sockaddr_in6. `raw` need not be aligned.
std::optional<Address> address_from(const void *raw, size_t size) noexcept;
// A null node or service gives a zero host or port. `node` may also be a whole
// fi_sockaddr_in://HOST:PORT or fi_sockaddr_in6://[HOST]:PORT. Of a node's addresses, this takes an
// IPv6 one if `family` is AF_INET6, and otherwise an IPv4 one, or else whichever there is.
std::optional<Address> resolve(const char *node, const char *service, bool numeric, int family);

// As fi_getname does: copies what fits, sets the size, and returns 0 or -FI_ETOOSMALL.
int give_address(Address address, void *buffer, size_t *size) noexcept;
// Replaces an address of an fi_info.
void set_address(void *&field, size_t &size, Address address);

std::string address_text(Address address);

} // namespace softhfi::ofi
