#pragma once

#include "accel/device/pairs/leaves.hpp"

namespace softhfi::pairs {

// A dual tree for one edge at a time. Going down a branch, it keeps the list of the other tree's
// nodes that straddle the edge, so that each leaf meets all its partners in one call of the vector
// code, and no test of two nodes needs a jump. One thread's.
class Sweep {
public:
    explicit Sweep(TreePair trees) : trees_(trees) {}

    void start(const Node &branch);
    // The branch's pairs that are below `edge` and end under a root of the other tree.
    Sum below(const Edge &edge, const Node &root);

private:
    void visit(const Node &own, size_t first, size_t end);
    size_t refine(const Node &own, size_t first, size_t end);
    void meet_leaves(const Node &own, std::span<uint32_t> others);

    TreePair trees_;
    const Node *branch_ = nullptr;
    const Edge *edge_ = nullptr;
    Sum sum_;
    std::vector<Probe> probes_;     // of the branch's leaves
    std::vector<uint32_t> lists_;   // of open nodes: one for each level, end to end
    std::vector<uint32_t> pending_; // nodes that refine() has yet to test
};

} // namespace softhfi::pairs
