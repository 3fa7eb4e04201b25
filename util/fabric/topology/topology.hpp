#pragma once

#include "util/common/failure.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace softhfi::fabric {

using NodeId = uint32_t;
constexpr NodeId no_node = ~NodeId{0};

constexpr unsigned switch_ports = 48;
constexpr unsigned max_ports = 254; // for the switches of other makers
constexpr size_t max_hfis = 32768;
constexpr size_t max_switches = 4096;
constexpr size_t max_total_ports = 262144;

// A port of a node. They count from 1, since a switch's port 0 is its manager's.
struct End {
    NodeId node = no_node;
    uint8_t port = 0;

    explicit operator bool() const noexcept { return node != no_node; }
    auto operator<=>(const End &) const = default;
};

// Nodes and cables: all of them, or those that the fabric manager has found.
struct Graph {
    struct Node {
        bool is_switch = false;
        std::vector<End> peers; // by port; empty for a node that is not there

        [[nodiscard]] unsigned ports() const noexcept {
            return peers.empty() ? 0 : static_cast<unsigned>(peers.size() - 1);
        }
    };

    [[nodiscard]] End peer(End end) const noexcept { return nodes[end.node].peers[end.port]; }
    [[nodiscard]] bool is_switch(End end) const noexcept {
        return end && nodes[end.node].is_switch;
    }
    void join(End one, End other) noexcept {
        nodes[one.node].peers[one.port] = other;
        nodes[other.node].peers[other.port] = one;
    }

    // Calls visit(port, peer) for each cable of a node.
    void for_each_cable(NodeId node, auto &&visit) const {
        for (unsigned port = 1; port <= nodes[node].ports(); ++port)
            if (const End other = nodes[node].peers[port])
                visit(static_cast<uint8_t>(port), other);
    }

    static constexpr unsigned unreachable = 1U << 30;
    // The hops from the nearest of `sources` to each switch.
    [[nodiscard]] std::vector<unsigned> distances(std::vector<NodeId> sources) const;

    std::vector<Node> nodes;
};

// The group of each switch of a dragonfly, by node. It is empty for any other topology.
using Groups = std::vector<unsigned>;
constexpr unsigned no_group = ~0U;

// Thrown for a node that is in the listing of a real fabric, but that the model leaves out.
class LeftOut : public Failure {
public:
    explicit LeftOut(const std::string &name)
        : Failure(name + " is a router or an aggregation node, which the model leaves out") {}
};

// A fabric's nodes and cables, with their names. Every method throws a Failure on invalid input.
class Topology {
public:
    NodeId add_switch(const std::string &name, unsigned ports = switch_ports);
    // A host's first HFI has its name, and the others add /2, /3 and so on.
    NodeId add_hfi(const std::string &host);
    void connect(End one, End other, unsigned lanes = 4); // port 0 is the first free one
    void check_complete() const;
    // These two are called after all nodes have been added. The first gives a node another name,
    // unless that is taken. The second records a node that the model leaves out, and the switch
    // port that its cable led to.
    void add_alias(const std::string &name, NodeId node);
    void leave_out(const std::string &name, End cabled_to);

    [[nodiscard]] const Graph &graph() const noexcept { return graph_; }
    [[nodiscard]] size_t size() const noexcept { return names_.size(); }
    [[nodiscard]] bool is_switch(NodeId node) const noexcept {
        return graph_.nodes[node].is_switch;
    }
    [[nodiscard]] const std::string &name(NodeId node) const noexcept { return names_[node]; }
    [[nodiscard]] std::string name(End end) const;
    [[nodiscard]] unsigned lanes(End end) const noexcept { return lanes_[end.node][end.port]; }
    [[nodiscard]] const std::vector<NodeId> &hfis() const noexcept { return hfis_; }
    // The HFIs of the host whose first HFI this is; for any other node, none.
    [[nodiscard]] std::vector<NodeId> hfis_of(NodeId first) const;

    [[nodiscard]] std::optional<NodeId> find(const std::string &name) const;
    [[nodiscard]] NodeId node(const std::string &name) const;
    [[nodiscard]] End end(const std::string &text) const; // NODE or NODE:PORT
    // Selects HFIs by name, by ranges as in host[0-3,8], or by a pattern with *. A node that the
    // model leaves out is an error, unless `skipped` is given to receive its name.
    [[nodiscard]] std::vector<NodeId> select(const std::string &pattern,
                                             std::vector<std::string> *skipped = nullptr) const;

    // Switches come first in a torus, with the first dimension counting fastest. Ports 2d + 1 and
    // 2d + 2 lead up and down dimension d.
    std::vector<unsigned> torus;
    Groups groups;

private:
    NodeId add(const std::string &name, bool is_switch, unsigned ports);
    [[nodiscard]] End vacant(End end) const;
    [[nodiscard]] std::vector<NodeId> matching(const std::string &pattern) const;
    [[nodiscard]] bool is_left_out(const std::string &name) const;

    Graph graph_;
    std::vector<std::string> names_;
    std::vector<std::vector<uint8_t>> lanes_;
    std::vector<NodeId> hfis_;
    std::unordered_map<std::string, NodeId> by_name_; // with the aliases
    std::unordered_map<NodeId, std::string> aliases_;
    std::map<std::string, End> left_out_;
    std::unordered_map<NodeId, std::vector<NodeId>> hosts_;
    size_t total_ports_ = 0;
};

// n[08-10,12] gives n08, n09, n10 and n12. Text without brackets gives itself.
std::vector<std::string> expand_ranges(const std::string &text);

} // namespace softhfi::fabric
