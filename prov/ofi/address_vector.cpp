#include "prov/ofi/address_vector.hpp"

#include "prov/ofi/address_set.hpp"
#include "prov/ofi/limits.hpp"
#include "prov/ofi/naming.hpp"

namespace softhfi::ofi {
namespace {

using Addresses = std::vector<std::optional<Address>>;

constexpr int most_context_bits = 16;

const fi_av_attr &checked_attributes(const fi_av_attr *attributes) {
    require(attributes != nullptr && attributes->type <= FI_AV_TABLE, FI_EINVAL,
            "an address vector needs attributes, and a known type");
    require(attributes->rx_ctx_bits >= 0 && attributes->rx_ctx_bits <= most_context_bits, FI_EINVAL,
            "rx_ctx_bits is at most 16");
    require(attributes->count <= max_addresses, FI_EINVAL,
            "an address vector has at most 4,194,304 entries");
    require((attributes->flags & ~(FI_EVENT | FI_READ | FI_SYMMETRIC)) == 0, FI_EBADFLAGS,
            "unknown address vector flags");
    return *attributes;
}

int family_in(fid_av *av) noexcept {
    return family_of(owner<AddressVector>(av).domain->attributes->addr_format);
}

size_t socket_address_size(const void *raw) noexcept {
    SocketAddress start{};
    std::memcpy(&start, raw, sizeof start.any);
    return start.size();
}

int insert_raw(fid_av *av, const void *raw, size_t count, fi_addr_t *indexes, uint64_t flags,
               void *context) noexcept {
    return guarded([&] {
        require(count <= max_addresses && (raw != nullptr || count == 0), FI_EINVAL,
                "there are too many addresses, or none");
        Addresses addresses;
        size_t stride = family_in(av) == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
        for (const char *next = static_cast<const char *>(raw); addresses.size() < count;
             next += stride) {
            // One that is not valid is taken to be as long as the one before it.
            if (addresses.emplace_back(address_from(next, size_by_family)))
                stride = socket_address_size(next);
        }
        return owner<AddressVector>(av).insert(addresses, indexes, flags, context);
    });
}

// Resolves the node that comes `later` places after `node`, for fi_av_insertsym. A numeric address
// is incremented, and so is the number at the end of a host name.
std::optional<Address> resolve_later(const std::string &node, size_t later, const char *service,
                                     int family) {
    if (std::optional<Address> address = resolve(node.c_str(), service, later > 0, family);
        address || later == 0) {
        if (address)
            address->host = address->host.plus(static_cast<uint32_t>(later));
        return address;
    }
    const size_t digits = node.size() - (node.find_last_not_of("0123456789") + 1);
    require(digits > 0 && digits < 10, FI_EINVAL,
            "a range of nodes needs a name that ends in a number");
    std::string number = std::to_string(std::stoul(node.substr(node.size() - digits)) + later);
    number.insert(0, digits - std::min(digits, number.size()), '0');
    return resolve((node.substr(0, node.size() - digits) + number).c_str(), service, false, family);
}

int insert_range(fid_av *av, const char *node, size_t nodes, const char *service, size_t services,
                 fi_addr_t *indexes, uint64_t flags, void *context) noexcept {
    return guarded([&] {
        require(node != nullptr && nodes <= max_addresses && services <= UINT16_MAX &&
                    nodes * services <= max_addresses,
                FI_EINVAL, "there is no node, or there are too many");
        Addresses addresses;
        for (size_t i = 0; i < nodes; ++i) {
            const std::optional<Address> first = resolve_later(node, i, service, family_in(av));
            for (size_t j = 0; j < services; ++j)
                addresses.push_back(first && first->port + j <= UINT16_MAX
                                        ? std::optional(Address{
                                              first->host, static_cast<uint16_t>(first->port + j)})
                                        : std::nullopt);
        }
        return owner<AddressVector>(av).insert(addresses, indexes, flags, context);
    });
}

int look_up_index(fid_av *av, fi_addr_t index, void *buffer, size_t *size) noexcept {
    auto &vector = owner<AddressVector>(av);
    if (vector.inherited())
        return -FI_EOPBADSTATE;
    const std::optional<Address> address = vector.table.at(vector.index_of(index));
    if (!address)
        return -FI_EINVAL;
    const int status = give_address(*address, buffer, size);
    return status == -FI_ETOOSMALL ? 0 : status; // here the size alone says that it was cut short
}

const char *print_address(fid_av * /*av*/, const void *raw, char *buffer, size_t *size) noexcept {
    guarded([&] {
        const std::string text =
            address_text(address_from(raw, size_by_family).value_or(Address{}));
        give_text(text.c_str(), buffer, std::exchange(*size, text.size() + 1));
    });
    return buffer;
}

constinit fi_ops_av av_ops{
    .size = sizeof(fi_ops_av),
    .insert = insert_raw,
    .insertsvc =
        [](fid_av *av, const char *node, const char *service, fi_addr_t *index, uint64_t flags,
           void *context) { return insert_range(av, node, 1, service, 1, index, flags, context); },
    .insertsym = insert_range,
    .remove =
        [](fid_av *av, fi_addr_t *indexes, size_t count, uint64_t flags) {
            return flags != 0 ? -FI_EBADFLAGS
                              : guarded([&] { owner<AddressVector>(av).remove({indexes, count}); });
        },
    .lookup = look_up_index,
    .straddr = print_address,
    .av_set =
        [](fid_av *av, fi_av_set_attr *attributes, fid_av_set **set, void *context) {
            return open<AddressSet>(set, owner<AddressVector>(av), attributes, context);
        },
};

} // namespace

AddressVector::AddressVector(Domain &parent, fi_av_attr *attributes, void *context)
    : handle(*this, FI_CLASS_AV, context), domain(parent),
      table(checked_attributes(attributes).name,
            attributes != nullptr && (attributes->flags & FI_READ) != 0),
      context_bits_(attributes->rx_ctx_bits), flags_(attributes->flags) {
    handle.fid.ops = &av_ops;
    if (attributes->type == FI_AV_UNSPEC)
        attributes->type = FI_AV_TABLE;
    if (table.shared())
        attributes->map_addr = table.index_list();
}

void AddressVector::bind(fid &other, uint64_t flags) {
    auto *queue = as<EventQueue>(&other);
    require(queue != nullptr && flags == 0, FI_EINVAL,
            "only an event queue can be bound to an address vector");
    events_ = Held(*queue);
}

int AddressVector::insert(std::span<const std::optional<Address>> addresses, fi_addr_t *indexes,
                          uint64_t flags, void *context) {
    const bool by_event = (flags_ & FI_EVENT) != 0;
    int *errors = (flags & FI_SYNC_ERR) != 0 ? static_cast<int *>(context) : nullptr;
    require((flags & ~(FI_MORE | (by_event ? 0 : FI_SYNC_ERR))) == 0, FI_EBADFLAGS,
            "unknown flags for inserting addresses");
    require((flags_ & FI_READ) == 0, FI_EACCES, "the address vector was opened only for reading");
    require(!by_event || events_, FI_ENOEQ,
            "an address vector opened with FI_EVENT needs an event queue");

    const ControlLock lock(domain->gate);
    int inserted = 0;
    for (size_t i = 0; i < addresses.size(); ++i) {
        const bool valid = addresses[i] && !addresses[i]->host.is_wildcard();
        const std::optional<uint64_t> index = valid ? table.insert(*addresses[i]) : std::nullopt;
        const int error = index ? 0 : valid ? FI_ENOSPC : FI_EADDRNOTAVAIL;
        inserted += index ? 1 : 0;
        if (indexes != nullptr)
            indexes[i] = index.value_or(FI_ADDR_NOTAVAIL);
        if (errors != nullptr)
            errors[i] = error;
        if (by_event && error != 0)
            events_->post_error({&handle.fid.fid, context, i}, error);
    }
    if (by_event)
        events_->post(FI_AV_COMPLETE, {&handle.fid.fid, context, static_cast<uint64_t>(inserted)});
    return by_event ? 0 : inserted;
}

void AddressVector::remove(std::span<const fi_addr_t> indexes) {
    require((flags_ & FI_READ) == 0, FI_EACCES, "the address vector was opened only for reading");
    const ControlLock lock(domain->gate);
    bool all_there = true;
    for (const fi_addr_t address : indexes) {
        all_there &= table.remove(index_of(address));
        for (EndpointCore *core : cores)
            core->forget_peer(index_of(address));
    }
    require(all_there, FI_EINVAL, "an address to be removed is not in the address vector");
}

} // namespace softhfi::ofi
