#pragma once

#include "prov/packet/fabric_messages.hpp"
#include "util/fabric/engine/packet.hpp"
#include "util/fabric/link/hardware.hpp"
#include "util/fabric/link/virtual_lanes.hpp"
#include "util/fabric/topology/topology.hpp"

// The contents of a fabric file, checked, and with names resolved.
namespace softhfi::fabric {

enum class Routing : uint8_t {
    automatic,
    shortest_path,
    fat_tree,
    up_down,
    dimension_order,
    dragonfly
};
constexpr std::array<std::string_view, 6> routing_names{"auto",    "shortest-path",   "fat-tree",
                                                        "up-down", "dimension-order", "dragonfly"};

// A dragonfly's minimal paths need two SCs, and those through a third group need three.
constexpr unsigned dragonfly_scs = 3;

enum class Membership : uint8_t { none, limited, full };

struct VirtualFabric {
    std::string name;
    std::vector<Membership> members; // by node
    uint8_t weight = 1;
    bool high_priority = false;
    bool preempts = false;
    packet::TrafficClass traffic_class = packet::TrafficClass::unspecified;
    BufferShare buffer;    // for each of its VLs
    unsigned vl_group = 0; // those in one group have the same VLs
};

struct MulticastGroup {
    std::string name;
    std::vector<NodeId> members;
};

// What the fabric manager is asked to do.
struct Policy {
    NodeId manager = 0;
    Routing routing = Routing::automatic;
    Lid first_lid = 1;
    unsigned lmc = 0;
    unsigned scs_per_fabric = 1; // more if packets change their SC on the way
    Groups dragonfly;            // its groups, if it is to be routed as one
    Ticks adaptive_interval = never;
    uint32_t marking_threshold = 0; // in credits
    uint32_t mtu = max_payload_bytes;
    unsigned data_vls = vl_count - 1; // on every port
    std::vector<VirtualFabric> virtual_fabrics;
    std::vector<MulticastGroup> multicast_groups;

    // Virtual fabric i has traffic class i, SL i, a partition, and its own SCs.
    [[nodiscard]] uint8_t sc(size_t virtual_fabric, unsigned which = 0) const noexcept {
        return skip_management(virtual_fabric * scs_per_fabric + which);
    }
    [[nodiscard]] unsigned vls_per_fabric() const noexcept {
        return std::min(scs_per_fabric, data_vls);
    }
    // The VL of that SC.
    [[nodiscard]] uint8_t vl(size_t virtual_fabric, unsigned which = 0) const noexcept {
        return skip_management(virtual_fabrics[virtual_fabric].vl_group * vls_per_fabric() +
                               which % vls_per_fabric());
    }
    static PKey partition(size_t virtual_fabric) noexcept {
        return static_cast<PKey>(virtual_fabric + 1);
    }
    [[nodiscard]] PKey pkey(size_t virtual_fabric, NodeId node) const noexcept {
        const bool full = virtual_fabrics[virtual_fabric].members[node] == Membership::full;
        return partition(virtual_fabric) | (full ? full_member : 0);
    }
    [[nodiscard]] uint16_t packet_credits() const noexcept {
        return static_cast<uint16_t>(credits_for(mtu + max_header_bytes));
    }

    [[nodiscard]] size_t find_virtual_fabric(std::string_view name) const;
    // The first virtual fabric that contains the host and serves the traffic class. Failing that,
    // the first that contains the host.
    [[nodiscard]] size_t virtual_fabric_for(NodeId hfi, packet::TrafficClass wanted) const noexcept;
    void assign_vls();
    // Takes the most SCs, up to `wanted`, for which every virtual fabric can have VLs and buffers.
    void fit_scs(unsigned wanted, uint32_t pool);
    [[nodiscard]] VlTables vl_tables(bool of_switch) const;
    [[nodiscard]] BufferControl buffer_control() const;
    void check_buffers(uint32_t pool) const;
};

// An operation on a running fabric, such as failing a link.
struct Command {
    enum class Verb : uint8_t { lane, link, power, error_rate, buffers, clear };

    Verb verb = Verb::clear;
    bool restore = false;
    std::vector<End> links; // one end of each
    NodeId node = no_node;
    double error_rate = 0;
    size_t virtual_fabric = 0;
    BufferShare buffer;
};

struct ScriptedEvent {
    Ticks at;
    Command command;
    std::string origin; // FILE:LINE
};

struct Flow {
    std::string name;
    std::vector<NodeId> from;
    std::vector<NodeId> to;
    std::optional<size_t> multicast_group;
    bool uniform = false; // each packet to any of `to`, or else from[i] sends to to[i + shift]
    size_t shift = 0;
    uint32_t size = 8192; // of a packet's payload, or with PSM, of a message
    double load = 1;      // of each sender's link
    size_t virtual_fabric = 0;
    bool psm = false;
    std::string origin; // FILE:LINE
};

struct Plan {
    [[nodiscard]] bool has_bit_errors() const noexcept {
        return hardware.bit_error_rate > 0 || std::ranges::any_of(events, [](const auto &event) {
                   return event.command.error_rate > 0;
               });
    }

    std::string variant;
    Topology topology;
    Hardware hardware;
    Policy policy;
    std::vector<ScriptedEvent> events;
    uint64_t seed = 1;
    std::vector<std::string> warnings; // about settings that have no effect, with their lines

    // For jobs.
    double slowdown = 100;
    std::vector<NodeId> job_hosts;

    // For a simulation.
    Ticks duration = 1ms;
    Ticks warmup{};
    std::vector<Flow> flows;
};

Command parse_command(const std::vector<std::string> &words, const Plan &plan);

// `source` is a file in TOML or ibnetdiscover's format, a generator such as
// torus:4x4, or empty for the default fabric.
class FabricFile {
public:
    explicit FabricFile(const std::string &source);
    FabricFile(std::string text, std::string path);

    [[nodiscard]] std::vector<std::string> variants() const;
    [[nodiscard]] Plan plan(const std::string &variant = {}) const;

private:
    std::string text_;
    std::string path_;
};

} // namespace softhfi::fabric
