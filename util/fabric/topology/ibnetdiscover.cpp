#include "util/fabric/topology/ibnetdiscover.hpp"

#include "util/common/failure.hpp"
#include "util/common/text.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

// ibnetdiscover prints each node and then its cables, so each cable twice:
//
//   Switch  36 "S-0002c90300a1b200"   # "leaf1" enhanced port 0 lid 3 lmc 0
//   [7]     "H-0002c90300c4d500"[1](2c90300c4d501)   # "node7 mlx5_0" lid 9 4xEDR
//
//   Ca      2 "H-0002c90300c4d500"    # "node7 mlx5_0"
//   [1](2c90300c4d501)   "S-0002c90300a1b200"[7]   # lid 9 lmc 0 "leaf1" lid 3 4xEDR
namespace softhfi::fabric {
namespace {

constexpr auto none = std::string_view::npos;

// Takes the text between the next `open` and `close` off the front of `rest`.
std::optional<std::string_view> take(std::string_view &rest, char open, char close) {
    const size_t from = rest.find(open);
    const size_t to = from == none ? none : rest.find(close, from + 1);
    if (to == none)
        return std::nullopt;
    const std::string_view inside = rest.substr(from + 1, to - from - 1);
    rest.remove_prefix(to + 1);
    return inside;
}

unsigned take_port(std::string_view &rest) {
    const auto port = parse<unsigned>(take(rest, '[', ']').value_or(""));
    if (!port || *port < 1 || *port > max_ports)
        fail("expected a port from 1 to {} in brackets", max_ports);
    return *port;
}

// A width such as 4xEDR follows the last description. Links here have at most four lanes.
unsigned lanes_in(std::string_view comment) {
    for (const std::string_view word : split(comment.substr(comment.rfind('"') + 1), ' '))
        if (const auto lanes = parse<unsigned>(word.substr(0, word.find('x')));
            lanes && *lanes > 0 && word.find('x') != none)
            return std::min(*lanes, 4U);
    return 4;
}

std::string_view first_word(std::string_view line) {
    return line.substr(0, line.find_first_of(" \t"));
}

bool starts_node(std::string_view line) {
    const std::string_view word = first_word(line);
    return (word == "Switch" || word == "Ca" || word == "Hca" || word == "Rt") &&
           line.find('"') != none && line.find('=') > line.find('"');
}

// Some options print one line for each node or port in place of the topology:
//
//   Ca  : 0x0002c90300c4d500 ports 2 devid 0x1013 vendid 0x2c9 "node7 mlx5_0"
//   CA  9  1 0x0002c90300c4d501 4x EDR - SW  3  7 0x0002c90300a1b200 ( 'node7 mlx5_0' - 'leaf1' )
bool is_list_item(std::string_view line) {
    const std::string_view word = first_word(line);
    const std::string_view rest = trim(line.substr(word.size()));
    if (word == "CA" || word == "SW" || word == "RT")
        return rest.find_first_of("0123456789") == 0 && rest.find(" 0x") != none;
    return (word == "Ca" || word == "Switch" || word == "Router") && rest.starts_with(": 0x");
}

// Descriptions are free text in any encoding, but names may have no control characters.
std::string as_name(std::string_view text) {
    std::string result(trim(text));
    std::ranges::replace_if(result, is_control, ' ');
    return result;
}

// As in hfi1_0, mlx5_1, HCA-2 or ibp59s0.
bool is_device_name(std::string_view word) {
    constexpr std::array drivers{"hfi", "opa", "qib",  "ipath", "hca",  "ehca", "mthca",
                                 "mlx", "ib",  "roce", "bnxt",  "cxgb", "irdma"};
    return word.find_first_of("0123456789") != none &&
           std::ranges::any_of(drivers, [text = std::string(word)](const char *driver) {
               return strncasecmp(text.c_str(), driver, std::strlen(driver)) == 0;
           });
}

bool counts_before(const std::string &one, const std::string &other) {
    return strverscmp(one.c_str(), other.c_str()) < 0; // node2 comes before node10
}

class Listing {
public:
    Topology read(std::string_view text, const std::string &path) {
        try {
            for (const std::string_view line : split(text, '\n')) {
                ++line_;
                read_line(line);
            }
            return build();
        } catch (const Failure &error) {
            fail("{}{}: {}", path, line_ == 0 ? "" : fmt::format(":{}", line_), error.what());
        }
    }

private:
    struct Cable {
        size_t line;
        std::string_view peer;
        unsigned peer_port;
        unsigned lanes;
        NodeId hfi = no_node; // each cabled port of a channel adapter is one
    };
    // Routers run no ranks, and nor do the aggregation nodes that are inside Mellanox's switches.
    enum class Role : uint8_t { adapter, relay, left_out };
    struct Entry {
        size_t line;
        std::string_view id;
        std::string description;
        Role role;
        unsigned ports;
        std::map<unsigned, Cable> cables;
        NodeId node = no_node;
    };

    void read_line(std::string_view line) {
        if (is_list_item(line))
            fail("this list lacks the topology: run ibnetdiscover without -l, -H, -S, -R or -p");
        if (starts_node(line))
            read_node(line);
        else if (line.starts_with('['))
            read_cable(line);
        // All other lines are GUIDs, comments and headings. If a cable or a node is missing, that
        // is noticed at the cable's other end.
    }

    void read_node(std::string_view rest) {
        const std::string_view kind = first_word(rest);
        const auto ports =
            parse<unsigned>(trim(rest.substr(kind.size(), rest.find('"') - kind.size())));
        const auto id = take(rest, '"', '"');
        if (!ports || !id)
            fail("expected a count of ports and a quoted name after {}", kind);
        const size_t open = rest.find('"');
        const size_t close = rest.rfind('"');
        if (!index_.emplace(*id, entries_.size()).second)
            fail("\"{}\" is already on line {}", *id, entries_[index_[*id]].line);
        const std::string description =
            open < close ? as_name(rest.substr(open + 1, close - open - 1)) : "";
        const bool passive = kind == "Rt" || description.ends_with("Aggregation Node");
        entries_.push_back({line_, *id, description,
                            kind == "Switch" ? Role::relay
                            : passive        ? Role::left_out
                                             : Role::adapter,
                            *ports});
    }

    void read_cable(std::string_view rest) {
        if (entries_.empty())
            fail("this cable comes before any Switch or Ca line");
        Entry &entry = entries_.back();
        const unsigned port = take_port(rest);
        const auto peer = take(rest, '"', '"');
        if (!peer)
            fail("expected the quoted name of the node at the other end");
        const unsigned peer_port = take_port(rest);
        if (port > entry.ports)
            fail("\"{}\" has {} ports, and so no port {}", entry.id, entry.ports, port);
        if (!entry.cables.emplace(port, Cable{line_, *peer, peer_port, lanes_in(rest)}).second)
            fail("port {} of \"{}\" is listed twice", port, entry.id);
    }

    // "node7 mlx5_0" is an adapter of the host node7. Factory descriptions name no host.
    struct Title {
        std::string name;
        std::string device;
    };
    static Title title_of(const Entry &entry) {
        std::vector<std::string_view> words = split(entry.description, ' ');
        std::erase(words, "");
        if (entry.role == Role::adapter && words.size() == 2 && is_device_name(words.back()))
            return {std::string(words.front()), std::string(words.back())};
        return {entry.description};
    }

    // Two "localhost HCA-1" show that several hosts have that name, so it says nothing of a
    // "localhost HCA-2" either.
    [[nodiscard]] std::set<std::string> useless_names() const {
        std::set<std::string> useless{""};
        std::set<std::string_view> seen;
        for (const Entry &entry : entries_)
            if (!seen.insert(entry.description).second)
                useless.insert(title_of(entry).name);
        return useless;
    }

    void add_nodes(Topology &topology) {
        const std::set<std::string> useless = useless_names();
        std::vector<std::pair<Title, Entry *>> named;
        std::map<std::string, Role> roles; // a host and a switch cannot share a name
        for (Entry &entry : entries_) {
            if (entry.role == Role::left_out)
                continue;
            Title title = title_of(entry);
            if (useless.contains(title.name) ||
                roles.emplace(title.name, entry.role).first->second != entry.role)
                title = {as_name(entry.id)};
            named.emplace_back(std::move(title), &entry);
        }
        // Discovery order depends on where it ran.
        std::ranges::stable_sort(named, [](const auto &one, const auto &other) {
            return one.first.name == other.first.name
                       ? counts_before(one.first.device, other.first.device)
                       : counts_before(one.first.name, other.first.name);
        });
        for (auto &[title, entry] : named) {
            std::string &name = title.name;
            line_ = entry->line;
            const auto taken = topology.find(name);
            if (taken && (entry->role == Role::relay || topology.hfis_of(*taken).empty()))
                name = as_name(entry->id);
            if (entry->role == Role::relay)
                entry->node = topology.add_switch(name, entry->ports);
            else
                for (auto &[port, cable] : entry->cables)
                    cable.hfi = topology.add_hfi(name);
        }
    }

    // Version 1 of the fabric file also accepts the names that a simpler rule gives, so these
    // become aliases. Under that rule every unique description is a name, except that an adapter's
    // description of two words loses the second. A host's HFIs are numbered in the order of the
    // listing, and no node is left out.
    void add_other_names(Topology &topology) const {
        std::map<std::string_view, unsigned> uses;
        for (const Entry &entry : entries_)
            ++uses[entry.description];
        std::map<std::string, size_t> hfis; // so far, under each name; 0 for a switch
        for (const Entry &entry : entries_) {
            const bool relay = entry.role == Role::relay;
            const std::vector<std::string_view> words = split(entry.description, ' ');
            std::string name(relay || words.size() > 2 ? entry.description : words.front());
            const auto taken = hfis.find(name);
            if (name.empty() || uses[entry.description] > 1 ||
                (taken != hfis.end() && (relay || taken->second == 0)))
                name = as_name(entry.id);
            if (relay) {
                hfis.emplace(name, 0);
                topology.add_alias(name, entry.node);
                continue;
            }
            for (const auto &[port, cable] : entry.cables) {
                const size_t number = ++hfis[name];
                const std::string full = number == 1 ? name : fmt::format("{}/{}", name, number);
                const Entry &peer = entries_[index_.at(cable.peer)];
                if (entry.role == Role::adapter)
                    topology.add_alias(full, cable.hfi);
                else
                    topology.leave_out(full, {peer.node, static_cast<uint8_t>(cable.peer_port)});
            }
        }
    }

    static End end_of(const Entry &entry, unsigned port) {
        return entry.role == Role::relay ? End{entry.node, static_cast<uint8_t>(port)}
                                         : End{entry.cables.at(port).hfi, 1};
    }

    Topology build() {
        Topology topology;
        add_nodes(topology);
        for (const Entry &entry : entries_) {
            for (const auto &[port, cable] : entry.cables) {
                line_ = cable.line;
                const auto found = index_.find(cable.peer);
                if (found == index_.end())
                    fail("\"{}\" is described nowhere; is the file cut short?", cable.peer);
                const Entry &peer = entries_[found->second];
                const auto back = peer.cables.find(cable.peer_port);
                if (back == peer.cables.end() || back->second.peer != entry.id ||
                    back->second.peer_port != port)
                    fail("\"{}\" on line {} does not have this cable on its port {}", peer.id,
                         peer.line, cable.peer_port);
                // Each cable counts once, and one that loops back to its own switch not at all.
                if (&entry < &peer && entry.role != Role::left_out && peer.role != Role::left_out)
                    topology.connect(end_of(entry, port), end_of(peer, cable.peer_port),
                                     std::min(cable.lanes, back->second.lanes));
            }
        }
        line_ = 0;
        topology.check_complete();
        add_other_names(topology);
        return topology;
    }

    size_t line_ = 0;
    std::vector<Entry> entries_;
    std::map<std::string_view, size_t> index_;
};

} // namespace

bool looks_like_ibnetdiscover(std::string_view text) {
    return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
        return starts_node(line) || is_list_item(line);
    });
}

Topology read_ibnetdiscover(std::string_view text, const std::string &path) {
    return Listing().read(text, path);
}

} // namespace softhfi::fabric
