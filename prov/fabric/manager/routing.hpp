#pragma once

#include "fabric/plan/plan.hpp"

namespace softhfi::fabric {

using Ports = std::vector<uint8_t>;

// HFIs have 2^lmc LIDs each, from an aligned first one. Switches follow with one each. Only HFIs'
// are routed, since management goes by directed routes.
struct Lids {
    Lids() = default;
    Lids(const Graph &graph, const Policy &policy);

    Lid first = 0;
    uint32_t routed = 0;
    uint32_t each = 1;
    std::vector<Lid> of_node;
};

struct SwitchTables {
    Ports forwarding;                // by LID from the first; 0 for no route
    std::vector<uint8_t> lid_groups; // likewise: an index of port_groups
    std::vector<Ports> port_groups;  // ports that are as good as each other; the first is empty
    std::vector<Ports> multicast;    // by group
};

struct Routes {
    Routing routing = Routing::automatic; // as used, which after a failure may not be as asked
    std::vector<SwitchTables> tables;     // by node
    std::vector<End> credit_loop;         // ports that may all wait for each other, if any
};

// A torus's shape, as Topology::torus gives it.
class Torus {
public:
    // What happens to an SC between two ports of a switch. A packet takes its second SC as it
    // crosses a ring's dateline, and its first again as it turns into another ring.
    enum class Change : uint8_t { keep, first, second };

    explicit Torus(std::vector<unsigned> size) : size_(std::move(size)) {}

    [[nodiscard]] Change change(NodeId node, uint8_t in, uint8_t out) const noexcept;
    // The port that corrects the lowest dimension, the short way round unless that is broken.
    [[nodiscard]] uint8_t port_towards(const Graph &graph, NodeId from, NodeId to) const noexcept;
    // The port towards the root of a multicast tree that spreads out in the order of dimensions,
    // and crosses no dateline of a whole ring. A packet on its way in turns against that order,
    // but from channels that no packet from the root's side can reach with the same SC.
    [[nodiscard]] uint8_t port_to_root(const Graph &graph, NodeId from, NodeId root) const noexcept;

private:
    struct Ways {
        uint8_t up; // a port, or 0 if that way is broken
        uint8_t down;
        bool up_is_short;
    };

    [[nodiscard]] Ways ways_round(const Graph &graph, NodeId from, NodeId to,
                                  unsigned dimension) const noexcept;
    [[nodiscard]] unsigned coordinate(NodeId node, unsigned dimension) const noexcept;

    std::vector<unsigned> size_;
};

Routes compute_routes(const Graph &graph, const Lids &lids, const Policy &policy,
                      const Torus &torus);

// A cycle among the buffers that unicast and multicast packets may hold and wait for. With
// `detours`, a LID may take any port of its group.
std::vector<End> find_credit_loop(const Graph &graph, const Routes &routes, const Torus *sc_changes,
                                  bool detours);

} // namespace softhfi::fabric
