#pragma once

#include "prov/clients/rdmacm/message.hpp"

#include <optional>

namespace softhfi::rdmacm {

// The way to a peer's queue pair, and what the two sides have agreed. A queue pair's attributes
// follow from it.
struct Path {
    static constexpr uint8_t packet_lifetime = 16; // as 4.096 us times 2 to this power

    // Takes in the peer's request or reply.
    void learn(const Message &message) noexcept;

    [[nodiscard]] ibv_sa_path_rec record() const noexcept;
    [[nodiscard]] ibv_ah_attr address() const noexcept;
    // Fills in the attributes for going to their qp_state, and returns their mask.
    int attributes_for(ibv_qp_type type, ibv_qp_attr &attributes) const;

    Gid own{}, peer{};
    bool knows_peer = false;
    uint32_t peer_qp_num = 0, own_psn = 0, peer_psn = 0;
    uint8_t responder_resources = 0, initiator_depth = 0;
    uint8_t retry_count = 0, rnr_retry_count = 0;
    uint8_t traffic_class = 0;
    uint8_t ack_timeout = packet_lifetime + 1;
    std::optional<uint8_t> chosen_ack_timeout; // by rdma_set_option()
};

} // namespace softhfi::rdmacm
