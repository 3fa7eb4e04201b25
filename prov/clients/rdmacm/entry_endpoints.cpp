// The functions that go from a host's name to a synchronous id with a queue pair.
#include "prov/clients/rdmacm/entry.hpp"

#include <cstring>
#include <netdb.h>
#include <rdma/rdma_verbs.h>

namespace softhfi::rdmacm {
namespace {

struct AddressInfo : rdma_addrinfo {
    void set_source(const sockaddr *address, socklen_t size) {
        ai_src_addr = keep(source, address, ai_src_len = size);
    }
    void set_destination(const sockaddr *address, socklen_t size) {
        ai_dst_addr = keep(destination, address, ai_dst_len = size);
    }

    static sockaddr *keep(sockaddr_storage &place, const sockaddr *address, socklen_t size) {
        verbs::require(address != nullptr && size <= sizeof place, EINVAL,
                       "a hint's address does not agree with its length");
        return static_cast<sockaddr *>(std::memcpy(&place, address, size));
    }

    sockaddr_storage source, destination;
};

// Returns what getaddrinfo() does.
int look_up(const char *node, const char *service, AddressInfo &info) {
    const bool is_passive = (info.ai_flags & RAI_PASSIVE) != 0;
    const addrinfo hints{.ai_flags = (is_passive ? AI_PASSIVE : 0) |
                                     ((info.ai_flags & RAI_NUMERICHOST) != 0 ? AI_NUMERICHOST : 0),
                         .ai_family = info.ai_family,
                         .ai_socktype = info.ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM};
    addrinfo *list = nullptr;
    if (const int error = getaddrinfo(node, service, &hints, &list); error != 0)
        return error;
    // A name with both kinds of address gets IPv4's, as the wildcard does, so that the two meet.
    const addrinfo *chosen = list;
    while (chosen != nullptr && chosen->ai_family != AF_INET)
        chosen = chosen->ai_next;
    chosen = chosen != nullptr ? chosen : list;
    info.ai_family = chosen->ai_family;
    if (is_passive)
        info.set_source(chosen->ai_addr, chosen->ai_addrlen);
    else
        info.set_destination(chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(list);
    return 0;
}

int prepare_to_listen(rdma_cm_id *handle, const rdma_addrinfo &info, ibv_pd *pd,
                      const ibv_qp_init_attr *attributes) {
    return call_id(handle, [&](Id &id) {
        id.bind(name_of(info.ai_src_addr));
        if (pd != nullptr)
            id.pd = pd;
        if (attributes != nullptr)
            id.pair_for_requests.emplace(*attributes).qp_type = id.qp_type;
    });
}

int prepare_to_connect(rdma_cm_id *id, const rdma_addrinfo &info, ibv_pd *pd,
                       ibv_qp_init_attr *attributes) {
    if (rdma_resolve_addr(id, info.ai_src_addr, info.ai_dst_addr, 0) != 0 ||
        rdma_resolve_route(id, 0) != 0)
        return -1;
    if (attributes == nullptr)
        return 0;
    attributes->qp_type = id->qp_type;
    return rdma_create_qp(id, pd, attributes);
}

int abandon(rdma_cm_id *id) {
    const int error = errno;
    rdma_destroy_ep(id);
    errno = error;
    return -1;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED int rdma_getaddrinfo(const char *node, const char *service, const rdma_addrinfo *hints,
                              rdma_addrinfo **result) {
    int error = 0;
    const int status = call([&] {
        const bool has_name = node != nullptr || service != nullptr;
        verbs::require(has_name || hints != nullptr, EINVAL, "there is nothing to look up");
        const rdma_addrinfo wanted = hints != nullptr ? *hints : rdma_addrinfo{};
        constexpr int from_subnet_administrator = 0x10; // RAI_SA, which older headers lack
        verbs::require(wanted.ai_family != AF_IB &&
                           (wanted.ai_flags & from_subnet_administrator) == 0,
                       EOPNOTSUPP, "AF_IB is not supported");
        const bool datagrams =
            wanted.ai_qp_type == IBV_QPT_UD || wanted.ai_port_space == RDMA_PS_UDP;
        auto info = std::make_unique<AddressInfo>(AddressInfo{
            {wanted.ai_flags, wanted.ai_family, wanted.ai_qp_type, wanted.ai_port_space}});
        if (info->ai_qp_type == 0)
            info->ai_qp_type = datagrams ? IBV_QPT_UD : IBV_QPT_RC;
        if (info->ai_port_space == 0)
            info->ai_port_space = datagrams ? RDMA_PS_UDP : RDMA_PS_TCP;
        if (wanted.ai_src_len != 0)
            info->set_source(wanted.ai_src_addr, wanted.ai_src_len);
        if (has_name)
            error = look_up(node, service, *info);
        else if (wanted.ai_dst_len != 0)
            info->set_destination(wanted.ai_dst_addr, wanted.ai_dst_len);
        if (error == 0)
            *result = info.release();
    });
    return status != 0 ? status : error;
}

EXPORTED void rdma_freeaddrinfo(rdma_addrinfo *info) {
    while (info != nullptr)
        delete static_cast<AddressInfo *>(std::exchange(info, info->ai_next));
}

EXPORTED int rdma_create_ep(rdma_cm_id **result, rdma_addrinfo *info, ibv_pd *pd,
                            ibv_qp_init_attr *attributes) {
    rdma_cm_id *id = nullptr;
    if (is_hidden_from(__builtin_return_address(0)) ||
        rdma_create_id(nullptr, &id, nullptr, static_cast<rdma_port_space>(info->ai_port_space)) !=
            0)
        return -1;
    if (info->ai_qp_type != 0 && info->ai_qp_type != id->qp_type) {
        verbs::explain("RDMA_PS_TCP is for RC, and RDMA_PS_UDP for UD");
        errno = EOPNOTSUPP;
        return abandon(id);
    }
    if (((info->ai_flags & RAI_PASSIVE) != 0 ? prepare_to_listen(id, *info, pd, attributes)
                                             : prepare_to_connect(id, *info, pd, attributes)) != 0)
        return abandon(id);
    *result = id;
    return 0;
}

EXPORTED void rdma_destroy_ep(rdma_cm_id *id) {
    rdma_destroy_qp(id);
    rdma_destroy_srq(id);
    rdma_destroy_id(id);
}

EXPORTED int rdma_get_request(rdma_cm_id *listener, rdma_cm_id **result) {
    std::optional<ibv_qp_init_attr> attributes;
    rdma_cm_event *event = nullptr;
    if (call_id(listener,
                [&](Id &id) {
                    verbs::require(id.is_synchronous() && id.is_listening(), EINVAL,
                                   "the id is not a synchronous listener");
                    attributes = id.pair_for_requests;
                }) != 0 ||
        rdma_get_cm_event(listener->channel, &event) != 0)
        return -1;
    rdma_cm_id *const id = event->id;
    id->event = event;
    if (attributes && rdma_create_qp(id, listener->pd, &*attributes) != 0)
        return abandon(id);
    *result = id;
    return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace softhfi::rdmacm
