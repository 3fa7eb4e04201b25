#include "util/fabric/topology/generators.hpp"

#include "util/common/failure.hpp"

namespace softhfi::fabric {
namespace {

using Nodes = std::vector<NodeId>;

constexpr unsigned divide_up(unsigned total, unsigned part) noexcept {
    return (total + part - 1) / part;
}

Nodes add_switches(Topology &topology, std::string_view prefix, unsigned count, unsigned from = 0) {
    Nodes nodes;
    for (unsigned index = from; index < from + count; ++index)
        nodes.push_back(topology.add_switch(fmt::format("{}{}", prefix, index)));
    return nodes;
}

void add_hosts(Topology &topology, Hosts hosts, const Nodes &switches, unsigned per_switch) {
    for (unsigned place = 0; place < hosts.count * hosts.hfis; ++place)
        topology.connect({topology.add_hfi(fmt::format("host{}", place % hosts.count))},
                         {switches[place / per_switch]});
}

// Spreads each lower switch's uplinks over the upper ones in turn.
void link_tiers(Topology &topology, const Nodes &lower, unsigned uplinks, const Nodes &upper) {
    for (const NodeId node : lower)
        for (unsigned uplink = 0; uplink < uplinks; ++uplink)
            topology.connect({node}, {upper[uplink % upper.size()]});
}

unsigned fewest_above(unsigned lower, unsigned uplinks) noexcept {
    unsigned count = 1;
    while (count < uplinks && (uplinks % count != 0 || lower * uplinks > count * switch_ports))
        ++count;
    return count;
}

void add_three_tiers(Topology &topology, const Nodes &leaves, unsigned uplinks) {
    constexpr unsigned half = switch_ports / 2;
    const unsigned pods = divide_up(static_cast<unsigned>(leaves.size()), half);
    if (pods > switch_ports)
        fail("three tiers hold at most {} leaves, and these hosts need {}", switch_ports * half,
             leaves.size());
    std::vector<Nodes> planes(uplinks);
    for (unsigned pod = 0; pod < pods; ++pod) {
        const Nodes spines = add_switches(topology, "spine", uplinks, pod * uplinks);
        const auto first = leaves.begin() + ptrdiff_t{pod} * half;
        link_tiers(topology, {first, pod + 1 == pods ? leaves.end() : first + half}, uplinks,
                   spines);
        for (unsigned plane = 0; plane < uplinks; ++plane)
            planes[plane].push_back(spines[plane]);
    }
    const unsigned cores = fewest_above(pods, half);
    for (unsigned plane = 0; plane < uplinks; ++plane)
        link_tiers(topology, planes[plane], half,
                   add_switches(topology, "core", cores, plane * cores));
}

// A balanced dragonfly has p hosts and p global links on each switch, and 2p switches in a group.
// This is the least p that holds the HFIs.
unsigned balanced_hosts_per_switch(unsigned hfis) noexcept {
    unsigned each = 1;
    while (2 * each * each * (2 * each * each + 1) < hfis)
        ++each;
    return each;
}

// Any two groups get `cables`. A group deals its cables out to its switches in runs, starting with
// the one to the next group.
void link_groups(Topology &topology, const std::vector<Nodes> &groups, size_t cables) {
    const size_t others = groups.size() - 1;
    const auto gateway = [&](size_t from, size_t to, size_t cable) {
        const size_t place = cable * others + (to + others - from) % groups.size();
        return End{groups[from][place * groups[from].size() / (cables * others)]};
    };
    for (size_t cable = 0; cable < cables; ++cable)
        for (size_t one = 0; one < groups.size(); ++one)
            for (size_t other = 0; other < one; ++other)
                topology.connect(gateway(one, other, cable), gateway(other, one, cable));
}

} // namespace

Topology one_switch(Hosts hosts) {
    if (hosts.count * hosts.hfis > switch_ports)
        fail("one switch holds {} HFIs, not {}", switch_ports, hosts.count * hosts.hfis);
    Topology topology;
    add_hosts(topology, hosts, add_switches(topology, "switch", 1), switch_ports);
    return topology;
}

Topology fat_tree(Hosts hosts, TreeShape shape) {
    const unsigned down = shape.hosts_per_leaf;
    const unsigned up = shape.uplinks != 0 ? shape.uplinks : std::min(down, switch_ports - down);
    if (up == 0 || down + up > switch_ports)
        fail("a leaf has {} ports, too few for {} hosts and {} uplinks", switch_ports, down,
             std::max(up, 1U));
    if (shape.spines > up)
        fail("{} uplinks cannot reach {} spines", up, shape.spines);

    Topology topology;
    const unsigned count = divide_up(hosts.count * hosts.hfis, down);
    const Nodes leaves = add_switches(topology, "leaf", count);
    add_hosts(topology, hosts, leaves, down);
    if (count <= switch_ports || shape.spines != 0) {
        const unsigned spines = shape.spines != 0 ? shape.spines : fewest_above(count, up);
        link_tiers(topology, leaves, up, add_switches(topology, "spine", spines));
    } else {
        add_three_tiers(topology, leaves, up);
    }
    return topology;
}

// Inside the chassis is a fat tree whose leaves have 16 outside ports each.
Topology director(unsigned ports, Hosts hosts) {
    constexpr unsigned outside = 16;
    if (ports != 192 && ports != 768)
        fail("a director has 192 or 768 ports, not {}", ports);
    if (hosts.count * hosts.hfis > ports)
        fail("this director holds {} HFIs, not {}", ports, hosts.count * hosts.hfis);
    Topology topology;
    const Nodes leaves = add_switches(topology, "leaf", ports / outside);
    add_hosts(topology, hosts, leaves, outside);
    link_tiers(topology, leaves, outside, add_switches(topology, "spine", ports / switch_ports));
    return topology;
}

Topology torus(const std::vector<unsigned> &size, unsigned hosts_per_switch, unsigned hfis) {
    constexpr size_t max_dimensions = 6;
    if (size.empty() || size.size() > max_dimensions)
        fail("a torus has 1 to {} dimensions, not {}", max_dimensions, size.size());
    uint64_t count = 1;
    for (const unsigned length : size) {
        count *= length;
        if (length < 2 || count > max_switches)
            fail("a torus has at least 2 switches each way, and at most {} in all", max_switches);
    }
    const auto ring_ports = static_cast<unsigned>(2 * size.size());
    if (ring_ports + hosts_per_switch * hfis > switch_ports)
        fail("a switch of this torus holds {} HFIs, not {}", switch_ports - ring_ports,
             hosts_per_switch * hfis);

    Topology topology;
    topology.torus = size;
    const Nodes switches = add_switches(topology, "switch", static_cast<unsigned>(count));
    unsigned stride = 1;
    uint8_t port = 1;
    for (const unsigned length : size) {
        for (const NodeId node : switches) {
            const bool last = node / stride % length == length - 1;
            const NodeId next = last ? node - (length - 1) * stride : node + stride;
            topology.connect({node, port}, {next, static_cast<uint8_t>(port + 1)});
        }
        stride *= length;
        port += 2;
    }
    for (unsigned rail = 0; rail < hfis; ++rail)
        for (unsigned host = 0; host < count * hosts_per_switch; ++host)
            topology.connect({topology.add_hfi(fmt::format("host{}", host))},
                             {switches[host / hosts_per_switch]});
    return topology;
}

Topology dragonfly(Hosts hosts, DragonflyShape shape) {
    const unsigned hfis = hosts.count * hosts.hfis;
    const unsigned down =
        shape.hosts_per_switch != 0 ? shape.hosts_per_switch : balanced_hosts_per_switch(hfis);
    const unsigned size = shape.switches_per_group != 0 ? shape.switches_per_group : 2 * down;
    const unsigned count = std::max(2U, divide_up(hfis, down * size));
    const unsigned needed = divide_up(count - 1, size);
    const unsigned spare = switch_ports - std::min(switch_ports, down + size - 1);
    const unsigned global =
        shape.global_links != 0 ? shape.global_links : std::max(needed, std::min(down, spare));
    if (global < needed)
        fail("these hosts make {} groups, so each switch needs {} global links, not {}", count,
             needed, global);
    if (global > spare)
        fail("a switch has {} ports, too few for {} hosts, {} local links and {} global links",
             switch_ports, down, size - 1, global);

    Topology topology;
    const Nodes switches = add_switches(topology, "switch", count * size);
    add_hosts(topology, hosts, switches, down);
    topology.groups.assign(topology.size(), no_group);
    std::vector<Nodes> groups(count);
    for (const NodeId node : switches) {
        Nodes &group = groups[topology.groups[node] = node / size];
        for (const NodeId earlier : group)
            topology.connect({earlier}, {node});
        group.push_back(node);
    }
    link_groups(topology, groups, size * global / (count - 1));
    return topology;
}

} // namespace softhfi::fabric
