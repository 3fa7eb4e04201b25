#include "util/fabric/manager/torus.hpp"

namespace softhfi::fabric {

unsigned Torus::coordinate(NodeId node, unsigned dimension) const noexcept {
    for (unsigned lower = 0; lower < dimension; ++lower)
        node /= size_[lower];
    return node % size_[dimension];
}

ScChange Torus::change(NodeId node, uint8_t in, uint8_t out) const noexcept {
    const unsigned dimension = (out - 1U) / 2;
    if (dimension >= size_.size())
        return ScChange::first;
    if (coordinate(node, dimension) == (out % 2 == 1 ? size_[dimension] - 1 : 0))
        return ScChange::second;
    return (in - 1U) / 2 == dimension ? ScChange::keep : ScChange::first;
}

uint8_t Torus::port_towards(const Graph &graph, NodeId from, NodeId to) const noexcept {
    unsigned dimension = 0;
    while (coordinate(from, dimension) == coordinate(to, dimension))
        ++dimension;
    const bool up_is_short = 2 * hops_up(from, to, dimension) <= size_[dimension];
    return way_round(graph, from, to, dimension, up_is_short);
}

uint8_t Torus::port_to_root(const Graph &graph, NodeId from, NodeId root) const noexcept {
    auto dimension = static_cast<unsigned>(size_.size() - 1);
    while (coordinate(from, dimension) == coordinate(root, dimension))
        --dimension;
    const bool below = coordinate(from, dimension) < coordinate(root, dimension);
    return way_round(graph, from, root, dimension, below);
}

unsigned Torus::hops_up(NodeId from, NodeId to, unsigned dimension) const noexcept {
    const unsigned length = size_[dimension];
    return (coordinate(to, dimension) + length - coordinate(from, dimension)) % length;
}

uint8_t Torus::way_round(const Graph &graph, NodeId from, NodeId to, unsigned dimension,
                         bool prefer_up) const noexcept {
    const auto open = [&](unsigned port, unsigned hops) -> uint8_t {
        for (NodeId at = from; hops > 0; --hops)
            if ((at = graph.nodes[at].peers[port].node) == no_node)
                return 0;
        return static_cast<uint8_t>(port);
    };
    const unsigned ahead = hops_up(from, to, dimension);
    const uint8_t up = open(2 * dimension + 1, ahead);
    const uint8_t down = open(2 * dimension + 2, size_[dimension] - ahead);
    return up != 0 && (down == 0 || prefer_up) ? up : down;
}

} // namespace softhfi::fabric
