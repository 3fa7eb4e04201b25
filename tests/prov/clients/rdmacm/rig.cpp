#include "tests/prov/clients/rdmacm/rig.hpp"

#include <netdb.h>
#include <poll.h>

namespace softhfi::test {

Address::Address(const char *host, uint16_t port) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST};
    addrinfo *found = nullptr;
    OK(getaddrinfo(host, std::to_string(port).c_str(), &hints, &found));
    memcpy(&storage, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
}

std::string text_of(const sockaddr *address) {
    std::array<char, 64> host{}, port{};
    OK(getnameinfo(address, sizeof(sockaddr_in6), host.data(), host.size(), port.data(),
                   port.size(), NI_NUMERICHOST | NI_NUMERICSERV));
    return std::string(host.data()) + ' ' + port.data();
}

uint16_t port_of(rdma_cm_id *id) {
    return ntohs(rdma_get_src_port(id));
}

bool is_readable(const rdma_event_channel *channel, int timeout_ms) {
    pollfd source{channel->fd, POLLIN};
    return poll(&source, 1, timeout_ms) == 1;
}

Seen next(rdma_event_channel *channel, rdma_cm_event_type type, int status) {
    cr_assert(is_readable(channel, 30'000), "no %s came", rdma_event_str(type));
    rdma_cm_event *event = nullptr;
    OK(rdma_get_cm_event(channel, &event));
    cr_assert(event->event == type && event->status == status, "%s (%d) came for %s (%d)",
              rdma_event_str(event->event), event->status, rdma_event_str(type), status);
    Seen seen{*event};
    if (const rdma_conn_param &given = event->param.conn; given.private_data != nullptr)
        seen.data.assign(static_cast<const char *>(given.private_data), given.private_data_len);
    OK(rdma_ack_cm_event(event));
    return seen;
}

std::string padded(std::string text, size_t size) {
    text.resize(size);
    return text;
}

rdma_conn_param carrying(const std::string &data) {
    return {.private_data = data.empty() ? nullptr : data.data(),
            .private_data_len = static_cast<uint8_t>(data.size()),
            .retry_count = 7,
            .rnr_retry_count = 7};
}

ibv_qp_init_attr small_pair(ibv_qp_type type) {
    return {.cap = {4, 4, 1, 1, 64}, .qp_type = type, .sq_sig_all = 1};
}

void give_pair(rdma_cm_id *id) {
    ibv_qp_init_attr attributes = small_pair(id->qp_type);
    OK(rdma_create_qp(id, nullptr, &attributes));
}

ibv_qp_attr attributes_of(ibv_qp *qp) {
    ibv_qp_attr attributes{};
    ibv_qp_init_attr initial{};
    OK(ibv_query_qp(qp, &attributes, ~0, &initial));
    return attributes;
}

void check_send(rdma_cm_id *from, rdma_cm_id *to) {
    std::array<char, 8> sent{"a ping"}, received{};
    ibv_mr *const region = rdma_reg_msgs(to, received.data(), received.size());
    OK(rdma_post_recv(to, nullptr, received.data(), received.size(), region));
    OK(rdma_post_send(from, nullptr, sent.data(), sent.size(), nullptr, IBV_SEND_INLINE));
    ibv_wc completion{};
    cr_assert(rdma_get_send_comp(from, &completion) == 1 && completion.status == IBV_WC_SUCCESS);
    cr_assert(rdma_get_recv_comp(to, &completion) == 1 && completion.status == IBV_WC_SUCCESS);
    cr_assert(received == sent);
    OK(rdma_dereg_mr(region));
}

rdma_cm_id *fresh(rdma_port_space space) {
    rdma_event_channel *const channel = rdma_create_event_channel();
    cr_assert_not_null(channel, "there is no device: run this under softhfi run --verbs");
    rdma_cm_id *id = nullptr;
    OK(rdma_create_id(channel, &id, channel, space));
    return id;
}

rdma_cm_id *listening(const char *host, rdma_port_space space) {
    rdma_cm_id *const id = fresh(space);
    OK(rdma_bind_addr(id, Address(host, 0)));
    OK(rdma_listen(id, 8));
    return id;
}

rdma_cm_id *resolved(uint16_t port, const char *host, rdma_port_space space) {
    rdma_cm_id *const id = fresh(space);
    OK(rdma_resolve_addr(id, nullptr, Address(host, port), 1000));
    cr_assert_eq(next(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED).id, id);
    OK(rdma_resolve_route(id, 1000));
    cr_assert_eq(next(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED).id, id);
    return id;
}

Seen Ends::request(rdma_conn_param parameters) {
    OK(rdma_connect(active, &parameters));
    Seen seen = next(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
    passive = seen.id;
    return seen;
}

void Ends::connect() {
    give_pair(active);
    request();
    give_pair(passive);
    OK(rdma_accept(passive, nullptr));
    next(active->channel, RDMA_CM_EVENT_ESTABLISHED);
    next(passive->channel, RDMA_CM_EVENT_ESTABLISHED);
}

} // namespace softhfi::test
