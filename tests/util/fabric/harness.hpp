#pragma once

#include "util/common/failure.hpp"
#include "util/fabric/workload/simulation.hpp"

#include <criterion/criterion.h>

namespace softhfi::fabric::test {

inline Plan plan_from(const std::string &toml) {
    return FabricFile("version = 1\n" + toml, "test.toml").plan();
}

inline void execute(Model &model, const std::vector<std::string> &words) {
    model.apply(parse_command(words, model.plan()));
}

// What `step` is refused with.
inline std::string refusal_of(auto &&step) {
    try {
        step();
    } catch (const Failure &error) {
        return error.what();
    }
    return "no refusal";
}

inline std::vector<End> path_of(const Model &model, NodeId from, NodeId to, Lid offset = 0) {
    const Graph &graph = model.topology().graph();
    std::vector<End> path{{from, 1}};
    while (graph.is_switch(graph.peer(path.back())) && path.size() < 20) {
        const NodeId at = graph.peer(path.back()).node;
        path.push_back({at, model.route(at, model.node(to).settings().lid + offset)});
    }
    cr_assert_eq(graph.peer(path.back()).node, to);
    return path;
}

// Those that working cables join to the first.
inline std::vector<NodeId> hosts_with_manager(const Model &model) {
    const Topology &topology = model.topology();
    Graph alive = topology.graph();
    for (NodeId node = 0; node < topology.size(); ++node)
        model.node(node).for_each_port([&](const Port &port) {
            if (port.state() == PortState::down)
                alive.nodes[node].peers[port.number()] = {};
        });
    const std::vector<unsigned> distance = alive.distances({topology.hfis().front()});
    std::vector<NodeId> hosts;
    for (const NodeId hfi : topology.hfis())
        if (alive.peer({hfi, 1}) && distance[alive.peer({hfi, 1}).node] != Graph::unreachable)
            hosts.push_back(hfi);
    return hosts;
}

inline void expect_no_deadlock(Model &model, const char *settings) {
    cr_expect(model.manager().routes().credit_loop.empty(), "%s", settings);
    const Outcome outcome = simulate(model);
    cr_expect_not(outcome.deadlocked, "%s", settings);
    for (const FlowResult &flow : outcome.flows)
        cr_expect(flow.sent > 0 && flow.delivered == flow.sent, "%s", settings);
}

// Sends packets with known contents by hand, and keeps what arrives.
class Probe final : TrafficSource {
public:
    struct Arrival {
        NodeId at;
        uint32_t number;
        Ticks time;
        uint8_t sc;
        bool fecn;

        bool operator==(const Arrival &) const = default;
    };

    explicit Probe(Model &model) : model_(model) {}

    void send(NodeId from, const Route &route, size_t payload) {
        PacketRef packet = Packet::synthetic(route, payload);
        packet->traffic = this;
        packet->stream = sent++;
        Rng(packet->stream).fill(packet->content().last(payload));
        packet->seal();
        model_.adapter(from).send(std::move(packet));
    }
    void send(NodeId from, NodeId to, size_t payload, size_t virtual_fabric = 0) {
        send(from, model_.route_between(from, to, virtual_fabric), payload);
    }
    void wait(Ticks time) { model_.run_until(model_.now() + time); }

    // How many pairs of hosts cannot reach each other.
    size_t unreachable_pairs() {
        const size_t missing = sent - arrivals.size();
        for (const NodeId from : model_.topology().hfis())
            for (const NodeId to : model_.topology().hfis())
                send(from, to, 0);
        wait(200us);
        return sent - arrivals.size() - missing;
    }

    uint32_t sent = 0;
    uint32_t damaged = 0;
    std::vector<Arrival> arrivals;

private:
    void left(const Packet & /*packet*/) override {}
    void delivered(Adapter &at, Packet &packet, const Marks &marks) override {
        packet.write_marks(marks);
        damaged += packet.intact() ? 0 : 1;
        arrivals.push_back({at.guid(), packet.stream, model_.now(), marks.sc, marks.fecn});
    }

    Model &model_;
};

} // namespace softhfi::fabric::test
