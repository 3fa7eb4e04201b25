#include "util/fabric/model/model.hpp"

#include "prov/base/log.hpp"
#include "util/common/failure.hpp"

namespace softhfi::fabric {
namespace {

constexpr Ticks ageing_step = Hardware::head_lifetime / 8;

} // namespace

Model::Model(Plan plan)
    : plan_(std::move(plan)), simulator_(plan_.hardware, plan_.seed),
      ageing_(simulator_.events, Phase::control, [this] { age_queues(); }) {
    build();
    const NodeId home = plan_.policy.manager;
    manager_ =
        std::make_unique<Manager>(simulator_, adapter(home), plan_.policy, Torus(topology().torus));
    age_queues();
    settle();
    clear_counters();
}

void Model::build() {
    const Graph &graph = topology().graph();
    for (NodeId id = 0; id < topology().size(); ++id) {
        if (!topology().is_switch(id))
            nodes_.push_back(simulator_.arena.make<Adapter>(simulator_, id));
        else
            nodes_.push_back(
                simulator_.arena.make<Switch>(simulator_, id, graph.nodes[id].ports()));
        graph.for_each_cable(id, [&](uint8_t number, End peer) {
            Port &made = node(id).add_port(number);
            if (peer.node < id)
                made.connect(port(peer), topology().lanes(peer));
        });
    }
}

Adapter &Model::adapter(NodeId id) const noexcept {
    return static_cast<Adapter &>(node(id));
}

uint8_t Model::route(NodeId switch_id, Lid lid) const noexcept {
    return static_cast<const Switch &>(node(switch_id)).route(lid);
}

Route Model::route_between(NodeId from, NodeId to, size_t virtual_fabric,
                           uint32_t path) const noexcept {
    path %= 1U << plan_.policy.lmc;
    return {manager_->lid(from) + path, manager_->lid(to) + path,
            plan_.policy.pkey(virtual_fabric, from), static_cast<uint8_t>(virtual_fabric)};
}

void Model::apply(const Command &command) {
    switch (command.verb) {
    case Command::Verb::lane:
        for (const End end : command.links) {
            const unsigned lanes = port(end).lanes();
            port(end).set_lanes(command.restore
                                    ? std::min<unsigned>(lanes + 1, topology().lanes(end))
                                    : std::max(lanes, 1U) - 1);
        }
        break;
    case Command::Verb::link:
        for (const End end : command.links) {
            if (command.restore)
                port(end).set_lanes(topology().lanes(end));
            port(end).set_cut(!command.restore);
        }
        break;
    case Command::Verb::power:
        node(command.node).for_each_port([&](Port &each) { each.set_powered(command.restore); });
        break;
    case Command::Verb::error_rate:
        for (const End end : command.links)
            port(end).set_bit_error_rate(command.error_rate);
        break;
    case Command::Verb::buffers:
        manager_->set_buffers(command.virtual_fabric, command.buffer);
        break;
    case Command::Verb::clear:
        clear_counters();
        break;
    }
}

void Model::start_script(Ticks until) {
    for (const ScriptedEvent &event : plan_.events) {
        if (event.at > until)
            break;
        simulator_.events.call(now() + event.at, Phase::control, [this, &event] {
            try {
                apply(event.command);
            } catch (
                const Failure &error) { // an operator has given the buffers to others meanwhile
                warn("a scripted event was left out: %s", error.what());
            }
        });
    }
}

void Model::settle() {
    do {
        while (!manager_->settled())
            simulator_.events.step();
        run_until(now() + manager_->timeout()); // a trap may be on its way
    } while (!manager_->settled());
}

void Model::age_queues() {
    if (simulator_.queue_entries.on_loan() > 0)
        for (const auto &each : nodes_)
            each->for_each_port([](Port &port) { port.transmitter.age(ageing_step); });
    ageing_.set(now() + ageing_step);
}

void Model::clear_counters() {
    cleared_ = now();
    for (const auto &each : nodes_)
        each->for_each_port([](Port &port) {
            port.counters = {};
            port.transmitter.clear_counters();
        });
}

uint64_t Model::total(Counter counter) const noexcept {
    uint64_t sum = 0;
    for (const auto &each : nodes_)
        each->for_each_port([&](const Port &port) { sum += port.counters[counter]; });
    return sum;
}

} // namespace softhfi::fabric
