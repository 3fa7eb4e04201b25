#include "prov/clients/rdmacm/path.hpp"

#include "prov/clients/verbs/failure.hpp"

namespace softhfi::rdmacm {
namespace {

constexpr int binding_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr uint8_t hop_limit = 64;

int datagram_attributes(ibv_qp_attr &attributes) noexcept {
    if (attributes.qp_state == IBV_QPS_RTS)
        return IBV_QP_STATE | IBV_QP_SQ_PSN;
    attributes.qkey = RDMA_UDP_QKEY;
    return IBV_QP_QKEY | (attributes.qp_state == IBV_QPS_INIT ? binding_mask : IBV_QP_STATE);
}

} // namespace

void Path::learn(const Message &message) noexcept {
    knows_peer = true;
    peer = message.gid;
    peer_qp_num = message.qp_num;
    peer_psn = message.psn;
    responder_resources = message.initiator_depth;
    initiator_depth = message.responder_resources;
    rnr_retry_count = message.rnr_retry_count;
    if (message.kind == Kind::request) {
        retry_count = message.retry_count;
        ack_timeout = message.ack_timeout;
    }
}

ibv_sa_path_rec Path::record() const noexcept {
    constexpr uint8_t exactly = 2;
    return {.dgid = verbs::as_verbs(peer),
            .sgid = verbs::as_verbs(own),
            .dlid = htons(verbs::lid_of(peer)),
            .slid = htons(verbs::lid_of(own)),
            .hop_limit = address().grh.hop_limit,
            .traffic_class = traffic_class,
            .reversible = 1,
            .numb_path = 1,
            .pkey = 0xffff,
            .mtu_selector = exactly,
            .mtu = IBV_MTU_4096,
            .rate_selector = exactly,
            .rate = IBV_RATE_100_GBPS,
            .packet_life_time_selector = exactly,
            .packet_life_time = packet_lifetime};
}

// As on InfiniBand, the path is global only if a LID does not reach the peer.
ibv_ah_attr Path::address() const noexcept {
    ibv_ah_attr path{.grh = {.dgid = verbs::as_verbs(peer), .traffic_class = traffic_class},
                     .dlid = verbs::lid_of(peer),
                     .port_num = 1};
    if (verbs::host_at(path, own) != peer) {
        path.is_global = 1;
        path.grh.hop_limit = hop_limit;
    }
    return path;
}

int Path::attributes_for(ibv_qp_type type, ibv_qp_attr &attributes) const {
    const ibv_qp_state state = attributes.qp_state;
    verbs::require(state >= IBV_QPS_INIT && state <= IBV_QPS_RTS, EINVAL,
                   "there are attributes only for INIT, RTR and RTS");
    attributes = {.qp_state = state, .port_num = 1};
    if (type == IBV_QPT_UD)
        return datagram_attributes(attributes);
    if (state == IBV_QPS_INIT) {
        if (knows_peer)
            attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
        if (knows_peer && responder_resources > 0)
            attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
        return binding_mask | IBV_QP_ACCESS_FLAGS;
    }
    verbs::require(knows_peer, EINVAL, "RTR and RTS need the peer's request or reply");
    if (state == IBV_QPS_RTR) {
        attributes.ah_attr = address();
        attributes.path_mtu = IBV_MTU_4096;
        attributes.dest_qp_num = peer_qp_num;
        attributes.rq_psn = peer_psn;
        attributes.max_dest_rd_atomic = responder_resources;
        return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    }
    attributes.sq_psn = own_psn;
    attributes.timeout = chosen_ack_timeout.value_or(ack_timeout);
    attributes.retry_cnt = retry_count;
    attributes.rnr_retry = rnr_retry_count;
    attributes.max_rd_atomic = initiator_depth;
    return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
}

} // namespace softhfi::rdmacm
