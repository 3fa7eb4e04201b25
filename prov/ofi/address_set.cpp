#include "prov/ofi/address_set.hpp"

#include <unordered_set>

namespace softhfi::ofi {
namespace {

std::unordered_set<fi_addr_t> members_of(const fid_av_set *set) {
    const std::vector<fi_addr_t> &members = owner<AddressSet>(set).members;
    return {members.begin(), members.end()};
}

int unite(fid_av_set *into, const fid_av_set *other) noexcept {
    return guarded([&] {
        const std::unordered_set<fi_addr_t> present = members_of(into);
        for (const fi_addr_t member : std::vector(owner<AddressSet>(other).members))
            if (!present.contains(member))
                owner<AddressSet>(into).members.push_back(member);
    });
}

template <bool KeepsCommon> int filter(fid_av_set *into, const fid_av_set *other) noexcept {
    return guarded([&] {
        const std::unordered_set<fi_addr_t> theirs = members_of(other);
        std::erase_if(owner<AddressSet>(into).members,
                      [&](fi_addr_t member) { return theirs.contains(member) != KeepsCommon; });
    });
}

int insert_member(fid_av_set *av_set, fi_addr_t member) noexcept {
    auto &set = owner<AddressSet>(av_set);
    return set.has(member) || !set.vector->table.at(member)
               ? -FI_EINVAL
               : guarded([&] { set.members.push_back(member); });
}

constinit fi_ops_av_set set_ops{
    .size = sizeof(fi_ops_av_set),
    .set_union = unite,
    .intersect = filter<true>,
    .diff = filter<false>,
    .insert = insert_member,
    .remove =
        [](fid_av_set *set, fi_addr_t member) {
            return std::erase(owner<AddressSet>(set).members, member) > 0 ? 0 : -FI_EINVAL;
        },
    .addr =
        [](fid_av_set *set, fi_addr_t *address) {
            *address = reinterpret_cast<uintptr_t>(set);
            return 0;
        },
};

} // namespace

AddressSet::AddressSet(AddressVector &parent, const fi_av_set_attr *attributes, void *context)
    : handle(*this, FI_CLASS_AV_SET, context), vector(parent) {
    handle.fid.ops = &set_ops;
    require(attributes != nullptr, FI_EINVAL, "an address set needs attributes");
    if ((attributes->flags & FI_UNIVERSE) != 0) {
        for (uint64_t index = 0; index < parent.table.end(); ++index)
            if (parent.table.at(index))
                members.push_back(index);
    } else if (attributes->start_addr != FI_ADDR_NOTAVAIL ||
               attributes->end_addr != FI_ADDR_NOTAVAIL) {
        require(attributes->end_addr < parent.table.end(), FI_EINVAL,
                "the range runs past the address vector");
        const uint64_t stride = std::clamp<uint64_t>(attributes->stride, 1, parent.table.end());
        for (uint64_t index = attributes->start_addr; index <= attributes->end_addr;
             index += stride)
            members.push_back(index);
    }
}

} // namespace softhfi::ofi
