#pragma once

#include "prov/base/parameters.hpp"
#include "prov/wire/verbs/owned.hpp"

#include <vector>

namespace softhfi::wire {

// A port of an RDMA device, with one of its GIDs.
struct RdmaPort {
    // Only ports of the same kind can reach each other. The kinds are listed from worst to best.
    enum class Kind : uint8_t { roce_v1, roce_v2_ipv6, roce_v2_ipv4, infiniband };
    static const char *name_of(Kind kind) noexcept;

    std::string device;
    uint8_t number = 0;
    ibv_port_attr attributes{};
    ibv_gid_entry gid{};

    [[nodiscard]] bool ethernet() const noexcept {
        return attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    }
    [[nodiscard]] Kind kind() const noexcept;
    [[nodiscard]] uint32_t mtu() const noexcept { return 128U << attributes.active_mtu; }
    [[nodiscard]] std::string name() const; // as in "mlx5_0 port 1"
    [[nodiscard]] std::string text() const; // with the GID and the MTU
};

// The best of those that the user's choice allows: the fastest, then by kind, then the one whose
// GID is `host`, the endpoint's IPv4 address. If none will do, it throws an Error that says why.
RdmaPort choose_port(const std::vector<RdmaPort> &ports, const VerbsChoice &choice, uint32_t host);

// Opens the device of this host's best port.
struct RdmaDevice {
    RdmaDevice(const VerbsChoice &choice, uint32_t host);

    Owned<ibv_context> context;
    RdmaPort port;
};

} // namespace softhfi::wire
