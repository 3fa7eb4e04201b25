#pragma once

#include "util/fabric/config/plan.hpp"
#include "util/fabric/manager/torus.hpp"
#include "util/fabric/switch/smp.hpp"

namespace softhfi::fabric {

using Ports = std::vector<uint8_t>;

// HFIs have 2^lmc LIDs each, from an aligned first one. Switches follow with one each. Only the
// HFIs' LIDs are routed, since management goes by directed routes.
struct Lids {
    Lids() = default;
    Lids(const Graph &graph, const Policy &policy);

    Lid first = 0;
    uint32_t routed = 0; // how many LIDs are routed
    uint32_t each = 1;   // how many an HFI has
    std::vector<Lid> of_node;
};

struct SwitchTables {
    Ports forwarding;                // by LID from the first; 0 for no route
    std::vector<uint8_t> lid_groups; // likewise: an index of port_groups
    std::vector<Ports> port_groups;  // ports that are as good as each other; the first is empty
    std::vector<Ports> multicast;    // by group
    // By the ports in and out. Empty if packets keep their SC.
    std::vector<std::vector<ScChange>> sc_changes;
    // For adaptive routing in a dragonfly, and otherwise empty. The first is by port. The second is
    // by Ingress and LID, and gives the port group that a packet in its first SC must use, or 0.
    std::vector<Ingress> ingress;
    std::array<std::vector<uint8_t>, 2> paths;
};

struct Routes {
    Routing routing = Routing::automatic; // as used, which after a failure may not be as asked
    std::vector<SwitchTables> tables;     // by node
    std::vector<End> credit_loop;         // ports that may all wait for each other, if any
};

Routes compute_routes(const Graph &graph, const Lids &lids, const Policy &policy,
                      const Torus &torus);

// A cycle among the buffers that unicast and multicast packets may hold and wait for. With
// `detours`, a LID may take any port of its groups. A virtual fabric's SCs have `vls` VLs.
std::vector<End> find_credit_loop(const Graph &graph, const Routes &routes, unsigned vls,
                                  bool detours);

} // namespace softhfi::fabric
