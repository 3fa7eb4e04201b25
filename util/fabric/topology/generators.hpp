#pragma once

#include "util/fabric/topology/topology.hpp"

// Generators of regular topologies. Hosts are named host0, host1 and so on. Their second HFIs are
// cabled after all the first ones, and so mostly to other switches.
namespace softhfi::fabric {

struct Hosts {
    unsigned count = 0;
    unsigned hfis = 1;
};

struct TreeShape {
    unsigned hosts_per_leaf = switch_ports / 2;
    unsigned uplinks = 0; // of a leaf; 0 gives one for each host, as far as ports allow
    unsigned spines = 0;  // 0 gives the fewest that share the uplinks evenly
};

// Each 0 asks for the balanced shape, as far as the other figures allow.
struct DragonflyShape {
    unsigned hosts_per_switch = 0;
    unsigned switches_per_group = 0;
    unsigned global_links = 0; // of a switch
};

Topology one_switch(Hosts hosts);
// Two tiers for up to 48 leaves, and beyond that three, in pods of 24 leaves.
Topology fat_tree(Hosts hosts, TreeShape shape);
Topology director(unsigned ports, Hosts hosts);
Topology torus(const std::vector<unsigned> &size, unsigned hosts_per_switch, unsigned hfis);
// As many groups as the hosts need, and at least two.
Topology dragonfly(Hosts hosts, DragonflyShape shape);

} // namespace softhfi::fabric
