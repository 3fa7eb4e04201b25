#include "util/fabric/topology/topology.hpp"

#include "util/common/failure.hpp"
#include "util/common/text.hpp"

#include <algorithm>
#include <fnmatch.h>

namespace softhfi::fabric {

std::vector<unsigned> Graph::distances(std::vector<NodeId> sources) const {
    std::vector<unsigned> distance(nodes.size(), unreachable);
    for (const NodeId source : sources)
        distance[source] = 0;
    for (size_t next = 0; next < sources.size(); ++next) {
        const NodeId node = sources[next];
        for_each_cable(node, [&](uint8_t, End other) {
            if (distance[other.node] == unreachable && is_switch(other)) {
                distance[other.node] = distance[node] + 1;
                sources.push_back(other.node);
            }
        });
    }
    return distance;
}

NodeId Topology::add(const std::string &name, bool is_switch, unsigned ports) {
    constexpr size_t max_name_bytes = 128;
    if (name.empty() || name.size() > max_name_bytes || std::ranges::any_of(name, is_control))
        fail("a node's name must have 1 to {} bytes, and no control characters", max_name_bytes);
    total_ports_ += ports;
    if (hfis_.size() >= max_hfis + (is_switch ? 1 : 0) || total_ports_ > max_total_ports ||
        size() - hfis_.size() >= max_switches + (is_switch ? 0 : 1))
        fail("a fabric may have at most {} HFIs, {} switches and {} ports", max_hfis, max_switches,
             max_total_ports);
    const auto node = static_cast<NodeId>(size());
    if (!by_name_.emplace(name, node).second)
        fail("two nodes are named \"{}\"", name);
    names_.push_back(name);
    graph_.nodes.push_back({is_switch, std::vector<End>(ports + 1)});
    lanes_.emplace_back(ports + 1);
    return node;
}

NodeId Topology::add_switch(const std::string &name, unsigned ports) {
    if (ports < 1 || ports > max_ports)
        fail("a switch must have 1 to {} ports, not {}", max_ports, ports);
    return add(name, true, ports);
}

NodeId Topology::add_hfi(const std::string &host) {
    const auto first = find(host);
    const bool known = first && hosts_.contains(*first);
    const NodeId node =
        add(known ? fmt::format("{}/{}", host, hosts_[*first].size() + 1) : host, false, 1);
    hosts_[known ? *first : node].push_back(node);
    return hfis_.emplace_back(node);
}

std::vector<NodeId> Topology::hfis_of(NodeId first) const {
    const auto found = hosts_.find(first);
    return found == hosts_.end() ? std::vector<NodeId>{} : found->second;
}

End Topology::vacant(End end) const {
    const Graph::Node &node = graph_.nodes[end.node];
    if (end.port > node.ports())
        fail("{} has no port {}: its last is {}", name(end.node), end.port, node.ports());
    if (end.port != 0 && graph_.peer(end))
        fail("{} already has a cable, to {}", name(end), name(graph_.peer(end)));
    for (unsigned port = 1; end.port == 0 && port <= node.ports(); ++port)
        if (!node.peers[port])
            end.port = static_cast<uint8_t>(port);
    if (end.port == 0)
        fail("{} has no free port: it has {}", name(end.node), node.ports());
    return end;
}

void Topology::connect(End one, End other, unsigned lanes) {
    if (one.node == other.node)
        fail("a cable leads from {} to itself", name(one.node));
    if (!is_switch(one.node) && !is_switch(other.node))
        fail("the cable from {} to {} has no switch at either end", name(one.node),
             name(other.node));
    one = vacant(one);
    other = vacant(other);
    graph_.join(one, other);
    lanes_[one.node][one.port] = lanes_[other.node][other.port] = static_cast<uint8_t>(lanes);
}

void Topology::check_complete() const {
    if (hfis_.empty())
        fail("the fabric has no hosts");
    const std::vector<unsigned> distance = graph_.distances({hfis_.front()});
    for (NodeId node = 0; node < size(); ++node) {
        const NodeId nearest = is_switch(node) ? node : graph_.peer({node, 1}).node;
        if (nearest == no_node)
            fail("{} has no cable", name(node));
        if (distance[nearest] == Graph::unreachable)
            fail("no cables lead from {} to {}", name(hfis_.front()), name(node));
    }
}

void Topology::add_alias(const std::string &name, NodeId node) {
    if (by_name_.emplace(name, node).second)
        aliases_.emplace(node, name);
}

void Topology::leave_out(const std::string &name, End cabled_to) {
    left_out_.emplace(name, cabled_to);
}

bool Topology::is_left_out(const std::string &name) const {
    return left_out_.contains(name) && !find(name);
}

std::string Topology::name(End end) const {
    return is_switch(end.node) ? fmt::format("{}:{}", name(end.node), end.port) : name(end.node);
}

std::optional<NodeId> Topology::find(const std::string &name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

NodeId Topology::node(const std::string &name) const {
    if (const auto found = find(name))
        return *found;
    if (is_left_out(name))
        throw LeftOut(name);
    fail("no node is named \"{}\"", name);
}

End Topology::end(const std::string &text) const {
    const size_t colon = text.rfind(':');
    if (find(text) || is_left_out(text) || colon == std::string::npos)
        return {node(text), 0};
    const NodeId owner = node(text.substr(0, colon));
    const auto port = parse<unsigned>(std::string_view(text).substr(colon + 1));
    if (!port || *port < 1 || *port > graph_.nodes[owner].ports())
        fail("\"{}\" is no port: {} has ports 1 to {}", text, name(owner),
             graph_.nodes[owner].ports());
    const End named{owner, static_cast<uint8_t>(*port)};
    for (const auto &[absent, cabled_to] : left_out_)
        if (cabled_to == named)
            throw LeftOut(absent);
    return named;
}

std::vector<NodeId> Topology::matching(const std::string &pattern) const {
    const auto matches = [&](const std::string &text) {
        return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
    };
    std::vector<NodeId> result;
    for (const NodeId hfi : hfis_)
        if (const auto alias = aliases_.find(hfi);
            matches(name(hfi)) || (alias != aliases_.end() && matches(alias->second)))
            result.push_back(hfi);
    return result;
}

std::vector<NodeId> Topology::select(const std::string &pattern,
                                     std::vector<std::string> *skipped) const {
    std::vector<NodeId> result;
    std::vector<std::string> names;
    if (find(pattern) || is_left_out(pattern)) {
        names = {pattern};
    } else if (pattern.find('*') == std::string::npos) {
        names = expand_ranges(pattern);
    } else if ((result = matching(pattern)).empty()) {
        for (const auto &[absent, cabled_to] : left_out_)
            if (fnmatch(pattern.c_str(), absent.c_str(), 0) == 0)
                names.push_back(absent);
    }
    for (const std::string &each : names) {
        if (skipped != nullptr && is_left_out(each))
            skipped->push_back(each);
        else
            result.push_back(node(each));
    }
    if (result.empty() && names.empty())
        fail("no host matches \"{}\"", pattern);
    for (const NodeId each : result)
        if (is_switch(each))
            fail("{} is a switch, not a host", name(each));
    return result;
}

std::vector<std::string> expand_ranges(const std::string &text) {
    const size_t open = text.find('[');
    if (open == std::string::npos)
        return {text};
    const size_t close = text.find(']', open);
    if (close == std::string::npos)
        fail("\"{}\" lacks a ]", text);
    std::vector<std::string> names;
    for (const auto range : split(std::string_view(text).substr(open + 1, close - open - 1), ',')) {
        const std::vector<std::string_view> ends = split(range, '-');
        const auto first = parse<uint32_t>(ends.front());
        const auto last = parse<uint32_t>(ends.back());
        if (ends.size() > 2 || !first || !last || *first > *last)
            fail("\"{}\" in \"{}\" is not a range such as 0-7", range, text);
        if (names.size() + (*last - *first) >= max_hfis)
            fail("\"{}\" names more than {} nodes", text, max_hfis);
        for (uint64_t number = *first; number <= *last; ++number)
            names.push_back(fmt::format("{}{:0{}}{}", text.substr(0, open), number,
                                        ends.front().size(), text.substr(close + 1)));
    }
    return names;
}

} // namespace softhfi::fabric
