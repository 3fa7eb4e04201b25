#include "tests/prov/clients/rules/side.hpp"

#include <algorithm>
#include <poll.h>

namespace softhfi::rules {
namespace {

constexpr uint32_t first_psn = 0xff'fffd; // Most tests see it wrap around.

ibv_wc next_completion(ibv_cq &queue, ibv_wc_status status, Where where) {
    ibv_wc completion{};
    int count = 0;
    wait_until([&] { return (count = ibv_poll_cq(&queue, 1, &completion)) != 0; }, "a completion",
               where);
    require(count == 1, "the poll to succeed", where);
    expect_eq(completion.status, status, where);
    return completion;
}

} // namespace

Bytes pattern(size_t size, uint64_t seed) {
    Bytes bytes(size);
    uint64_t state = (seed + 1) * 0x9e37'79b9'7f4a'7c15;
    for (uint8_t &byte : bytes) {
        state = state * 6'364'136'223'846'793'005 + 1;
        byte = static_cast<uint8_t>(state >> 56 | 1);
    }
    return bytes;
}

bool is_readable(int descriptor) {
    pollfd source{descriptor, POLLIN};
    return poll(&source, 1, 0) == 1;
}

Side::Side(const Options &chosen)
    : options(chosen), memory(chosen.memory), context(own(ibv_open_device(&device()))),
      pd(own(ibv_alloc_pd(context.get()))), mr(register_again(full_access)),
      channel(own(ibv_create_comp_channel(context.get()))), sends(make_cq()), receives(make_cq()) {
    if (options.shares_receives) {
        ibv_srq_init_attr attributes{.attr = {options.depth, 4}};
        srq = own(ibv_create_srq(pd.get(), &attributes));
    }
    qp = make_qp();
    require(ibv_query_port(context.get(), 1, &port_) == 0, "the port's attributes");
    // A RoCE port's second GID is its IPv4 address.
    gid_index_ = port_.link_layer == IBV_LINK_LAYER_ETHERNET ? 1 : 0;
    require(ibv_query_gid(context.get(), 1, gid_index_, &gid_) == 0, "the port's GID");
}

Owned<ibv_cq> Side::make_cq() {
    if (options.operations == 0)
        return own(ibv_create_cq(context.get(), options.completions, this, channel.get(), 0));
    ibv_cq_init_attr_ex attributes{.cqe = static_cast<uint32_t>(options.completions),
                                   .wc_flags = IBV_WC_STANDARD_FLAGS};
    return own(ibv_cq_ex_to_cq(ibv_create_cq_ex(context.get(), &attributes)));
}

Owned<ibv_qp> Side::make_qp() const {
    ibv_qp_init_attr_ex attributes{
        .send_cq = sends.get(),
        .recv_cq = receives.get(),
        .srq = srq.get(),
        .cap = {options.depth, options.depth, 4, 4, 256},
        .qp_type = options.type,
        .sq_sig_all = options.signals_all ? 1 : 0,
        .comp_mask = IBV_QP_INIT_ATTR_PD |
                     (options.operations != 0 ? unsigned{IBV_QP_INIT_ATTR_SEND_OPS_FLAGS} : 0U),
        .pd = pd.get(),
        .send_ops_flags = options.operations};
    return own(ibv_create_qp_ex(context.get(), &attributes));
}

Owned<ibv_mr> Side::register_again(unsigned access) {
    return own(ibv_reg_mr(pd.get(), memory.data(), memory.size(), access));
}

Card Side::card() const {
    return {gid_, port_.lid, qp->qp_num, {reinterpret_cast<uintptr_t>(memory.data()), mr->rkey}};
}

ibv_ah_attr Side::path_to(const Card &peer) const {
    if (!options.uses_gid && port_.link_layer == IBV_LINK_LAYER_INFINIBAND)
        return {.dlid = peer.lid, .port_num = 1};
    return {.grh = {.dgid = peer.gid, .sgid_index = gid_index_, .hop_limit = 1},
            .dlid = peer.lid,
            .is_global = 1,
            .port_num = 1};
}

void Side::to_init(ibv_qp *other) const {
    ibv_qp_attr values{.qp_state = IBV_QPS_INIT,
                       .qkey = usual_qkey,
                       .qp_access_flags = options.access,
                       .port_num = 1};
    const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                     (options.type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    require(ibv_modify_qp(other != nullptr ? other : qp.get(), &values, mask) == 0, "INIT");
}

void Side::to_rtr(const Card &peer, ibv_qp *other) const {
    ibv_qp_attr values{.qp_state = IBV_QPS_RTR,
                       .path_mtu = IBV_MTU_4096,
                       .rq_psn = first_psn,
                       .dest_qp_num = peer.qpn,
                       .ah_attr = path_to(peer),
                       .max_dest_rd_atomic = options.responder_resources,
                       .min_rnr_timer = options.min_rnr_timer};
    constexpr int reliable = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    const int mask = IBV_QP_STATE | (options.type == IBV_QPT_RC ? reliable : 0);
    require(ibv_modify_qp(other != nullptr ? other : qp.get(), &values, mask) == 0, "RTR");
}

void Side::to_rts(ibv_qp *other) const {
    ibv_qp_attr values{.qp_state = IBV_QPS_RTS,
                       .sq_psn = first_psn,
                       .max_rd_atomic = 4,
                       .timeout = options.timeout,
                       .retry_cnt = options.retry_cnt,
                       .rnr_retry = options.rnr_retry};
    constexpr int reliable =
        IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    const int mask = IBV_QP_STATE | IBV_QP_SQ_PSN | (options.type == IBV_QPT_RC ? reliable : 0);
    require(ibv_modify_qp(other != nullptr ? other : qp.get(), &values, mask) == 0, "RTS");
}

void Side::connect(const Card &peer, ibv_qp *other) const {
    to_init(other);
    to_rtr(peer, other);
    to_rts(other);
}

int Side::try_post(const Request &request, ibv_qp *other) const {
    List list = request.list;
    ibv_send_wr work{.wr_id = request.id,
                     .sg_list = list.data(),
                     .num_sge = static_cast<int>(list.size()),
                     .opcode = request.opcode,
                     .send_flags = request.flags};
    work.imm_data = request.immediate;
    const auto [address, key] = request.remote;
    if (options.type == IBV_QPT_UD)
        work.wr.ud = {request.path, request.qpn, request.qkey};
    else if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP || work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        work.wr.atomic = {address, request.compare_add, request.swap, key};
    else
        work.wr.rdma = {address, key};
    ibv_send_wr *refused = nullptr;
    return ibv_post_send(other != nullptr ? other : qp.get(), &work, &refused);
}

void Side::post(const Request &request, Where where) const {
    require(try_post(request) == 0, "the request to be posted", where);
}

int Side::try_receive(List list, uint64_t id) const {
    ibv_recv_wr work{id, nullptr, list.data(), static_cast<int>(list.size())};
    ibv_recv_wr *refused = nullptr;
    return srq ? ibv_post_srq_recv(srq.get(), &work, &refused)
               : ibv_post_recv(qp.get(), &work, &refused);
}

void Side::receive(List list, uint64_t id, Where where) const {
    require(try_receive(std::move(list), id) == 0, "the receive to be posted", where);
}

int Side::move_to(ibv_qp_state next) const {
    ibv_qp_attr values{.qp_state = next};
    return ibv_modify_qp(qp.get(), &values, IBV_QP_STATE);
}

ibv_qp_state Side::state() const {
    ibv_qp_attr values{};
    ibv_qp_init_attr initial{};
    require(ibv_query_qp(qp.get(), &values, IBV_QP_STATE, &initial) == 0, "the state");
    return values.qp_state;
}

void Side::await_state(ibv_qp_state wanted, Where where) const {
    wait_until([&] { return state() == wanted; }, "the queue pair to change its state", where);
}

ibv_wc Side::sent(ibv_wc_status status, Where where) const {
    return next_completion(*sends, status, where);
}

ibv_wc Side::received(ibv_wc_status status, Where where) const {
    return next_completion(*receives, status, where);
}

void Side::expect_no_completion(Where where) const {
    for (ibv_cq *queue : {sends.get(), receives.get()})
        if (ibv_wc completion{}; ibv_poll_cq(queue, 1, &completion) != 0)
            report_failure("expected no completion, but got " + text_of(completion.status), where);
}

ibv_async_event Side::expect_event(std::optional<ibv_event_type> type, Where where) const {
    ibv_async_event event{};
    if (type)
        wait_until([&] { return is_readable(context->async_fd); }, "an event", where);
    else if (!is_readable(context->async_fd))
        return event;
    require(ibv_get_async_event(context.get(), &event) == 0, "the event", where);
    ibv_ack_async_event(&event);
    if (event.event_type != type)
        report_failure("did not expect the event " + text_of(event.event_type), where);
    return event;
}

ibv_sge Side::part(size_t offset, uint32_t length) const {
    return {reinterpret_cast<uintptr_t>(memory.data()) + offset, length, mr->lkey};
}

void Side::put(size_t offset, const Bytes &bytes) {
    std::ranges::copy(bytes, memory.data() + offset);
}

Bytes Side::get(size_t offset, size_t length) const {
    return {memory.data() + offset, memory.data() + offset + length};
}

uint64_t &Side::word(size_t offset) {
    return *reinterpret_cast<uint64_t *>(&memory.at(offset));
}

bool Side::is_untouched() const {
    return memory == Bytes(memory.size());
}

} // namespace softhfi::rules
