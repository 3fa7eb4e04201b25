// The functions that make an id's queues. Destroying a queue waits for the program to acknowledge
// its events, so these call the verbs without the manager's lock.
#include "prov/clients/rdmacm/entry.hpp"

#include <cstring>
#include <rdma/rdma_verbs.h>

namespace softhfi::rdmacm {
namespace {

template <class T> T *made(T *object) {
    if (object == nullptr)
        verbs::refuse(errno, "the id's queue cannot be made");
    return object;
}

void destroy_completions(ibv_cq *&queue, ibv_comp_channel *&channel) {
    if (queue != nullptr && ibv_destroy_cq(queue) == 0)
        queue = nullptr;
    if (channel != nullptr && ibv_destroy_comp_channel(channel) == 0)
        channel = nullptr;
}

void destroy_completions(rdma_cm_id &id) {
    if (id.send_cq == id.recv_cq)
        id.send_cq = nullptr;
    if (id.send_cq_channel == id.recv_cq_channel)
        id.send_cq_channel = nullptr;
    destroy_completions(id.send_cq, id.send_cq_channel);
    destroy_completions(id.recv_cq, id.recv_cq_channel);
}

// The program's completion queue, or else the id's own, which is made at need.
ibv_cq *completions_for(rdma_cm_id &id, ibv_cq *given, uint32_t depth, ibv_cq *&own,
                        ibv_comp_channel *&channel) {
    if (given == nullptr && own == nullptr) {
        channel = made(ibv_create_comp_channel(id.verbs));
        own = made(ibv_create_cq(id.verbs, static_cast<int>(std::max(depth, 1U)), &id, channel, 0));
    }
    verbs::require(given == nullptr || own == nullptr || given == own, EINVAL,
                   "the id already has another completion queue");
    return given != nullptr ? given : own;
}

ibv_pd *domain_for(const rdma_cm_id *id, ibv_pd *given) {
    verbs::require(id != nullptr && id->verbs != nullptr, EINVAL, "the id has no device yet");
    verbs::require(given == nullptr || given->context == id->verbs, EINVAL,
                   "the protection domain is not of the id's context");
    return given != nullptr ? given : id->pd;
}

// A datagram queue pair has no peer to wait for, so it goes all the way to RTS.
void initialise(rdma_cm_id &id, ibv_qp *pair) {
    for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        ibv_qp_attr attributes{.qp_state = next};
        int mask = 0;
        if (rdma_init_qp_attr(&id, &attributes, &mask) != 0 ||
            ibv_modify_qp(pair, &attributes, mask) != 0)
            verbs::refuse(errno, "the queue pair does not suit the id's port space");
        if (id.qp_type != IBV_QPT_UD)
            return;
    }
}

// A caller's structure may end before the members that its mask does not name, so it is changed
// in place.
void create_pair(rdma_cm_id &id, ibv_qp_init_attr_ex &attributes) {
    ibv_qp *pair = nullptr;
    ibv_cq *const given_send = attributes.send_cq, *const given_receive = attributes.recv_cq;
    try {
        if (attributes.srq == nullptr)
            attributes.srq = id.srq;
        ibv_srq_attr shared{};
        if (attributes.srq != nullptr)
            ibv_query_srq(attributes.srq, &shared);
        attributes.send_cq = completions_for(id, given_send, attributes.cap.max_send_wr, id.send_cq,
                                             id.send_cq_channel);
        attributes.recv_cq =
            completions_for(id, given_receive, std::max(attributes.cap.max_recv_wr, shared.max_wr),
                            id.recv_cq, id.recv_cq_channel);
        pair = made(ibv_create_qp_ex(id.verbs, &attributes));
        initialise(id, pair);
    } catch (const std::exception &) {
        if (pair != nullptr)
            ibv_destroy_qp(pair);
        destroy_completions(id);
        attributes.send_cq = given_send;
        attributes.recv_cq = given_receive;
        throw;
    }
    id.pd = pair->pd;
    id.qp = pair;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED int rdma_init_qp_attr(rdma_cm_id *handle, ibv_qp_attr *attributes, int *mask) {
    return call_id(handle, [&](Id &id) { *mask = id.attributes_for(*attributes); });
}

EXPORTED int rdma_create_qp_ex(rdma_cm_id *id, ibv_qp_init_attr_ex *attributes) {
    return call([&] {
        const bool names_domain = (attributes->comp_mask & IBV_QP_INIT_ATTR_PD) != 0;
        attributes->pd = domain_for(id, names_domain ? attributes->pd : nullptr);
        attributes->comp_mask |= IBV_QP_INIT_ATTR_PD;
        verbs::require(id->qp == nullptr, EINVAL, "the id already has a queue pair");
        create_pair(*id, *attributes);
    });
}

EXPORTED int rdma_create_qp(rdma_cm_id *id, ibv_pd *pd, ibv_qp_init_attr *attributes) {
    ibv_qp_init_attr_ex extended{};
    std::memcpy(&extended, attributes, sizeof *attributes);
    extended.comp_mask = IBV_QP_INIT_ATTR_PD;
    extended.pd = pd;
    const int result = rdma_create_qp_ex(id, &extended);
    std::memcpy(attributes, &extended, sizeof *attributes);
    return result;
}

EXPORTED void rdma_destroy_qp(rdma_cm_id *handle) {
    ibv_qp *pair = nullptr;
    if (call_id(handle, [&](Id &id) { pair = std::exchange(id.qp, nullptr); }) != 0)
        return;
    if (pair != nullptr)
        ibv_destroy_qp(pair);
    destroy_completions(*handle);
}

EXPORTED int rdma_create_srq_ex(rdma_cm_id *id, ibv_srq_init_attr_ex *attributes) {
    return call([&] {
        verbs::require((attributes->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0, EINVAL,
                       "a shared receive queue needs a type");
        const bool names_domain = (attributes->comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0;
        attributes->pd = domain_for(id, names_domain ? attributes->pd : nullptr);
        attributes->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
        verbs::require(id->srq == nullptr, EINVAL, "the id already has a shared receive queue");
        id->srq = made(ibv_create_srq_ex(id->verbs, attributes));
    });
}

EXPORTED int rdma_create_srq(rdma_cm_id *id, ibv_pd *pd, ibv_srq_init_attr *attributes) {
    ibv_srq_init_attr_ex extended{attributes->srq_context, attributes->attr,
                                  IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD, IBV_SRQT_BASIC,
                                  pd};
    const int result = rdma_create_srq_ex(id, &extended);
    attributes->attr = extended.attr;
    return result;
}

EXPORTED void rdma_destroy_srq(rdma_cm_id *id) {
    if (id->srq != nullptr && ibv_destroy_srq(id->srq) == 0)
        id->srq = nullptr;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace softhfi::rdmacm
