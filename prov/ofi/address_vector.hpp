#pragma once

#include "prov/ofi/address_table.hpp"
#include "prov/ofi/domain.hpp"

namespace softhfi::ofi {

// An fi_addr_t is an index, for FI_AV_MAP too. Inserting an address makes no connection.
class AddressVector final : public Object {
public:
    AddressVector(Domain &parent, fi_av_attr *attributes, void *context);

    ~AddressVector() override {
        if (events_)
            events_->forget(handle.fid.fid);
    }

    // An empty entry stands for an address that could not be parsed or resolved.
    int insert(std::span<const std::optional<Address>> addresses, fi_addr_t *indexes,
               uint64_t flags, void *context);
    void remove(std::span<const fi_addr_t> indexes);

    // An fi_addr_t may name a receive context in its top bits.
    [[nodiscard]] uint64_t index_of(fi_addr_t address) const noexcept {
        return address & ~uint64_t{0} >> context_bits_;
    }
    [[nodiscard]] uint64_t context_of(fi_addr_t address) const noexcept {
        return context_bits_ == 0 ? 0 : address >> (64 - context_bits_);
    }

    Handle<fid_av> handle;
    const Held<Domain> domain;
    AddressTable table;
    std::vector<EndpointCore *> cores; // each caches its peers by index

private:
    void bind(fid &other, uint64_t flags) override;

    int context_bits_;
    uint64_t flags_;
    Held<EventQueue> events_;
};

} // namespace softhfi::ofi
