#include "fabric/plan/plan.hpp"
#include "fabric/refuse.hpp"

namespace softhfi::fabric {

size_t Policy::find_virtual_fabric(std::string_view name) const {
    std::string known;
    for (size_t index = 0; index < virtual_fabrics.size(); ++index) {
        if (virtual_fabrics[index].name == name)
            return index;
        known += (index == 0 ? "" : ", ") + virtual_fabrics[index].name;
    }
    refuse("no virtual fabric is named \"{}\": this fabric has {}", name, known);
}

size_t Policy::virtual_fabric_for(NodeId hfi, packet::TrafficClass wanted) const noexcept {
    const auto best = std::ranges::max_element(virtual_fabrics, {}, [&](const VirtualFabric &each) {
        return std::pair(each.members[hfi] != Membership::none,
                         wanted != packet::TrafficClass::unspecified &&
                             each.traffic_class == wanted);
    });
    return best - virtual_fabrics.begin();
}

// A VL that cannot hold a packet of its own depends on the others, and they could deadlock.
void Policy::check_buffers(uint32_t pool) const {
    size_t dedicated = management_credits;
    for (const VirtualFabric &each : virtual_fabrics) {
        if (each.buffer.dedicated < packet_credits())
            refuse("{} needs at least {} dedicated bytes, for one packet", each.name,
                   packet_credits() * credit_bytes);
        dedicated += size_t{each.buffer.dedicated} * scs_each();
    }
    if (dedicated > pool)
        refuse("the VLs' dedicated space comes to {} bytes, and a port's buffer has {}: dedicate "
               "less, lower link.mtu or raise link.buffer",
               dedicated * credit_bytes, pool * credit_bytes);
}

} // namespace softhfi::fabric
