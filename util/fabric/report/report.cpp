#include "util/fabric/report/report.hpp"

#include "util/common/failure.hpp"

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

void for_each_port(const Model &model, auto &&visit) {
    for (NodeId node = 0; node < model.topology().size(); ++node)
        model.node(node).for_each_port([&](Port &port) { visit(End{node, port.number()}, port); });
}

Row link_row(const Model &model, End end) {
    const Topology &topology = model.topology();
    return {{"from", topology.name(end)}, {"to", topology.name(topology.graph().peer(end))}};
}

void add_counters(Row &row, const Port &port, std::initializer_list<Counter> counters) {
    for (const Counter counter : counters)
        row.emplace_back(counter_names[static_cast<size_t>(counter)], port.counters[counter]);
}

void add_totals(Row &row, const Model &model) {
    for (size_t index = 0; index < counter_names.size(); ++index)
        row.emplace_back(counter_names[index], model.total(static_cast<Counter>(index)));
}

void add_routing(Row &row, const Model &model) {
    const Routes &routes = model.manager().routes();
    std::string loop;
    for (const End end : routes.credit_loop)
        loop += (loop.empty() ? "" : " ") + model.topology().name(end);
    row.emplace_back("routing", std::string(routing_names[static_cast<size_t>(routes.routing)]));
    row.emplace_back("credit_loop", loop.empty() ? Cell{} : loop);
    row.emplace_back("sweeps", model.manager().sweeps());
}

Rows summary(const Model &model) {
    uint64_t ports = 0;
    uint64_t down = 0;
    uint64_t narrow = 0;
    for_each_port(model, [&](End, const Port &port) {
        ++ports;
        down += port.state() == PortState::down ? 1 : 0;
        narrow += port.state() != PortState::down && port.lanes() < full_width ? 1 : 0;
    });
    const Topology &topology = model.topology();
    Row row{{"hfis", count(topology.hfis().size())},
            {"switches", count(topology.size() - topology.hfis().size())},
            {"links", ports / 2},
            {"links_down", down / 2},
            {"links_narrowed", narrow / 2},
            {"manager", topology.name(model.plan().policy.manager)}};
    add_routing(row, model);
    row.emplace_back("counted_us", rounded(seconds(model.counted_time()) * 1e6));
    add_totals(row, model);
    return {row};
}

Rows nodes(const Model &model) {
    Rows rows;
    const Topology &topology = model.topology();
    for (NodeId node = 0; node < topology.size(); ++node) {
        uint64_t active = 0;
        model.node(node).for_each_port(
            [&](const Port &port) { active += port.state() == PortState::active ? 1 : 0; });
        rows.push_back({{"name", topology.name(node)},
                        {"kind", std::string(topology.is_switch(node) ? "switch" : "hfi")},
                        {"lid", count(model.node(node).settings().lid)},
                        {"lmc", count(model.node(node).settings().lmc)},
                        {"ports", count(topology.graph().nodes[node].ports())},
                        {"active", active}});
        if (!topology.groups.empty()) {
            const NodeId at =
                topology.is_switch(node) ? node : topology.graph().peer({node, 1}).node;
            rows.back().emplace_back("group", count(topology.groups[at]));
        }
    }
    return rows;
}

Rows links(const Model &model) {
    constexpr std::array states{"Down", "Init", "Armed", "Active"};
    Rows rows;
    for_each_port(model, [&](End end, const Port &port) {
        if (model.topology().graph().peer(end) < end)
            return;
        Row &row = rows.emplace_back(link_row(model, end));
        row.emplace_back("state", std::string(states[static_cast<size_t>(port.state())]));
        row.emplace_back("lanes", count(port.lanes()));
        row.emplace_back("ber", port.bit_error_rate());
        row.emplace_back("load", rounded(load_of(model, port)));
        row.emplace_back("load_back", rounded(load_of(model, *port.peer())));
    });
    return rows;
}

Rows ports(const Model &model) {
    Rows rows;
    for_each_port(model, [&](End end, const Port &port) {
        Row &row = rows.emplace_back(link_row(model, end));
        for (size_t index = 0; index < counter_names.size(); ++index)
            add_counters(row, port, {static_cast<Counter>(index)});
    });
    return rows;
}

Rows virtual_lanes(const Model &model) {
    Rows rows;
    for_each_port(model, [&](End end, const Port &port) {
        for (uint8_t vl = 0; vl < vl_count; ++vl) {
            if (const uint64_t flits = port.transmitter.flits_sent(vl)) {
                Row &row = rows.emplace_back(link_row(model, end));
                row.insert(row.end(), {{"vl", count(vl)}, {"PortVLXmitData", flits}});
            }
        }
    });
    return rows;
}

Rows errors(const Model &model) {
    Rows rows;
    for_each_port(model, [&](End end, const Port &port) {
        for (auto index = static_cast<size_t>(Counter::PortXmitDiscards);
             index < counter_names.size(); ++index)
            if (const uint64_t value = port.counters.values[index])
                rows.push_back({{"port", model.topology().name(end)},
                                {"counter", std::string(counter_names[index])},
                                {"count", value}});
    });
    return rows;
}

Rows busiest(const Model &model) {
    std::vector<std::pair<Ticks, End>> ranked;
    for_each_port(model, [&](End end, const Port &port) {
        if (port.counters[Counter::PortXmitPkts] > 0)
            ranked.emplace_back(-port.transmitter.busy_time(), end);
    });
    std::ranges::sort(ranked);
    ranked.resize(std::min(ranked.size(), busiest_count));
    Rows rows;
    for (const auto &[busy, end] : ranked) {
        const Port &port = model.port(end);
        Row &row = rows.emplace_back(link_row(model, end));
        row.emplace_back("load", rounded(load_of(model, port)));
        add_counters(row, port,
                     {Counter::PortXmitData, Counter::PortXmitPkts, Counter::PortXmitWait,
                      Counter::PortMarkFECN, Counter::PortRcvBECN});
    }
    return rows;
}

// Formats sorted LIDs as ranges, such as 1-4,9.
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

Rows routes(const Model &model) {
    Rows rows;
    for (NodeId node = 0; node < model.topology().size(); ++node) {
        if (!model.topology().is_switch(node))
            continue;
        const NodeSettings &settings = model.node(node).settings();
        std::map<uint8_t, std::vector<Lid>> by_port;
        for (Lid lid = settings.first_lid; lid < settings.first_lid + settings.lid_count; ++lid)
            if (const uint8_t port = model.route(node, lid))
                by_port[port].push_back(lid);
        for (const auto &[port, lids] : by_port) {
            Row &row = rows.emplace_back(link_row(model, {node, port}));
            row.insert(row.end(), {{"count", count(lids.size())}, {"lids", ranges_of(lids)}});
        }
    }
    return rows;
}

Rows virtual_fabrics(const Model &model) {
    Rows rows;
    const Policy &policy = model.manager().policy();
    for (size_t index = 0; index < policy.virtual_fabrics.size(); ++index) {
        const VirtualFabric &each = policy.virtual_fabrics[index];
        std::string scs = std::to_string(policy.sc(index));
        std::string vls = std::to_string(policy.vl(index));
        for (unsigned which = 1; which < policy.scs_per_fabric; ++which) {
            scs += fmt::format(",{}", policy.sc(index, which));
            vls += fmt::format(",{}", policy.vl(index, which));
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

double load_of(const Model &model, const Port &port) {
    const Ticks time = model.counted_time();
    return time > Ticks{} ? std::min(1.0, seconds(port.transmitter.busy_time()) / seconds(time))
                          : 0;
}

Table report_section(const Model &model, const std::string &section) {
    using Entry = std::pair<std::string_view, Rows (*)(const Model &)>;
    std::string known;
    for (const auto &[name, make] :
         {Entry{"summary", summary}, Entry{"nodes", nodes}, Entry{"links", links},
          Entry{"routes", routes}, Entry{"errors", errors}, Entry{"busiest", busiest},
          Entry{"ports", ports}, Entry{"vls", virtual_lanes}, Entry{"vfabrics", virtual_fabrics}}) {
        if (name == section)
            return {section, make == summary ? Table::Layout::record : Table::Layout::rows,
                    make(model)};
        known.append(known.empty() ? "" : ", ").append(name);
    }
    fail("there is no section \"{}\": expected {}", section, known);
}

// This follows the switches' present tables, so it fails where a route is broken.
Table report_path(const Model &model, const std::string &from, const std::string &to) {
    const Topology &topology = model.topology();
    const Lid lid = model.node(topology.select(to).front()).settings().lid;
    Table table{"path"};
    for (End out{topology.select(from).front(), 1}; table.rows.size() <= max_smp_hops;) {
        if (out.port == 0 || model.port(out).state() != PortState::active)
            break;
        table.rows.push_back(link_row(model, out));
        const NodeId next = topology.graph().peer(out).node;
        if (!topology.is_switch(next))
            return table;
        out = {next, model.route(next, lid)};
    }
    fail("no route leads from {} to {}", from, to);
}

void SimulationReport::add(const Model &model, const Outcome &outcome) {
    const Plan &plan = model.plan();
    const Ticks measured_time = plan.duration - plan.warmup;
    const std::string variant = plan.variant.empty() ? "base" : plan.variant;
    for (size_t index = 0; index < plan.flows.size(); ++index) {
        const FlowResult &result = outcome.flows[index];
        flows_.rows.push_back(
            {{"variant", variant},
             {"flow", plan.flows[index].name},
             {"sent", result.sent},
             {"delivered", result.delivered},
             {"damaged", result.damaged},
             {"resent", result.resent},
             {"becns", result.becns},
             {"payload_GBps", rounded(rate(result.payload_bytes, measured_time) / 1e9)},
             {"link_Gbps", gigabits(result.flits, measured_time)},
             {"million_ps", rounded(rate(result.measured, measured_time) / 1e6)},
             {"p50_ns", nanoseconds(result.latency, 50)},
             {"p99_ns", nanoseconds(result.latency, 99)},
             {"max_ns", nanoseconds(result.latency, 100)},
             {"wait_p99_ns", nanoseconds(result.wait, 99)}});
    }
    Row &row =
        runs_.rows.emplace_back(Row{{"variant", variant}, {"deadlocked", outcome.deadlocked}});
    add_routing(row, model);
    add_totals(row, model);
}

} // namespace softhfi::fabric
