#include "util/fabric/manager/routing.hpp"

#include "util/fabric/manager/dragonfly.hpp"

#include <map>
#include <utility>

namespace softhfi::fabric {
namespace {

constexpr unsigned unreachable = Graph::unreachable;

// Every routing algorithm handles one destination switch at a time. It finds the ports that lead
// there from each other switch, and then spreads the destination's LIDs over those ports.
class Router {
public:
    Router(const Graph &graph, const Lids &lids, const Torus &torus, const Groups &groups)
        : graph_(graph), lids_(lids), torus_(torus), dragonfly_(graph, groups),
          trunks_(graph.nodes.size()), hosts_(graph.nodes.size()) {
        for (NodeId node = 0; node < graph.nodes.size(); ++node)
            if (graph.nodes[node].is_switch)
                survey(node);
    }

    // False if packets for some host may come to a switch that has no route for them.
    bool route(Routing routing, Routes &routes) {
        routes = {routing, std::vector<SwitchTables>(graph_.nodes.size())};
        groups_.assign(graph_.nodes.size(), {});
        load_.assign(graph_.nodes.size(), {});
        for (const NodeId node : switches_) {
            routes.tables[node] = {Ports(lids_.routed), std::vector<uint8_t>(lids_.routed), {{}}};
            load_[node].resize(graph_.nodes[node].peers.size());
        }
        if (routing == Routing::fat_tree || routing == Routing::up_down)
            order_switches(routing);
        return std::ranges::all_of(edges_, [&](NodeId edge) { return route_to(edge, routes); });
    }

    void add_sc_changes(Routes &routes) const {
        for (const NodeId node : switches_) {
            const size_t ports = graph_.nodes[node].peers.size();
            auto &changes = routes.tables[node].sc_changes;
            changes.assign(ports, std::vector<ScChange>(ports));
            graph_.for_each_cable(node, [&](uint8_t in, End) {
                graph_.for_each_cable(node, [&](uint8_t out, End) {
                    changes[in][out] = routes.routing == Routing::dragonfly
                                           ? dragonfly_.change(node, in, out)
                                           : torus_.change(node, in, out);
                });
            });
        }
    }

    // Opens a dragonfly's non-minimal paths to adaptive routing.
    void add_longer_paths(Routes &routes) {
        for (const NodeId node : switches_) {
            SwitchTables &tables = routes.tables[node];
            for (unsigned port = 0; port <= graph_.nodes[node].ports(); ++port)
                tables.ingress.push_back(dragonfly_.ingress({node, static_cast<uint8_t>(port)}));
            tables.paths.fill(std::vector<uint8_t>(lids_.routed));
        }
        Ports ports;
        for (const NodeId target : edges_) {
            dragonfly_.aim_at(target);
            for (const NodeId node : switches_) {
                for (const Ingress ingress : {Ingress::host, Ingress::local}) {
                    ports.clear();
                    for (const Trunk trunk : trunks_[node])
                        if (node != target && dragonfly_.may_take(ingress, node, trunk.to))
                            ports.push_back(trunk.port);
                    SwitchTables &tables = routes.tables[node];
                    const uint8_t group = ports.empty() ? 0 : group_of(node, ports, tables);
                    for (const uint8_t port : hosts_[target])
                        std::fill_n(
                            &tables.paths[static_cast<size_t>(ingress)][first_lid({target, port})],
                            lids_.each, group);
                }
            }
        }
    }

    // Whether hosts hang from leaves alone, and every trunk leads from one tier to the next.
    [[nodiscard]] bool is_tree() const {
        const std::vector<unsigned> tier = graph_.distances(edges_);
        return std::ranges::all_of(switches_, [&](NodeId node) {
            return std::ranges::none_of(trunks_[node],
                                        [&](Trunk trunk) { return tier[trunk.to] == tier[node]; });
        });
    }

    // A group's packets flood the part of one spanning tree that joins its members. False if the
    // tree does not reach one of them.
    bool route_multicast(const Policy &policy, Routes &routes) const {
        for (const NodeId node : switches_)
            routes.tables[node].multicast.resize(policy.multicast_groups.size());
        if (edges_.empty() || policy.multicast_groups.empty())
            return true;
        const NodeId root = fullest_edge();
        const Ports up = spanning_tree(routes.routing, root);
        for (size_t group = 0; group < policy.multicast_groups.size(); ++group) {
            const auto ports = [&](NodeId node) -> Ports & {
                return routes.tables[node].multicast[group];
            };
            const auto add = [&](End end) { // true if the switch is new to the group
                ports(end.node).push_back(end.port);
                return ports(end.node).size() == 1;
            };
            for (const NodeId member : policy.multicast_groups[group].members) {
                if (member >= graph_.nodes.size() || graph_.nodes[member].ports() == 0)
                    continue;
                for (End at = graph_.peer({member, 1}); at && add(at) && at.node != root;) {
                    const End out{at.node, up[at.node]};
                    if (out.port == 0)
                        return false;
                    add(out);
                    at = graph_.peer(out);
                }
            }
            // No packet need go above the switch where all the branches have met.
            for (NodeId top = root; ports(top).size() == 1;) {
                const End below = graph_.peer({top, ports(top).front()});
                if (!graph_.is_switch(below))
                    break;
                ports(std::exchange(top, below.node)).clear();
                std::erase(ports(top), below.port);
            }
        }
        return true;
    }

private:
    struct Trunk {
        unsigned parallel; // how many earlier ports lead to the same switch
        NodeId to;
        uint8_t port;

        auto operator<=>(const Trunk &) const = default;
    };

    // Of the host on a port, as an index of the tables.
    [[nodiscard]] uint32_t first_lid(End end) const {
        return lids_.of_node[graph_.peer(end).node] - lids_.first;
    }

    void survey(NodeId node) {
        std::map<NodeId, unsigned> parallel;
        graph_.for_each_cable(node, [&](uint8_t port, End peer) {
            if (graph_.is_switch(peer))
                trunks_[node].push_back({parallel[peer.node]++, peer.node, port});
            else
                hosts_[node].push_back(port);
        });
        std::ranges::sort(trunks_[node]);
        switches_.push_back(node);
        if (!hosts_[node].empty())
            edges_.push_back(node);
    }

    // Each switch's port towards the root. Up-down routing has the same root, so the tree's paths
    // obey its rule.
    [[nodiscard]] Ports spanning_tree(Routing routing, NodeId root) const {
        Ports up(graph_.nodes.size());
        const std::vector<unsigned> depth = graph_.distances({root});
        for (const NodeId node : switches_) {
            if (node == root)
                continue;
            const auto depth_of = [&](Trunk trunk) { return depth[trunk.to]; };
            up[node] = routing == Routing::dimension_order
                           ? torus_.port_to_root(graph_, node, root)
                           : std::ranges::min(trunks_[node], {}, depth_of).port;
        }
        return up;
    }

    // The root for up-down routing is the switch with most hosts. With a leaf as the root, every
    // spine lies above the other leaves and may carry their traffic. With a spine as the root, only
    // that spine could.
    [[nodiscard]] NodeId fullest_edge() const {
        return std::ranges::max(edges_, {}, [&](NodeId node) {
            return std::pair(hosts_[node].size(), trunks_[node].size());
        });
    }

    // Puts the switches in order from the bottom up. A route that never goes up after going down
    // cannot be part of a credit loop.
    void order_switches(Routing routing) {
        const bool tiers = routing == Routing::fat_tree;
        const std::vector<unsigned> level =
            graph_.distances(tiers || edges_.empty() ? edges_ : std::vector{fullest_edge()});
        upward_ = switches_;
        std::ranges::stable_sort(upward_, {}, [&](NodeId node) {
            return tiers ? level[node] : unreachable - level[node];
        });
        height_.assign(graph_.nodes.size(), 0);
        for (unsigned height = 0; height < upward_.size(); ++height)
            height_[upward_[height]] = height;
        if (tiers)
            measure_strides(level);
    }

    // A switch sees only one in `stride` of the destinations that go up through its tier.
    void measure_strides(const std::vector<unsigned> &level) {
        stride_.assign(graph_.nodes.size(), 1);
        for (const NodeId node : upward_) {
            const auto above = [&](Trunk trunk) {
                return trunk.parallel == 0 && level[trunk.to] > level[node];
            };
            const auto ways_up = static_cast<unsigned>(std::ranges::count_if(trunks_[node], above));
            for (const Trunk trunk : trunks_[node])
                if (above(trunk))
                    stride_[trunk.to] = std::max(stride_[trunk.to],
                                                 std::min(stride_[node] * ways_up, lids_.routed));
        }
    }

    // Switches above the target go down to it, and the rest go up until they can.
    void measure_up_down(NodeId target) {
        distance_.assign(graph_.nodes.size(), unreachable);
        descends_.assign(graph_.nodes.size(), false);
        distance_[target] = 0;
        for (const NodeId node : upward_) {
            descends_[node] = distance_[node] != unreachable;
            if (descends_[node])
                for (const Trunk trunk : trunks_[node])
                    if (height_[trunk.to] > height_[node])
                        distance_[trunk.to] = std::min(distance_[trunk.to], distance_[node] + 1);
        }
        for (size_t height = upward_.size(); height-- > 0;)
            if (const NodeId node = upward_[height]; !descends_[node])
                for (const Trunk trunk : trunks_[node])
                    if (height_[trunk.to] > height)
                        distance_[node] = std::min(distance_[node], distance_[trunk.to] + 1);
    }

    void find_ports(Routing routing, NodeId node, NodeId target, Ports &ports) const {
        ports.clear();
        if (routing == Routing::dimension_order) {
            if (const uint8_t port = torus_.port_towards(graph_, node, target))
                ports.push_back(port);
            return;
        }
        if (routing == Routing::dragonfly) {
            for (const Trunk trunk : trunks_[node])
                if (dragonfly_.is_minimal(node, trunk.to))
                    ports.push_back(trunk.port);
            return;
        }
        for (const Trunk trunk : trunks_[node])
            if (distance_[trunk.to] + 1 == distance_[node] &&
                (routing == Routing::shortest_path ||
                 (descends_[node] ? descends_[trunk.to] && height_[trunk.to] < height_[node]
                                  : height_[trunk.to] > height_[node])))
                ports.push_back(trunk.port);
    }

    uint8_t group_of(NodeId node, const Ports &ports, SwitchTables &tables) {
        const auto known = groups_[node].find(ports);
        if (known != groups_[node].end())
            return known->second;
        if (tables.port_groups.size() > UINT8_MAX)
            return 0;
        tables.port_groups.push_back(ports);
        return groups_[node][ports] = static_cast<uint8_t>(tables.port_groups.size() - 1);
    }

    // In a fat tree the choice follows from the destination's number, so that a shift meets no
    // contention and a host's LIDs part at the first tier. Elsewhere ports take turns.
    uint8_t choose(Routing routing, NodeId node, const Ports &ports, uint32_t lid) {
        if (routing == Routing::fat_tree)
            return ports[(lid / lids_.each + lid % lids_.each) / stride_[node] % ports.size()];
        std::vector<unsigned> &load = load_[node];
        const uint8_t port = std::ranges::min(ports, {}, [&](uint8_t each) { return load[each]; });
        ++load[port];
        return port;
    }

    bool route_to(NodeId target, Routes &routes) {
        const Routing routing = routes.routing;
        if (routing == Routing::shortest_path)
            distance_ = graph_.distances({target});
        else if (routing == Routing::dragonfly)
            dragonfly_.aim_at(target);
        else if (routing != Routing::dimension_order)
            measure_up_down(target);

        std::vector<uint32_t> lids;
        for (const uint8_t port : hosts_[target]) {
            const Lid base = first_lid({target, port});
            for (uint32_t lid = base; lid < base + lids_.each; ++lid)
                routes.tables[target].forwarding[lids.emplace_back(lid)] = port;
        }
        Ports ports;
        for (const NodeId node : switches_) {
            if (node == target)
                continue;
            find_ports(routing, node, target, ports);
            if (ports.empty()) {
                // The other routings send nothing to a switch that has no way on.
                if (!hosts_[node].empty() || routing == Routing::dimension_order)
                    return false;
                continue;
            }
            SwitchTables &tables = routes.tables[node];
            const uint8_t group = ports.size() < 2 ? 0 : group_of(node, ports, tables);
            for (const uint32_t lid : lids) {
                tables.forwarding[lid] = choose(routing, node, ports, lid);
                tables.lid_groups[lid] = group;
            }
        }
        return true;
    }

    const Graph &graph_;
    const Lids &lids_;
    const Torus &torus_;
    Dragonfly dragonfly_;
    std::vector<NodeId> switches_;
    std::vector<NodeId> edges_; // the switches that have hosts
    std::vector<NodeId> upward_;

    // By node.
    std::vector<std::vector<Trunk>> trunks_;
    std::vector<Ports> hosts_;
    std::vector<unsigned> height_;
    std::vector<unsigned> stride_;
    std::vector<unsigned> distance_;
    std::vector<bool> descends_;
    std::vector<std::vector<unsigned>> load_;
    std::vector<std::map<Ports, uint8_t>> groups_;
};

} // namespace

Lids::Lids(const Graph &graph, const Policy &policy)
    : each(1U << policy.lmc), of_node(graph.nodes.size()) {
    first = (policy.first_lid + each - 1) / each * each;
    for (NodeId node = 0; node < graph.nodes.size(); ++node)
        if (!graph.nodes[node].is_switch)
            of_node[node] = first + std::exchange(routed, routed + each);
    Lid next = first + routed;
    for (NodeId node = 0; node < graph.nodes.size(); ++node)
        if (graph.nodes[node].is_switch)
            of_node[node] = next++;
}

// Up-down routing reaches every node without a credit loop, so it is the last resort.
Routes compute_routes(const Graph &graph, const Lids &lids, const Policy &policy,
                      const Torus &torus) {
    Router router(graph, lids, torus, policy.dragonfly);
    const bool automatic = policy.routing == Routing::automatic;
    const Routing best = router.is_tree() ? Routing::fat_tree : Routing::shortest_path;
    Routes routes;
    const bool adaptive = policy.adaptive_interval != never;
    const auto attempt = [&](Routing routing, bool longer_paths = false) {
        if (!router.route(routing, routes) || !router.route_multicast(policy, routes))
            return false;
        const bool dragonfly = routing == Routing::dragonfly;
        const bool changes_sc =
            policy.scs_per_fabric > 1 && (dragonfly || routing == Routing::dimension_order);
        if (changes_sc)
            router.add_sc_changes(routes);
        if (longer_paths)
            router.add_longer_paths(routes);
        // The other algorithms keep to their rules on every port of a group.
        const bool detours = adaptive && (dragonfly || routing == Routing::shortest_path);
        // Buffers belong to VLs, so a change of SC separates two channels only if it changes the
        // VL.
        routes.credit_loop =
            find_credit_loop(graph, routes, changes_sc ? policy.vls_per_fabric() : 1, detours);
        // A loop is accepted only from an algorithm that the user chose with no SC changes.
        return routes.credit_loop.empty() || !(automatic || changes_sc);
    };
    if (adaptive && policy.scs_per_fabric == dragonfly_scs && attempt(Routing::dragonfly, true))
        return routes;
    if (automatic && !policy.dragonfly.empty() && attempt(Routing::dragonfly))
        return routes;
    if (!attempt(automatic ? best : policy.routing))
        attempt(Routing::up_down);
    return routes;
}

} // namespace softhfi::fabric
