#include "util/fabric/report/report.hpp"

#include "util/fabric/engine/refuse.hpp"

namespace softhfi::fabric {
namespace {

using Row = Table::Row;
using Rows = std::vector<Row>;

constexpr size_t busiest_count = 10;

Cell count(uint64_t value) {
    return value;
}

Cell rounded(double value) {
    return std::round(value * 1000) / 1000;
}

double rate(uint64_t amount, Ticks time) {
    return time > Ticks{} ? static_cast<double>(amount) / seconds(time) : 0;
}

void for_each_port(const Fabric &fabric, auto &&visit) {
    for (NodeId node = 0; node < fabric.topology().size(); ++node)
        fabric.node(node).for_each_port([&](Port &port) { visit(End{node, port.number()}, port); });
}

Row link_row(const Fabric &fabric, End end) {
    const Topology &topology = fabric.topology();
    return {{"from", topology.name(end)}, {"to", topology.name(topology.graph().peer(end))}};
}

void add_counters(Row &row, const Port &port, std::initializer_list<Counter> counters) {
    for (const Counter counter : counters)
        row.emplace_back(counter_names[static_cast<size_t>(counter)], port.counters[counter]);
}

void add_totals(Row &row, const Fabric &fabric) {
    for (size_t index = 0; index < counter_names.size(); ++index)
        row.emplace_back(counter_names[index], fabric.total(static_cast<Counter>(index)));
}

void add_routing(Row &row, const Fabric &fabric) {
    const Routes &routes = fabric.manager().routes();
    std::string loop;
    for (const End end : routes.credit_loop)
        loop += (loop.empty() ? "" : " ") + fabric.topology().name(end);
    row.emplace_back("routing", std::string(routing_names[static_cast<size_t>(routes.routing)]));
    row.emplace_back("credit_loop", loop.empty() ? Cell{} : loop);
    row.emplace_back("sweeps", fabric.manager().sweeps());
}

Rows summary(const Fabric &fabric) {
    uint64_t ports = 0;
    uint64_t down = 0;
    uint64_t narrow = 0;
    for_each_port(fabric, [&](End, const Port &port) {
        ++ports;
        down += port.state() == PortState::down ? 1 : 0;
        narrow += port.state() != PortState::down && port.lanes() < full_width ? 1 : 0;
    });
    const Topology &topology = fabric.topology();
    Row row{{"hfis", count(topology.hfis().size())},
            {"switches", count(topology.size() - topology.hfis().size())},
            {"links", ports / 2},
            {"links_down", down / 2},
            {"links_narrowed", narrow / 2},
            {"manager", topology.name(fabric.plan().policy.manager)}};
    add_routing(row, fabric);
    row.emplace_back("counted_us", rounded(seconds(fabric.counted_time()) * 1e6));
    add_totals(row, fabric);
    return {row};
}

Rows nodes(const Fabric &fabric) {
    Rows rows;
    const Topology &topology = fabric.topology();
    for (NodeId node = 0; node < topology.size(); ++node) {
        uint64_t active = 0;
        fabric.node(node).for_each_port(
            [&](const Port &port) { active += port.state() == PortState::active ? 1 : 0; });
        rows.push_back({{"name", topology.name(node)},
                        {"kind", std::string(topology.is_switch(node) ? "switch" : "hfi")},
                        {"lid", count(fabric.node(node).settings().lid)},
                        {"lmc", count(fabric.node(node).settings().lmc)},
                        {"ports", count(topology.graph().nodes[node].ports())},
                        {"active", active}});
    }
    return rows;
}

Rows links(const Fabric &fabric) {
    constexpr std::array states{"Down", "Init", "Armed", "Active"};
    Rows rows;
    for_each_port(fabric, [&](End end, const Port &port) {
        if (fabric.topology().graph().peer(end) < end)
            return;
        Row &row = rows.emplace_back(link_row(fabric, end));
        row.emplace_back("state", std::string(states[static_cast<size_t>(port.state())]));
        row.emplace_back("lanes", count(port.lanes()));
        row.emplace_back("ber", port.bit_error_rate());
        row.emplace_back("load", rounded(load_of(fabric, port)));
        row.emplace_back("load_back", rounded(load_of(fabric, *port.peer())));
    });
    return rows;
}

Rows ports(const Fabric &fabric) {
    Rows rows;
    for_each_port(fabric, [&](End end, const Port &port) {
        Row &row = rows.emplace_back(link_row(fabric, end));
        for (size_t index = 0; index < counter_names.size(); ++index)
            add_counters(row, port, {static_cast<Counter>(index)});
    });
    return rows;
}

Rows lanes(const Fabric &fabric) {
    Rows rows;
    for_each_port(fabric, [&](End end, const Port &port) {
        for (uint8_t vl = 0; vl < vl_count; ++vl) {
            if (const uint64_t flits = port.transmitter.flits_sent(vl)) {
                Row &row = rows.emplace_back(link_row(fabric, end));
                row.insert(row.end(), {{"vl", count(vl)}, {"PortVLXmitData", flits}});
            }
        }
    });
    return rows;
}

Rows errors(const Fabric &fabric) {
    Rows rows;
    for_each_port(fabric, [&](End end, const Port &port) {
        for (auto index = static_cast<size_t>(Counter::PortXmitDiscards);
             index < counter_names.size(); ++index)
            if (const uint64_t value = port.counters.values[index])
                rows.push_back({{"port", fabric.topology().name(end)},
                                {"counter", std::string(counter_names[index])},
                                {"count", value}});
    });
    return rows;
}

Rows busiest(const Fabric &fabric) {
    std::vector<std::pair<Ticks, End>> ranked;
    for_each_port(fabric, [&](End end, const Port &port) {
        if (port.counters[Counter::PortXmitPkts] > 0)
            ranked.emplace_back(-port.transmitter.busy_time(), end);
    });
    std::ranges::sort(ranked);
    ranked.resize(std::min(ranked.size(), busiest_count));
    Rows rows;
    for (const auto &[busy, end] : ranked) {
        const Port &port = fabric.port(end);
        Row &row = rows.emplace_back(link_row(fabric, end));
        row.emplace_back("load", rounded(load_of(fabric, port)));
        add_counters(row, port,
                     {Counter::PortXmitData, Counter::PortXmitPkts, Counter::PortXmitWait,
                      Counter::PortMarkFECN, Counter::PortRcvBECN});
    }
    return rows;
}

// As in 1-4,9.
std::string ranges_of(const std::vector<Lid> &lids) {
    std::string text;
    for (size_t first = 0, last = 0; first < lids.size(); first = ++last) {
        while (last + 1 < lids.size() && lids[last + 1] == lids[last] + 1)
            ++last;
        text += fmt::format("{}{}", first == 0 ? "" : ",", lids[first]);
        if (last > first)
            text += fmt::format("-{}", lids[last]);
    }
    return text;
}

Rows routes(const Fabric &fabric) {
    Rows rows;
    for (NodeId node = 0; node < fabric.topology().size(); ++node) {
        if (!fabric.topology().is_switch(node))
            continue;
        const NodeSettings &settings = fabric.node(node).settings();
        std::map<uint8_t, std::vector<Lid>> by_port;
        for (Lid lid = settings.first_lid; lid < settings.first_lid + settings.lid_count; ++lid)
            if (const uint8_t port = fabric.route(node, lid))
                by_port[port].push_back(lid);
        for (const auto &[port, lids] : by_port) {
            Row &row = rows.emplace_back(link_row(fabric, {node, port}));
            row.insert(row.end(), {{"count", count(lids.size())}, {"lids", ranges_of(lids)}});
        }
    }
    return rows;
}

Rows virtual_fabrics(const Fabric &fabric) {
    Rows rows;
    const Policy &policy = fabric.manager().policy();
    for (size_t index = 0; index < policy.virtual_fabrics.size(); ++index) {
        const VirtualFabric &each = policy.virtual_fabrics[index];
        std::string scs = std::to_string(policy.sc(index));
        std::string vls = std::to_string(policy.vl(index));
        if (policy.sc_changes) {
            scs += fmt::format(",{}", policy.sc(index, 1));
            vls += fmt::format(",{}", policy.vl(index, 1));
        }
        const auto traffic_class = static_cast<size_t>(each.traffic_class);
        rows.push_back({{"name", each.name},
                        {"traffic_class", std::string(packet::traffic_class_names[traffic_class])},
                        {"sl", count(index)},
                        {"scs", scs},
                        {"vls", vls},
                        {"pkey", fmt::format("{:#06x}", Policy::partition(index))},
                        {"full", count(std::ranges::count(each.members, Membership::full))},
                        {"limited", count(std::ranges::count(each.members, Membership::limited))},
                        {"weight", count(each.weight)},
                        {"priority", std::string(each.high_priority ? "high" : "low")},
                        {"preempts", each.preempts},
                        {"dedicated", count(each.buffer.dedicated * credit_bytes)},
                        {"shared", count(each.buffer.shared * credit_bytes)}});
    }
    return rows;
}

Cell gigabits(uint64_t flits, Ticks time) {
    if (flits == 0)
        return {};
    return rounded(rate(flits * 64, time) / 1e9);
}

Cell nanoseconds(const Histogram &times, double percent) {
    return times.empty() ? Cell{} : std::round(seconds(times.percentile(percent)) * 1e9);
}

} // namespace

double load_of(const Fabric &fabric, const Port &port) {
    const Ticks time = fabric.counted_time();
    return time > Ticks{} ? std::min(1.0, seconds(port.transmitter.busy_time()) / seconds(time))
                          : 0;
}

Table report_section(const Fabric &fabric, const std::string &section) {
    using Entry = std::pair<std::string_view, Rows (*)(const Fabric &)>;
    std::string known;
    for (const auto &[name, make] :
         {Entry{"summary", summary}, Entry{"nodes", nodes}, Entry{"links", links},
          Entry{"routes", routes}, Entry{"errors", errors}, Entry{"busiest", busiest},
          Entry{"ports", ports}, Entry{"vls", lanes}, Entry{"vfabrics", virtual_fabrics}}) {
        if (name == section)
            return {section, make == summary ? Table::Layout::record : Table::Layout::rows,
                    make(fabric)};
        known.append(known.empty() ? "" : ", ").append(name);
    }
    refuse("there is no section \"{}\": expected {}", section, known);
}

// It follows the switches' tables as they are now, so it may stop short.
Table report_path(const Fabric &fabric, const std::string &from, const std::string &to) {
    const Topology &topology = fabric.topology();
    const Lid lid = fabric.node(topology.select(to).front()).settings().lid;
    Table table{"path"};
    for (End out{topology.select(from).front(), 1}; table.rows.size() <= max_smp_hops;) {
        if (out.port == 0 || fabric.port(out).state() != PortState::active)
            break;
        table.rows.push_back(link_row(fabric, out));
        const NodeId next = topology.graph().peer(out).node;
        if (!topology.is_switch(next))
            return table;
        out = {next, fabric.route(next, lid)};
    }
    refuse("no route leads from {} to {}", from, to);
}

void SimulationReport::add(const Fabric &fabric, const Outcome &outcome) {
    const Plan &plan = fabric.plan();
    const Ticks window = plan.duration - plan.warmup;
    const std::string variant = plan.variant.empty() ? "base" : plan.variant;
    for (size_t index = 0; index < plan.flows.size(); ++index) {
        const FlowResult &result = outcome.flows[index];
        flows_.rows.push_back({{"variant", variant},
                               {"flow", plan.flows[index].name},
                               {"sent", result.sent},
                               {"delivered", result.delivered},
                               {"damaged", result.damaged},
                               {"resent", result.resent},
                               {"becns", result.becns},
                               {"payload_GBps", rounded(rate(result.payload_bytes, window) / 1e9)},
                               {"link_Gbps", gigabits(result.flits, window)},
                               {"million_ps", rounded(rate(result.measured, window) / 1e6)},
                               {"p50_ns", nanoseconds(result.latency, 50)},
                               {"p99_ns", nanoseconds(result.latency, 99)},
                               {"max_ns", nanoseconds(result.latency, 100)},
                               {"wait_p99_ns", nanoseconds(result.wait, 99)}});
    }
    Row &row =
        runs_.rows.emplace_back(Row{{"variant", variant}, {"deadlocked", outcome.deadlocked}});
    add_routing(row, fabric);
    add_totals(row, fabric);
}

} // namespace softhfi::fabric
