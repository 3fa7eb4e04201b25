#pragma once

#include "base/parameters.hpp"
#include "wire/verbs/owned.hpp"

#include <vector>

namespace softhfi::wire {

// A port of an RDMA device, with one of its GIDs.
struct RdmaPort {
    std::string device;
    uint8_t number = 0;
    ibv_port_attr attributes{};
    ibv_gid_entry gid{};

    [[nodiscard]] bool ethernet() const noexcept {
        return attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    }
    [[nodiscard]] uint32_t mtu() const noexcept { return 128U << attributes.active_mtu; }
    [[nodiscard]] std::string name() const; // as in "mlx5_0 port 1"
    [[nodiscard]] std::string text() const; // with the GID and the MTU
};

// The best of those that the user's choice allows, for an endpoint with this IPv4 address: a RoCE
// GID that is that address, then InfiniBand, then RoCE v2 over IPv4, then the rest. If none will
// do, it throws an Error that says why.
RdmaPort choose_port(const std::vector<RdmaPort> &ports, const VerbsChoice &choice, uint32_t host);

// Opens the device of this host's best port.
struct RdmaDevice {
    RdmaDevice(const VerbsChoice &choice, uint32_t host);

    Owned<ibv_context> context;
    RdmaPort port;
};

} // namespace softhfi::wire
