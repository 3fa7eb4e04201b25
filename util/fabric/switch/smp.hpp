#pragma once

#include "util/fabric/engine/packet.hpp"
#include "util/fabric/link/virtual_lanes.hpp"
#include "util/fabric/topology/topology.hpp"

#include <bitset>
#include <cstring>

// Subnet management packets. They travel on VL15 by a list of ports, so they need no routes:
//
//   manager --- get or set, path = [1, 25, 3] ---> switch ---> switch ---> agent
//           <-- response, by the ports on which the request came in ------'
//
// A lost one is noticed by the manager, which starts its sweep again.
namespace softhfi::fabric {

enum class Method : uint8_t { get, set, response, trap };

// What an SMP reads or writes. Each comment gives the type of the data and the modifier's meaning.
enum class Attribute : uint8_t {
    node_info,      // NodeInfo
    trap_route,     // traps go back the way this came
    node_settings,  // NodeSettings
    vl_tables,      // VlTables, for all ports
    buffer_control, // BufferControl, for all ports
    partitions,     // Partitions, for the port in the modifier
    forwarding,     // a port for each LID, from the offset in the modifier
    lid_groups,     // a port group for each LID, likewise
    port_group,     // the ports of the group in the modifier
    multicast,      // the ports of the group in the modifier
    sc_map,         // the SC for each SC, in the map of the modifier
    sc_map_choice,  // a map for each way out, for packets from the port in the modifier
    port_state,     // the state in the modifier, for all ports that are up
    ingress,        // an Ingress for each port
    host_paths,     // like lid_groups: the ports open to a packet that comes from a host
    local_paths,    // likewise, for one that comes from a local link in its first SC
};

// What a port of a dragonfly's switch is cabled to.
enum class Ingress : uint8_t { host, local, global };

constexpr size_t max_smp_hops = 63;
constexpr size_t max_smp_data = 1792;

struct Path {
    void push(uint8_t port) noexcept { ports[length++] = port; }

    uint8_t length = 0;
    std::array<uint8_t, max_smp_hops> ports{};
};

struct SmpHeader {
    Method method = Method::get;
    Attribute attribute = Attribute::node_info;
    uint16_t size = 0;
    uint32_t modifier = 0;
    uint64_t transaction = 0;
    Path out;  // the ports to leave by
    Path back; // the ports by which it has entered nodes so far
};

struct Smp : SmpHeader {
    template <class T> [[nodiscard]] T as() const noexcept {
        T value{};
        std::memcpy(static_cast<void *>(&value), data.data(), std::min(sizeof value, data.size()));
        return value;
    }

    std::vector<std::byte> data;
};

struct NodeInfo {
    NodeId guid = 0;
    uint32_t link_changes = 0; // also the data of a trap, after the GUID
    bool is_switch = false;
    bool all_active = true; // of the ports that are up
    uint8_t ports = 0;
    std::bitset<max_ports + 1> up;
};

struct NodeSettings {
    Lid lid = 0;
    uint32_t lmc = 0;
    Lid first_lid = 0; // of a switch's tables
    uint32_t lid_count = 0;
    Ticks adaptive_interval = never;
    PerVl<uint8_t> sl_to_sc = identity_map;
};

// A host's keys, and the LIDs that it may send from.
struct Partitions {
    // Whether a host with this table may send with the key, and whether it may receive it.
    [[nodiscard]] bool may_send(PKey key) const noexcept {
        return has(key | full_member) || has(key);
    }
    [[nodiscard]] bool may_receive(PKey key) const noexcept {
        return has(key | full_member) || ((key & full_member) != 0 && has(key & ~full_member));
    }

    Lid lid = 0;
    uint32_t lid_count = 0;
    std::array<PKey, vl_count> keys{};

private:
    [[nodiscard]] bool has(unsigned key) const noexcept {
        return (key & ~full_member) != 0 && std::ranges::find(keys, key) != keys.end();
    }
};

} // namespace softhfi::fabric
