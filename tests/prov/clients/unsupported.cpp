// Asks softhfi0 for each thing that it lacks. It prints each call that does not give EOPNOTSUPP.
#include <cerrno>
#include <cstdio>
#include <infiniband/verbs.h>
#include <initializer_list>

namespace {

int failures = 0;

int error_of(int result) {
    return result;
}
int error_of(const void *object) {
    return object == nullptr ? errno : 0;
}

void expect_unsupported(const char *call, int error) {
    if (error == EOPNOTSUPP)
        return;
    std::printf("%s gives %d\n", call, error);
    ++failures;
}

#define UNSUPPORTED(call) expect_unsupported(#call, (errno = 0, error_of(call)))

void try_other_objects(ibv_context *context, ibv_pd *pd, ibv_cq *cq) {
    UNSUPPORTED(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
    ibv_alloc_dm_attr memory{.length = 64};
    UNSUPPORTED(ibv_alloc_dm(context, &memory));
    ibv_td_init_attr thread{};
    UNSUPPORTED(ibv_alloc_td(context, &thread));
    ibv_parent_domain_init_attr parent{.pd = pd};
    UNSUPPORTED(ibv_alloc_parent_domain(context, &parent));
    ibv_xrcd_init_attr xrc{};
    UNSUPPORTED(ibv_open_xrcd(context, &xrc));
    ibv_wq_init_attr work{.max_wr = 1, .max_sge = 1, .pd = pd, .cq = cq};
    UNSUPPORTED(ibv_create_wq(context, &work));
    ibv_rwq_ind_table_init_attr table{};
    UNSUPPORTED(ibv_create_rwq_ind_table(context, &table));
    ibv_counters_init_attr counters{};
    UNSUPPORTED(ibv_create_counters(context, &counters));
    ibv_flow_action_esp_attr action{};
    UNSUPPORTED(ibv_create_flow_action_esp(context, &action));
    ibv_values_ex clock{IBV_VALUES_MASK_RAW_CLOCK};
    UNSUPPORTED(ibv_query_rt_values_ex(context, &clock));
    UNSUPPORTED(ibv_import_device(context->cmd_fd));
    UNSUPPORTED(ibv_import_pd(context, pd->handle));
    UNSUPPORTED(ibv_import_dm(context, 0));
    ibv_ah_attr path{.port_num = 1};
    uint8_t mac[ETHERNET_LL_SIZE];
    UNSUPPORTED(-ibv_resolve_eth_l2_from_gid(context, &path, mac, nullptr));
}

void try_regions(ibv_pd *pd) {
    char byte = 0;
    UNSUPPORTED(ibv_reg_mr(pd, &byte, 1, IBV_ACCESS_ON_DEMAND));
    UNSUPPORTED(ibv_reg_dmabuf_mr(pd, 0, 1, 0, -1, 0));
    UNSUPPORTED(ibv_alloc_null_mr(pd));
    UNSUPPORTED(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, nullptr, 0));
    ibv_mr *const mr = ibv_reg_mr(pd, &byte, 1, 0);
    UNSUPPORTED(ibv_import_mr(pd, mr->handle));
    UNSUPPORTED(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, pd, nullptr, 0, 0) != 0 ? errno : 0);
    UNSUPPORTED((ibv_unimport_mr(mr), errno));
    UNSUPPORTED((ibv_unimport_pd(pd), errno));
    ibv_dereg_mr(mr);
}

void try_queues(ibv_context *context, ibv_pd *pd, ibv_cq *cq) {
    ibv_cq_init_attr_ex timed{.cqe = 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
    UNSUPPORTED(ibv_create_cq_ex(context, &timed));
    ibv_cq_init_attr_ex careless{.cqe = 1,
                                 .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
                                 .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN};
    UNSUPPORTED(ibv_create_cq_ex(context, &careless));
    ibv_modify_cq_attr moderation{IBV_CQ_ATTR_MODERATE, {1, 1}};
    UNSUPPORTED(ibv_modify_cq(cq, &moderation));

    ibv_srq_init_attr_ex tagged{.attr = {1, 1},
                                .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
                                .srq_type = IBV_SRQT_TM,
                                .pd = pd};
    UNSUPPORTED(ibv_create_srq_ex(context, &tagged));
    ibv_srq_init_attr plain{.attr = {1, 1}};
    ibv_srq *const srq = ibv_create_srq(pd, &plain);
    UNSUPPORTED(ibv_modify_srq(srq, &plain.attr, IBV_SRQ_MAX_WR));
    uint32_t number = 0;
    UNSUPPORTED(ibv_get_srq_num(srq, &number));
    ibv_ops_wr operation{}, *refused = nullptr;
    UNSUPPORTED(ibv_post_srq_ops(srq, &operation, &refused));
}

void try_requests(ibv_qp *qp) {
    ibv_qp_attr values{.qp_state = IBV_QPS_INIT, .port_num = 1};
    ibv_modify_qp(qp, &values,
                  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    values.qp_state = IBV_QPS_ERR; // It takes requests in this state, and needs no peer.
    ibv_modify_qp(qp, &values, IBV_QP_STATE);
    ibv_send_wr *refused = nullptr;
    for (const ibv_wr_opcode opcode :
         {IBV_WR_LOCAL_INV, IBV_WR_BIND_MW, IBV_WR_SEND_WITH_INV, IBV_WR_TSO, IBV_WR_DRIVER1}) {
        ibv_send_wr request{.opcode = opcode};
        UNSUPPORTED(ibv_post_send(qp, &request, &refused));
    }
    ibv_send_wr summed{.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_IP_CSUM};
    UNSUPPORTED(ibv_post_send(qp, &summed, &refused));

    ibv_qp_ex *const pair = ibv_qp_to_qp_ex(qp);
#define UNSUPPORTED_IN_BATCH(call) UNSUPPORTED((ibv_wr_start(pair), call, ibv_wr_complete(pair)))
    UNSUPPORTED_IN_BATCH(ibv_wr_local_inv(pair, 0));
    UNSUPPORTED_IN_BATCH(ibv_wr_send_inv(pair, 0));
    UNSUPPORTED_IN_BATCH(ibv_wr_bind_mw(pair, nullptr, 0, nullptr));
    UNSUPPORTED_IN_BATCH(ibv_wr_send_tso(pair, nullptr, 0, 0));
    UNSUPPORTED_IN_BATCH(ibv_wr_set_xrc_srqn(pair, 0));
}

void try_queue_pairs(ibv_context *context, ibv_pd *pd, ibv_cq *cq) {
    ibv_qp_init_attr_ex attributes{.send_cq = cq,
                                   .recv_cq = cq,
                                   .cap = {1, 1, 1, 1},
                                   .comp_mask =
                                       IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                   .pd = pd,
                                   .send_ops_flags = IBV_QP_EX_WITH_SEND};
    for (const ibv_qp_type type :
         {IBV_QPT_UC, IBV_QPT_RAW_PACKET, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV, IBV_QPT_DRIVER}) {
        attributes.qp_type = type;
        UNSUPPORTED(ibv_create_qp_ex(context, &attributes));
    }
    attributes.qp_type = IBV_QPT_RC;
    ibv_qp *const qp = ibv_create_qp_ex(context, &attributes);
    attributes.send_ops_flags |= IBV_QP_EX_WITH_LOCAL_INV;
    UNSUPPORTED(ibv_create_qp_ex(context, &attributes));
    ibv_qp_open_attr shared{};
    UNSUPPORTED(ibv_open_qp(context, &shared));

    const ibv_gid group{{0xff}};
    UNSUPPORTED(ibv_attach_mcast(qp, &group, 0xc001));
    UNSUPPORTED(ibv_detach_mcast(qp, &group, 0xc001));
    ibv_ece options{};
    UNSUPPORTED(ibv_query_ece(qp, &options));
    UNSUPPORTED(ibv_set_ece(qp, &options));
    ibv_flow_attr flow{};
    UNSUPPORTED(ibv_create_flow(qp, &flow));
    ibv_qp_rate_limit_attr rate{};
    UNSUPPORTED(ibv_modify_qp_rate_limit(qp, &rate));
    ibv_qp_attr values{};
    for (const int mask : {IBV_QP_ALT_PATH, IBV_QP_CAP, IBV_QP_RATE_LIMIT})
        UNSUPPORTED(ibv_modify_qp(qp, &values, mask));
    try_requests(qp);
}

} // namespace

int main() {
    ibv_device **const list = ibv_get_device_list(nullptr);
    ibv_context *const context =
        list != nullptr && list[0] != nullptr ? ibv_open_device(list[0]) : nullptr;
    if (context == nullptr) {
        std::puts("no RDMA device opens");
        return 2;
    }
    ibv_pd *const pd = ibv_alloc_pd(context);
    ibv_cq *const cq = ibv_create_cq(context, 16, nullptr, nullptr, 0);
    try_other_objects(context, pd, cq);
    try_regions(pd);
    try_queues(context, pd, cq);
    try_queue_pairs(context, pd, cq);
    // This also destroys the objects that are left.
    return ibv_close_device(context) == 0 && failures == 0 ? 0 : 1;
}
