#include "util/fabric/config/topology_section.hpp"

#include "util/fabric/topology/generators.hpp"
#include "util/fabric/topology/ibnetdiscover.hpp"

namespace softhfi::fabric {
namespace {

Topology read_cables(Section &section) {
    Topology topology;
    const auto for_each_name = [&](const toml::node *item, std::string_view key, auto &&use) {
        section.at(item,
                   [&] { std::ranges::for_each(expand_ranges(section.text(*item, key)), use); });
    };
    for (const toml::node *item : section.items("switches"))
        for_each_name(item, "a switch",
                      [&](const std::string &name) { topology.add_switch(name); });
    for (const toml::node *item : section.items("hosts"))
        for_each_name(item, "a host", [&](const std::string &name) {
            if (topology.find(name))
                fail("two nodes are named \"{}\"", name);
            topology.add_hfi(name);
        });
    // Each further cable of a host gives it another HFI.
    const auto end = [&](const std::string &name) {
        const End named = topology.end(name);
        const bool taken = !topology.hfis_of(named.node).empty() && named.port == 0 &&
                           topology.graph().peer({named.node, 1});
        return taken ? End{topology.add_hfi(name)} : named;
    };
    for (const toml::node *item : section.items("cables")) {
        const toml::array *pair = item->as_array();
        if (pair == nullptr || pair->size() != 2)
            section.fail(item, R"(a cable is a pair of names, such as ["host0", "leaf0:1"])");
        for_each_name(pair->get(0), "a cable's end", [&](const std::string &one) {
            for_each_name(pair->get(1), "a cable's end", [&](const std::string &other) {
                const End first = end(one);
                topology.connect(first, end(other));
            });
        });
    }
    return topology;
}

} // namespace

Topology read_topology(Section &section, const std::string &path) {
    enum class Kind : uint8_t {
        one_switch,
        director,
        fat_tree,
        torus,
        dragonfly,
        cables,
        ibnetdiscover
    };
    constexpr unsigned most_hosts = max_hfis;
    section.required("kind");
    const auto hfis = [&] { return section.number("hfis", 1U, 1U, 2U); };
    const auto hosts = [&] {
        return Hosts{section.number(section.required("hosts"), "hosts", 1U, most_hosts), hfis()};
    };
    switch (section.choice<Kind>("kind", Names{"switch", "director", "fat-tree", "torus",
                                               "dragonfly", "cables", "ibnetdiscover"})) {
    case Kind::one_switch:
        return one_switch(hosts());
    case Kind::director: {
        const unsigned ports = section.number(section.required("ports"), "ports", 1U, most_hosts);
        return director(ports, {section.number("hosts", ports / hfis(), 1U, most_hosts), hfis()});
    }
    case Kind::fat_tree:
        return fat_tree(hosts(),
                        {section.number("hosts_per_leaf", switch_ports / 2, 1U, switch_ports),
                         section.number("uplinks", 0U, 1U, switch_ports),
                         section.number("spines", 0U, 1U, switch_ports)});
    case Kind::torus: {
        std::vector<unsigned> size;
        for (const toml::node *item : section.items("size"))
            size.push_back(section.number(*item, "each size", 2U, unsigned{max_switches}));
        return torus(size, section.number("hosts_per_switch", 1U, 1U, switch_ports), hfis());
    }
    case Kind::dragonfly:
        return dragonfly(hosts(), {section.number("hosts_per_switch", 0U, 1U, switch_ports),
                                   section.number("switches_per_group", 0U, 1U, switch_ports),
                                   section.number("global_links", 0U, 1U, switch_ports)});
    case Kind::cables:
        return read_cables(section);
    case Kind::ibnetdiscover:
        break;
    }
    std::string file = section.text("file");
    if (!file.starts_with('/'))
        file.insert(0, path.substr(0, path.rfind('/') + 1));
    return section.at("file", [&] { return read_ibnetdiscover(read_text(file), file); });
}

} // namespace softhfi::fabric
