#include "tests/support/domain.hpp"

#include <rdma/fi_cm.h>

#include <arpa/inet.h>
#include <cstdlib>
#include <cstring>

namespace softhfi::test {
namespace {

// fi_freeinfo frees whatever an fi_info points to.
void *malloc_copy(const void *bytes, size_t size) {
    void *copy = std::malloc(size);
    if (copy == nullptr)
        fail("out of memory");
    return std::memcpy(copy, bytes, size);
}

} // namespace

void close_or_fail_later(fid *object) {
    const size_t kind = object->fclass;
    if (const int result = fi_close(object); result != 0)
        fail_later("fi_close of class " + std::to_string(kind) + " gave " + describe_error(result));
}

Name Name::of(fid *endpoint) {
    Name name;
    name.size = name.bytes.size();
    ok(fi_getname(endpoint, name.bytes.data(), &name.size));
    return name;
}

Name Name::of(const char *ip, uint16_t port) {
    const auto holding = [](const auto &address) {
        Name name{.size = sizeof address};
        std::memcpy(name.bytes.data(), &address, sizeof address);
        return name;
    };
    if (sockaddr_in6 address{.sin6_family = AF_INET6, .sin6_port = htons(port)};
        inet_pton(AF_INET6, ip, &address.sin6_addr) == 1)
        return holding(address);
    sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
    require_eq(inet_pton(AF_INET, ip, &address.sin_addr), 1);
    return holding(address);
}

sockaddr_in Name::socket_address() const {
    sockaddr_in address{};
    std::memcpy(&address, bytes.data(), sizeof address);
    return address;
}

std::string Name::text() const {
    const sockaddr_in address = socket_address();
    std::array<char, INET6_ADDRSTRLEN> ip{};
    if (address.sin_family == AF_INET6) {
        inet_ntop(AF_INET6, &bytes[offsetof(sockaddr_in6, sin6_addr)], ip.data(), ip.size());
        return "[" + std::string(ip.data()) + "]:" + std::to_string(port());
    }
    inet_ntop(AF_INET, &address.sin_addr, ip.data(), ip.size());
    return std::string(ip.data()) + ":" + std::to_string(port());
}

Info bare_hints(const char *provider) {
    Info hints(fi_allocinfo());
    hints->fabric_attr->prov_name = strdup(provider);
    return hints;
}

Info hints_for(const Options &options) {
    Info hints = bare_hints(options.provider);
    hints->caps = options.caps;
    hints->mode = options.mode;
    hints->ep_attr->type = options.type;
    hints->domain_attr->threading = options.threading;
    hints->domain_attr->mr_mode = options.mr_mode;
    hints->domain_attr->data_progress = options.progress;
    hints->tx_attr->op_flags = options.op_flags;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = options.order;
    hints->rx_attr->op_flags = options.op_flags & FI_COMPLETION;
    if (options.name.size != 0) {
        hints->addr_format =
            options.name.size == sizeof(sockaddr_in) ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
        hints->src_addr = malloc_copy(options.name.bytes.data(), options.name.size);
        hints->src_addrlen = options.name.size;
    }
    if (const std::string &key = options.auth_key; !key.empty()) {
        hints->ep_attr->auth_key = static_cast<uint8_t *>(malloc_copy(key.data(), key.size()));
        hints->ep_attr->auth_key_size = key.size();
    }
    return hints;
}

Info find_info(const fi_info *hints, Where where) {
    Info found;
    ok(fi_getinfo(api_version, nullptr, nullptr, 0, hints, found.out()), where);
    return found;
}

Domain::Domain(const Options &wanted) : options(wanted), info(find_info(hints_for(wanted))) {
    ok(fi_fabric(info->fabric_attr, fabric.out(), nullptr));
    ok(fi_domain(fabric, info, domain.out(), nullptr));
    if (options.type != FI_EP_MSG)
        ok(fi_av_open(domain, &options.av, av.out(), nullptr));
}

fi_addr_t Domain::address_of(const Name &name) {
    if (name.size == 0)
        return FI_ADDR_UNSPEC;
    for (const auto &[known, address] : inserted_)
        if (known == name)
            return address;
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    require_eq(fi_av_insert(av, name.bytes.data(), 1, &address, 0, nullptr), 1);
    inserted_.emplace_back(name, address);
    return address;
}

void Domain::remove(const Name &name) {
    fi_addr_t address = address_of(name);
    ok(fi_av_remove(av, &address, 1, 0));
    std::erase(inserted_, std::pair(name, address));
}

} // namespace softhfi::test
