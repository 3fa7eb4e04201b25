#include "tests/util/fabric/harness.hpp"

#include <set>

namespace softhfi::fabric::test {
namespace {

constexpr const char *small_tree =
    "topology = {kind = 'fat-tree', hosts = 8, hosts_per_leaf = 2, uplinks = 2, spines = 2}\n";
constexpr const char *expire =
    "[topology]\nkind = 'cables'\nswitches = 's[0-4]'\nhosts = 'h[0-4]'\n"
    "cables = [['s0', 's1'], ['s1', 's2'], ['s2', 's3'], ['s3', 's4'],\n"
    "['s4', 's0'], ['h0', 's0'], ['h1', 's1'], ['h2', 's2'], ['h3', 's3'],\n"
    "['h4', 's4']]\n";

} // namespace

Test(manager, finds_every_cable_by_asking_on_vl15) {
    Model model(plan_from(small_tree));
    for (NodeId node = 0; node < model.topology().size(); ++node)
        cr_expect(model.manager().subnet().nodes[node].peers ==
                  model.topology().graph().nodes[node].peers);
    execute(model, {"fail", "link", "leaf3", "spine1"});
    cr_expect(model.manager().settled(), "it cannot know before a trap has crossed the fabric");
    model.settle();
    cr_expect_eq(model.manager().sweeps(), 2U);
    cr_expect_not(model.manager().subnet().peer(model.topology().end("leaf3:4")));
    const Port &own = model.adapter(model.topology().node("host0")).link();
    cr_expect_gt(own.counters[Counter::PortXmitData], 0U);
    cr_expect_eq(own.transmitter.flits_sent(management_vl), own.counters[Counter::PortXmitData]);
}

Test(manager, settling_waits_for_a_trap_however_long_the_cables) {
    for (const char *setting : {"link.delay = '10us'", "link.delay = '100us'"}) {
        Model model(plan_from(small_tree + std::string(setting)));
        execute(model, {"fail", "link", "leaf1", "spine0"});
        model.settle();
        cr_expect_not(model.manager().subnet().peer(model.topology().end("leaf1:3")), "%s",
                      setting);
    }
}

Test(manager, every_generator_gives_a_fabric_that_works) {
    for (const char *topology :
         {"kind = 'switch', hosts = 24, hfis = 2", "kind = 'director', ports = 192, hosts = 40",
          "kind = 'director', ports = 768, hosts = 20, hfis = 2",
          "kind = 'torus', size = [2, 3, 4]",
          "kind = 'torus', size = [5], hosts_per_switch = 2, hfis = 2",
          "kind = 'fat-tree', hosts = 50, hosts_per_leaf = 1, uplinks = 2"}) {
        Model model(plan_from(std::string("topology = {") + topology + "}"));
        cr_expect_eq(Probe(model).unreachable_pairs(), 0U, "%s", topology);
        cr_expect(model.manager().routes().credit_loop.empty(), "%s", topology);
    }
}

Test(manager, fat_tree_routes_give_a_shift_no_contention) {
    for (const char *shape : {"hosts = 96", "hosts = 288, hosts_per_leaf = 4"}) {
        const Model model(plan_from(std::string("topology = {kind = 'fat-tree', ") + shape + "}"));
        const std::vector<NodeId> &hosts = model.topology().hfis();
        for (const size_t shift : {1, 7, 24, 95}) {
            std::set<End> used;
            for (size_t index = 0; index < hosts.size(); ++index)
                for (const End end :
                     path_of(model, hosts[index], hosts[(index + shift) % hosts.size()]))
                    cr_assert(used.insert(end).second, "%s, shift %zu", shape, shift);
        }
    }
}

Test(manager, a_hosts_lids_take_different_spines) {
    for (const char *routing : {"fat-tree", "shortest-path"}) {
        const Model model(plan_from(small_tree + std::string("manager = {lmc = 1, routing = '") +
                                    routing + "'}"));
        const std::vector<NodeId> &hosts = model.topology().hfis();
        cr_expect(path_of(model, hosts[0], hosts[7], 0) != path_of(model, hosts[0], hosts[7], 1));
    }
}

Test(manager, sees_a_credit_loop_and_avoids_it_unless_told_otherwise) {
    const Model told(plan_from(expire + std::string("[manager]\nrouting = 'shortest-path'")));
    cr_expect_eq(told.manager().routes().credit_loop.size(), 5U);
    Model free(plan_from(expire));
    cr_expect(free.manager().routes().credit_loop.empty());
    cr_expect(free.manager().routes().routing == Routing::up_down);
    cr_expect_eq(Probe(free).unreachable_pairs(), 0U);
}

Test(manager, falls_back_to_up_down_when_two_leaves_share_no_spine) {
    Model model(plan_from(small_tree));
    execute(model, {"fail", "link", "leaf1", "spine0"});
    execute(model, {"fail", "link", "leaf2", "spine1"});
    model.settle();
    cr_expect(model.manager().routes().routing == Routing::up_down);
    cr_expect_eq(Probe(model).unreachable_pairs(), 0U);
}

// In the order of dimensions, packets from the first row to the second column turn at switch1.
Test(manager, falls_back_to_up_down_when_a_switch_with_no_host_left_cannot_turn) {
    Model model(plan_from("topology = {kind = 'torus', size = [4, 3]}"));
    for (const char *link : {"host1", "switch1:3", "switch1:4"})
        execute(model, {"fail", "link", link});
    model.settle();
    cr_expect(model.manager().routes().routing == Routing::up_down);
    cr_expect_eq(Probe(model).unreachable_pairs(), 2 * 12 - 1U, "only those with host1");
}

Test(manager, up_down_uses_every_spine_when_spines_have_hosts_too) {
    Model model(plan_from("[topology]\nkind = 'cables'\nswitches = ['leaf[0-2]', 'spine[0-3]']\n"
                          "hosts = ['h[0-11]', 'io']\ncables = [['leaf[0-2]', 'spine[0-3]'],\n"
                          "['h[0-3]', 'leaf0'], ['h[4-7]', 'leaf1'], ['h[8-11]', 'leaf2'],\n"
                          "['io', 'spine[0-1]']]\n[manager]\nrouting = 'up-down'"));
    const Topology &topology = model.topology();
    std::set<NodeId> spines;
    for (const NodeId to : topology.select("h[8-11]"))
        spines.insert(path_of(model, topology.node("h4"), to).at(2).node);
    cr_expect_eq(spines.size(), 4U);
    cr_expect(model.manager().routes().credit_loop.empty());
    cr_expect_eq(Probe(model).unreachable_pairs(), 0U);
}

// Failures come at any moment of a sweep.
Test(manager, reaches_all_that_cables_reach_after_any_failures) {
    for (uint64_t seed = 0; seed < 24; ++seed) {
        const char *torus = "topology = {kind = 'torus', size = [4, 3]}\n";
        Model model(plan_from((seed % 2 == 0 ? small_tree : torus) +
                              std::string(seed % 4 < 2 ? "" : "manager.adaptive_routing = true")));
        const Topology &topology = model.topology();
        Probe probe(model);
        Rng rng(seed);
        std::vector<Command> done;
        while (done.size() < 4) {
            const End end{rng.below(topology.size()), static_cast<uint8_t>(1 + rng.below(4))};
            if (!topology.is_switch(end.node) || !topology.graph().peer(end))
                continue;
            const auto verb = rng.below(4) == 0 ? Command::Verb::power : Command::Verb::link;
            model.apply(done.emplace_back(Command{.verb = verb, .links = {end}, .node = end.node}));
            probe.wait(1us * rng.below(20));
        }
        probe.wait(5ms);

        const std::vector<NodeId> managed = hosts_with_manager(model);
        for (const NodeId from : managed)
            for (const NodeId to : managed)
                probe.send(from, to, 0);
        probe.wait(100us);
        cr_expect_eq(probe.arrivals.size(), probe.sent, "seed %lu", seed);
        cr_expect(model.manager().routes().credit_loop.empty(), "seed %lu", seed);

        for (Command &command : done) {
            command.restore = true;
            model.apply(command);
            probe.wait(1us * rng.below(20));
        }
        probe.wait(5ms);
        cr_expect_eq(probe.unreachable_pairs(), 0U, "seed %lu", seed);
    }
}

Test(manager, a_multicast_reaches_each_other_member_once_before_and_after_a_failure) {
    Model model(plan_from(small_tree + std::string("multicast.g.members = 'host[0-1,4,7]'")));
    const std::vector<NodeId> &hosts = model.topology().hfis();
    for (int round = 0; round < 2; ++round) {
        Probe probe(model);
        Route route = model.route_between(hosts[4], hosts[4], 0);
        route.destination = first_multicast_lid;
        probe.send(hosts[4], route, 5000);
        probe.wait(10us);
        std::multiset<NodeId> reached;
        for (const Probe::Arrival &arrival : probe.arrivals)
            reached.insert(arrival.at);
        cr_expect(reached == (std::multiset{hosts[0], hosts[1], hosts[7]}));
        execute(model, {"fail", "switch", "spine0"});
        model.settle();
    }
}

Test(manager, multicast_beside_unicast_deadlocks_no_torus) {
    for (const auto &[settings, routing] :
         {std::pair("topology.size = [6, 6]", Routing::dimension_order),
          {"topology.size = [3, 4, 2]", Routing::dimension_order},
          {"topology.size = [6, 6]\nmanager.routing = 'up-down'", Routing::up_down}}) {
        Model model(plan_from(std::string(settings) +
                              "\ntopology.kind = 'torus'\nmanager.congestion_control = false\n"
                              "sim.duration = '300us'\nmulticast.all = {}\n"
                              "flow = {u = {}, m = {multicast = 'all', load = 0.02}}"));
        cr_expect(model.manager().routes().routing == routing, "%s", settings);
        expect_no_deadlock(model, settings);
    }
}

Test(manager, the_check_for_credit_loops_follows_multicast_and_detours) {
    const Model model(plan_from(expire + std::string("[multicast.all]")));
    const Graph &graph = model.topology().graph();
    const auto onward = [](NodeId node) -> uint8_t { return node == 0 ? 1 : 2; };
    Routes routes = model.manager().routes();
    cr_assert(find_credit_loop(graph, routes, 1, true).empty());
    for (NodeId node = 0; node < 5; ++node)
        routes.tables[node].multicast = {Ports{1, 2, 3}};
    cr_expect_eq(find_credit_loop(graph, routes, 1, false).size(), 5U);

    routes = model.manager().routes();
    for (NodeId node = 0; node < 5; ++node) {
        routes.tables[node].port_groups = {{}, {onward(node)}};
        routes.tables[node].lid_groups.front() = 1;
    }
    cr_expect(find_credit_loop(graph, routes, 1, false).empty());
    cr_expect_eq(find_credit_loop(graph, routes, 1, true).size(), 5U);
}

Test(manager, a_multicast_in_a_torus_survives_any_failures_with_no_credit_loop) {
    for (uint64_t seed = 0; seed < 16; ++seed) {
        Model model(plan_from("topology = {kind = 'torus', size = [4, 3]}\nmulticast.all = {}"));
        Rng rng(seed);
        for (int failures = 0; failures < 3; ++failures) {
            const End end{1 + rng.below(11), static_cast<uint8_t>(1 + rng.below(5))};
            const auto verb = rng.below(6) == 0 ? Command::Verb::power : Command::Verb::link;
            model.apply({.verb = verb, .links = {end}, .node = end.node});
            model.settle();
            cr_expect(model.manager().routes().credit_loop.empty(), "seed %lu", seed);
            const std::vector<NodeId> members = hosts_with_manager(model);
            Probe probe(model);
            Route route = model.route_between(members.back(), members.back(), 0);
            route.destination = first_multicast_lid;
            probe.send(members.back(), route, 64);
            probe.wait(10us);
            cr_expect_eq(probe.arrivals.size(), members.size() - 1, "seed %lu", seed);
        }
    }
}

Test(manager, a_multicast_goes_no_further_than_its_members) {
    Model model(plan_from(small_tree + std::string("multicast.g.members = 'host[6-7]'\n"
                                                   "flow.f = {from = 'host6', multicast = 'g'}\n"
                                                   "sim.duration = '5us'")));
    const uint64_t delivered = simulate(model).flows.front().delivered;
    cr_expect_gt(delivered, 0U);
    cr_expect_eq(model.total(Counter::PortMulticastXmitPkts), 2 * delivered);
}

Test(manager, maps_more_scs_than_there_are_vls_and_packets_keep_their_scs) {
    std::string text = small_tree + std::string("link.vls = 8\n");
    for (int index = 0; index < 31; ++index)
        text += "[virtual_fabric.v" + std::to_string(index) + "]\n";
    Model model(plan_from(text));
    const std::vector<NodeId> &hosts = model.topology().hfis();
    Probe probe(model);
    for (unsigned index = 0; index < 31 * 20; ++index)
        probe.send(hosts[0], hosts[7], 10240, index % 31);
    probe.wait(1ms);
    cr_expect_eq(probe.arrivals.size(), probe.sent);
    cr_expect_eq(probe.damaged, 0U);
    for (const Probe::Arrival &arrival : probe.arrivals)
        cr_expect_eq(arrival.sc, arrival.number % 31 + (arrival.number % 31 < 15 ? 0 : 1));
    for (const End end : path_of(model, hosts[0], hosts[7])) {
        for (uint8_t vl = 0; vl < vl_count; ++vl) {
            const unsigned sharers = vl < 7 ? 4 : (vl == 7 ? 3 : 0);
            cr_expect_eq(model.port(end).transmitter.flits_sent(vl), sharers * 20 * 1289);
        }
    }
}

Test(manager, a_shared_vl_has_the_weight_of_all_that_share_it) {
    for (const auto &[weights, wanted] :
         {std::pair("{a = {}, b = {}, c.weight = 3}", 2.0 / 3),
          {"{a.weight = 160, b.weight = 160, c.weight = 240}", 4.0 / 3}}) {
        Model model(plan_from("virtual_fabric = " + std::string(weights) +
                              "\ntopology = {kind = 'switch', hosts = 4}\nlink.vls = 2\n"
                              "manager.congestion_control = false\nsim.warmup = '100us'\n"
                              "flow.a = {from = 'host1', to = 'host0', virtual_fabric = 'a'}\n"
                              "flow.b = {from = 'host2', to = 'host0', virtual_fabric = 'b'}\n"
                              "flow.c = {from = 'host3', to = 'host0', virtual_fabric = 'c'}"));
        const std::vector<FlowResult> flows = simulate(model).flows;
        const double ratio = static_cast<double>(flows[0].flits + flows[1].flits) /
                             static_cast<double>(flows[2].flits);
        cr_expect_float_eq(ratio, wanted, 0.02, "%g for %s", ratio, weights);
    }
}

Test(policy, heavy_sharers_of_a_vl_leave_the_weights_of_others_alone) {
    const auto weights = plan_from("topology = {kind = 'switch', hosts = 2}\nlink.vls = 3\n"
                                   "[virtual_fabric]\na.weight = 255\nb.weight = 255\n"
                                   "c.weight = 1\nd.weight = 2")
                             .policy.vl_tables(true)
                             .weight;
    cr_expect(std::vector(weights.begin(), weights.begin() + 3) ==
              (std::vector<uint16_t>{510, 1, 2}));
}

Test(manager, the_check_for_credit_loops_sees_which_scs_share_a_vl) {
    for (const auto &[settings, routing] :
         {std::pair("topology.size = [6]\nlink.vls = 2", Routing::dimension_order),
          {"topology.size = [6]\nlink.vls = 3", Routing::dimension_order},
          {"topology.size = [6]\nlink.vls = 1", Routing::up_down},
          {"topology.size = [3, 2]\nlink.vls = 1", Routing::dimension_order}}) {
        Model model(plan_from(std::string(settings) +
                              "\ntopology.kind = 'torus'\nmanager.congestion_control = false\n"
                              "sim.duration = '200us'\nvirtual_fabric = {a = {}, b = {}}\n"
                              "flow = {a = {shift = 3}, b = {shift = 2, virtual_fabric = 'b'}}"));
        cr_expect(model.manager().routes().routing == routing, "%s", settings);
        expect_no_deadlock(model, settings);
    }
}

Test(policy, only_virtual_fabrics_that_ask_the_same_of_the_arbiter_share_a_vl) {
    const auto policy_with = [](const std::string &link) {
        return plan_from("topology = {kind = 'switch', hosts = 2}\n" + link +
                         "\n[virtual_fabric]\na = {shared = 0}\nb = {}\nc.dedicated = 12800\n"
                         "heavy.weight = 2\nhigh.priority = 'high'\nquick.preempts = true")
            .policy;
    };
    const auto map_with = [&](const char *link) {
        const PerVl<uint8_t> map = policy_with(link).vl_tables(true).sc_to_vl;
        return std::vector<int>(map.begin(), map.begin() + 6);
    };
    cr_expect(map_with("") == (std::vector{0, 1, 2, 3, 4, 5}));
    cr_expect(map_with("link.vls = 6") == (std::vector{0, 1, 2, 3, 4, 5}));
    cr_expect(map_with("link.vls = 5") == (std::vector{0, 1, 0, 2, 3, 4}));
    cr_expect(map_with("link.vls = 4") == (std::vector{0, 0, 0, 1, 2, 3}));
    const BufferShare share = policy_with("link.vls = 4").buffer_control()[0];
    cr_expect(share.dedicated == 200 && share.shared == 2176);
    const std::string refusal = refusal_of([&] { policy_with("link.vls = 3"); });
    cr_expect_str_eq(refusal.c_str(),
                     "test.toml:4: these virtual fabrics need 4 VLs, and link.vls is 3: only those "
                     "of the same weight, priority and preempts can share one");
}

Test(policy, a_torus_is_refused_too_few_vls_for_its_sc_changes) {
    for (const auto &[settings, cause] :
         {std::pair("link.vls = 3\nvirtual_fabric = {a = {}, b.weight = 2}",
                    "test.toml:4: these virtual fabrics need 4 VLs with SC changes"),
          {"link.vls = 1\nmanager.routing = 'dimension-order'",
           "test.toml:4: dimension-order routing needs 2 VLs"},
          {"link.vls = 1\nmanager = {routing = 'dimension-order', sc_changes = false}",
           "no refusal"},
          {"link.vls = 0", "test.toml:3: vls must be a whole number from 1 to 31"}}) {
        const std::string text =
            std::string("topology = {kind = 'torus', size = [4]}\n") + settings;
        const std::string refusal = refusal_of([&] { plan_from(text); });
        cr_expect(refusal.starts_with(cause), "%s", refusal.c_str());
    }
}

Test(partitions, the_switch_port_checks_the_key_and_the_source) {
    Model model(plan_from("topology = {kind = 'switch', hosts = 3}\n"
                          "virtual_fabric.v = {full = 'host0', limited = 'host[1-2]'}"));
    Probe probe(model);
    Route as_full = model.route_between(2, 3, 0);
    as_full.pkey |= full_member;
    probe.send(2, as_full, 0);
    Route as_another = model.route_between(2, 1, 0);
    as_another.source = model.node(3).settings().lid;
    probe.send(2, as_another, 0);
    probe.wait(10us);
    cr_expect(probe.arrivals.empty());
    cr_expect_eq(model.port({0, 2}).counters[Counter::PortRcvConstraintErrors], 2U);
}

Test(partitions, only_the_managers_host_can_manage) {
    Model model(plan_from("topology = {kind = 'switch', hosts = 2}"));
    Smp wipe{{.method = Method::set, .attribute = Attribute::forwarding},
             std::vector<std::byte>(2)};
    wipe.out.push(1);
    model.node(2).submit(wipe, 0xFFFF);
    model.node(2).submit(wipe, 0x7FFF);
    model.settle();
    cr_expect_eq(model.total(Counter::PortRcvConstraintErrors), 2U);
    cr_expect_eq(Probe(model).unreachable_pairs(), 0U);
    model.node(1).submit(wipe, 0xFFFF);
    model.settle();
    cr_expect_eq(Probe(model).unreachable_pairs(), 4U);
}

Test(policy, an_endpoint_gets_the_virtual_fabric_of_its_traffic_class) {
    const Plan plan = plan_from("topology = {kind = 'switch', hosts = 2}\n[virtual_fabric]\n"
                                "own = {full = 'host0'}\nall = {}\n"
                                "bulk = {full = 'host0', traffic_class = 'bulk-data'}");
    using enum packet::TrafficClass;
    cr_expect_eq(plan.policy.virtual_fabric_for(1, unspecified), 0U);
    cr_expect_eq(plan.policy.virtual_fabric_for(1, bulk_data), 2U);
    cr_expect_eq(plan.policy.virtual_fabric_for(1, low_latency), 0U);
    cr_expect_eq(plan.policy.virtual_fabric_for(2, bulk_data), 1U);
}

Test(policy, an_endpoint_with_no_traffic_class_gets_the_first_virtual_fabric) {
    const Plan plan = plan_from("topology = {kind = 'switch', hosts = 2}\n[virtual_fabric]\n"
                                "compute = {traffic_class = 'best-effort'}\nstorage = {}");
    cr_expect_eq(plan.policy.virtual_fabric_for(1, packet::TrafficClass::unspecified), 0U);
}

} // namespace softhfi::fabric::test
