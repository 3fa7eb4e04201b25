#pragma once

#include "util/tpacf/pairs/leaves.hpp"

namespace softhfi::pairs {

// A dual tree for one edge at a time. It goes down the other tree once for a whole branch, and
// lists the leaves that straddle the edge. Vector code then compares each of the branch's leaves
// with that list. Each thread has its own Sweep.
class Sweep {
public:
    explicit Sweep(TreePair trees) : trees_(trees) {}

    void start(const Node &branch);
    // The branch's pairs that are below `edge` and end under a root of the other tree. It is
    // quickest to ask for a root's edges from the largest down.
    Sum below(const Edge &edge, const Node &root);

private:
    Sum list_straddlers(const Edge &edge, const Node &root);
    [[nodiscard]] Sum within(const Probe &probe, const Edge &edge) const noexcept;

    TreePair trees_;
    const Node *branch_ = nullptr;
    std::vector<Probe> probes_; // of the branch's leaves
    LeafList list_;
    // If no node was wholly below the edge, the list has all that any smaller edge needs.
    const Node *listed_root_ = nullptr;
    double listed_below_ = 0;
    std::vector<uint32_t> queue_, found_;
};

} // namespace softhfi::pairs
