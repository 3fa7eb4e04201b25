#include "prov/clients/verbs/transitions.hpp"

#include "prov/clients/verbs/address_handle.hpp"

#include <algorithm>

namespace softhfi::verbs {
namespace {

struct Masks {
    int required, optional;
};

struct Transition {
    ibv_qp_state from, to;
    Masks reliable, datagram;
};

constexpr int port_binding = IBV_QP_PKEY_INDEX | IBV_QP_PORT;
constexpr int peer_binding = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
constexpr int responding = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int requesting =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
constexpr int live_reliable =
    IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_PATH_MIG_STATE;
constexpr int live_datagram = IBV_QP_CUR_STATE | IBV_QP_QKEY;

// Any state may also go to RESET, and any but RESET to ERR, with no attributes.
constexpr std::array<Transition, 9> transitions{{
    {IBV_QPS_RESET,
     IBV_QPS_INIT,
     {port_binding | IBV_QP_ACCESS_FLAGS, 0},
     {port_binding | IBV_QP_QKEY, 0}},
    {IBV_QPS_INIT,
     IBV_QPS_INIT,
     {0, port_binding | IBV_QP_ACCESS_FLAGS},
     {0, port_binding | IBV_QP_QKEY}},
    {IBV_QPS_INIT,
     IBV_QPS_RTR,
     {peer_binding | responding, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
     {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY}},
    {IBV_QPS_RTR,
     IBV_QPS_RTS,
     {IBV_QP_SQ_PSN | requesting, live_reliable},
     {IBV_QP_SQ_PSN, live_datagram}},
    {IBV_QPS_RTS, IBV_QPS_RTS, {0, live_reliable}, {0, live_datagram}},
    {IBV_QPS_RTS, IBV_QPS_SQD, {0, IBV_QP_EN_SQD_ASYNC_NOTIFY}, {0, IBV_QP_EN_SQD_ASYNC_NOTIFY}},
    {IBV_QPS_SQD,
     IBV_QPS_SQD,
     {0, port_binding | IBV_QP_AV | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE | requesting |
             responding},
     {0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY}},
    {IBV_QPS_SQD, IBV_QPS_RTS, {0, live_reliable}, {0, live_datagram}},
    {IBV_QPS_SQE, IBV_QPS_RTS, {0, 0}, {0, live_datagram}},
}};

Masks masks_of(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to) {
    if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
        return {};
    const auto *const found = std::ranges::find_if(
        transitions, [&](const Transition &each) { return each.from == from && each.to == to; });
    require(found != transitions.end(), EINVAL, "a queue pair cannot go between those states");
    return type == IBV_QPT_RC ? found->reliable : found->datagram;
}

void check_values(const ibv_qp_attr &values, int mask) {
    const auto limit = [&](int attribute, bool holds, const char *cause) {
        require((mask & attribute) == 0 || holds, EINVAL, cause);
    };
    if ((mask & IBV_QP_PORT) != 0)
        check_port(values.port_num);
    if ((mask & IBV_QP_AV) != 0)
        check_path(values.ah_attr);
    limit(IBV_QP_PKEY_INDEX, values.pkey_index == 0, "the port has only P_Key 0");
    limit(IBV_QP_PATH_MTU, values.path_mtu >= IBV_MTU_256 && values.path_mtu <= IBV_MTU_4096,
          "path_mtu is not an ibv_mtu");
    limit(IBV_QP_DEST_QPN, values.dest_qp_num >> 24 == 0, "dest_qp_num has over 24 bits");
    limit(IBV_QP_TIMEOUT, values.timeout < 32, "timeout is above 31");
    limit(IBV_QP_MIN_RNR_TIMER, values.min_rnr_timer < 32, "min_rnr_timer is above 31");
    limit(IBV_QP_RETRY_CNT, values.retry_cnt < 8, "retry_cnt is above 7");
    limit(IBV_QP_RNR_RETRY, values.rnr_retry < 8, "rnr_retry is above 7");
    limit(IBV_QP_MAX_QP_RD_ATOMIC, values.max_rd_atomic <= limits::reads_in_flight,
          "max_rd_atomic is above the device's limit");
    limit(IBV_QP_MAX_DEST_RD_ATOMIC, values.max_dest_rd_atomic <= limits::reads_in_flight,
          "max_dest_rd_atomic is above the device's limit");
}

} // namespace

void check_transition(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to,
                      const ibv_qp_attr &values, int mask) {
    require((mask & (IBV_QP_ALT_PATH | IBV_QP_CAP | IBV_QP_RATE_LIMIT)) == 0, EOPNOTSUPP,
            "a queue pair has no alternate path or rate limit, and keeps its size");
    const auto [required, optional] = masks_of(type, from, to);
    require((required & ~mask) == 0, EINVAL, "the change of state needs more attributes");
    require((mask & ~(required | optional | IBV_QP_STATE)) == 0, EINVAL,
            "the change of state does not take one of those attributes");
    check_values(values, mask);
}

void assign(ibv_qp_attr &to, const ibv_qp_attr &from, int mask) noexcept {
    const auto copy = [&](int attribute, auto member) {
        if ((mask & attribute) != 0)
            to.*member = from.*member;
    };
    copy(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
    copy(IBV_QP_AV, &ibv_qp_attr::ah_attr);
    copy(IBV_QP_DEST_QPN, &ibv_qp_attr::dest_qp_num);
    copy(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
    copy(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
    copy(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer);
    copy(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu);
    copy(IBV_QP_PORT, &ibv_qp_attr::port_num);
    copy(IBV_QP_QKEY, &ibv_qp_attr::qkey);
    copy(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt);
    copy(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry);
    copy(IBV_QP_RQ_PSN, &ibv_qp_attr::rq_psn);
    copy(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn);
    copy(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
    to.rq_psn &= psn_mask;
    to.sq_psn &= psn_mask;
}

} // namespace softhfi::verbs
