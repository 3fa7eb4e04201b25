#pragma once

#include "util/fabric/manager/sc_change.hpp"
#include "util/fabric/topology/topology.hpp"

namespace softhfi::fabric {

// A torus's shape, as Topology::torus gives it.
class Torus {
public:
    explicit Torus(std::vector<unsigned> size) : size_(std::move(size)) {}

    // A packet takes its second SC as it crosses a ring's dateline, and its first again as it turns
    // into another ring.
    [[nodiscard]] ScChange change(NodeId node, uint8_t in, uint8_t out) const noexcept;
    // The port that corrects the lowest dimension, the short way round unless that is broken.
    [[nodiscard]] uint8_t port_towards(const Graph &graph, NodeId from, NodeId to) const noexcept;
    // The port towards the root of a multicast tree. The tree spreads in the order of dimensions,
    // and crosses no dateline of an unbroken ring. A packet that travels towards the root turns
    // against that order, but only from channels that no packet from the root's side can reach with
    // the same SC.
    [[nodiscard]] uint8_t port_to_root(const Graph &graph, NodeId from, NodeId root) const noexcept;

private:
    // The port that starts an unbroken way round one ring, or 0 if there is none.
    [[nodiscard]] uint8_t way_round(const Graph &graph, NodeId from, NodeId to, unsigned dimension,
                                    bool prefer_up) const noexcept;
    [[nodiscard]] unsigned hops_up(NodeId from, NodeId to, unsigned dimension) const noexcept;
    [[nodiscard]] unsigned coordinate(NodeId node, unsigned dimension) const noexcept;

    std::vector<unsigned> size_;
};

} // namespace softhfi::fabric
