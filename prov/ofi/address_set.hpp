#pragma once

#include "prov/ofi/address_vector.hpp"

#include <rdma/fi_collective.h>

namespace softhfi::ofi {

// An ordered set of an address vector's entries, from which a collective group is made.
class AddressSet final : public Object {
public:
    AddressSet(AddressVector &parent, const fi_av_set_attr *attributes, void *context);

    [[nodiscard]] bool has(fi_addr_t member) const noexcept {
        return std::ranges::count(members, member) > 0;
    }

    Handle<fid_av_set> handle;
    const Held<AddressVector> vector;
    std::vector<fi_addr_t> members;
};

} // namespace softhfi::ofi
