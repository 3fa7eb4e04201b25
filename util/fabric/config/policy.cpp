#include "util/common/failure.hpp"
#include "util/fabric/config/plan.hpp"

namespace softhfi::fabric {

size_t Policy::find_virtual_fabric(std::string_view name) const {
    std::string known;
    for (size_t index = 0; index < virtual_fabrics.size(); ++index) {
        if (virtual_fabrics[index].name == name)
            return index;
        known += (index == 0 ? "" : ", ") + virtual_fabrics[index].name;
    }
    fail("no virtual fabric is named \"{}\": this fabric has {}", name, known);
}

size_t Policy::virtual_fabric_for(NodeId hfi, packet::TrafficClass wanted) const noexcept {
    const auto best = std::ranges::max_element(virtual_fabrics, {}, [&](const VirtualFabric &each) {
        return std::pair(each.members[hfi] != Membership::none,
                         wanted != packet::TrafficClass::unspecified &&
                             each.traffic_class == wanted);
    });
    return best - virtual_fabrics.begin();
}

// A port's arbiter sees only VLs, so virtual fabrics that share one must have the same weight,
// priority and preemption. Each such kind gets a group of VLs, and spare groups are given out in
// the order of the file.
void Policy::assign_vls() {
    const auto kind_of = [](const VirtualFabric &each) {
        return std::tuple(each.weight, each.high_priority, each.preempts);
    };
    struct Kind {
        std::vector<unsigned> groups;
        size_t sharers = 0;
    };
    std::map<std::tuple<uint8_t, bool, bool>, Kind> kinds;
    for (const VirtualFabric &each : virtual_fabrics)
        kinds.try_emplace(kind_of(each));
    const size_t groups = data_vls / vls_per_fabric();
    if (kinds.size() > groups)
        fail("these virtual fabrics need {} VLs{}, and link.vls is {}: only those of the same "
             "weight, priority and preempts can share one",
             kinds.size() * vls_per_fabric(), vls_per_fabric() > 1 ? " with SC changes" : "",
             data_vls);
    size_t spare = groups - kinds.size();
    unsigned next = 0;
    for (VirtualFabric &each : virtual_fabrics) {
        Kind &kind = kinds[kind_of(each)];
        if (kind.groups.empty() || spare > 0) {
            spare -= kind.groups.empty() ? 0 : 1;
            each.vl_group = kind.groups.emplace_back(next++);
        } else {
            each.vl_group = kind.groups[kind.sharers++ % kind.groups.size()];
        }
    }
}

void Policy::fit_scs(unsigned wanted, uint32_t pool) {
    const auto available = static_cast<unsigned>((vl_count - 1) / virtual_fabrics.size());
    for (scs_per_fabric = std::min({wanted, available, data_vls});; --scs_per_fabric) {
        try {
            assign_vls();
            check_buffers(pool);
            return;
        } catch (const Failure &) {
            if (scs_per_fabric == 1)
                throw;
        }
    }
}

// A shared VL's weight is the sum of its virtual fabrics' weights, so that other VLs keep their
// shares.
VlTables Policy::vl_tables(bool of_switch) const {
    VlTables tables{.marking_threshold = of_switch ? marking_threshold : 0, .sc_to_vl = {}};
    tables.sc_to_vl[management_sc] = management_vl;
    for (size_t index = 0; index < virtual_fabrics.size(); ++index) {
        const VirtualFabric &wanted = virtual_fabrics[index];
        for (unsigned which = 0; which < scs_per_fabric; ++which)
            tables.sc_to_vl[sc(index, which)] = vl(index, which);
        for (unsigned which = 0; which < vls_per_fabric(); ++which) {
            const uint8_t number = vl(index, which);
            tables.weight[number] += wanted.weight;
            tables.high_priority |= wanted.high_priority ? only(number) : 0;
            tables.preempting |= wanted.preempts ? only(number) : 0;
        }
    }
    return tables;
}

// A shared VL gets the most that any of its virtual fabrics asks for.
BufferControl Policy::buffer_control() const {
    BufferControl control{};
    control[management_vl] = {management_credits, 4 * management_credits};
    for (size_t index = 0; index < virtual_fabrics.size(); ++index) {
        const BufferShare wanted = virtual_fabrics[index].buffer;
        for (unsigned which = 0; which < vls_per_fabric(); ++which) {
            BufferShare &share = control[vl(index, which)];
            share = {std::max(share.dedicated, wanted.dedicated),
                     std::max(share.shared, wanted.shared)};
        }
    }
    return control;
}

// A VL that cannot hold a packet of its own depends on the others, and they could deadlock.
void Policy::check_buffers(uint32_t pool) const {
    for (const VirtualFabric &each : virtual_fabrics)
        if (each.buffer.dedicated < packet_credits())
            fail("{} needs at least {} dedicated bytes, for one packet", each.name,
                 packet_credits() * credit_bytes);
    size_t dedicated = 0;
    for (const BufferShare share : buffer_control())
        dedicated += share.dedicated;
    if (dedicated > pool)
        fail("the VLs' dedicated space comes to {} bytes, and a port's buffer has {}: dedicate "
             "less, lower link.mtu or raise link.buffer",
             dedicated * credit_bytes, pool * credit_bytes);
}

} // namespace softhfi::fabric
