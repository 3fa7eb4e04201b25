// Both ends of a connection, in one process. The tests use librdmacm's interface and nothing else.
#pragma once

#include <array>
#include <criterion/criterion.h>
#include <rdma/rdma_verbs.h>
#include <string>

#define OK(call) cr_assert_eq(call, 0, "%s: errno %d", #call, errno)
#define FAILS(call, code)                                                                          \
    do {                                                                                           \
        errno = 0;                                                                                 \
        cr_assert_eq(call, -1, "%s", #call);                                                       \
        cr_assert_eq(errno, code, "%s: errno %d", #call, errno);                                   \
    } while (false)

namespace softhfi::test {

constexpr int no_listener = 8, rejected_by_program = 28;

struct Address {
    Address(const char *host, uint16_t port);
    operator sockaddr *() { return reinterpret_cast<sockaddr *>(&storage); }

    sockaddr_storage storage{};
};

std::string text_of(const sockaddr *address); // "HOST PORT"
uint16_t port_of(rdma_cm_id *id);

// A copy of an event that has been acknowledged.
struct Seen : rdma_cm_event {
    std::string data;
};

bool is_readable(const rdma_event_channel *channel, int timeout_ms = 0);
Seen next(rdma_event_channel *channel, rdma_cm_event_type type, int status = 0);

std::string padded(std::string text, size_t size);
rdma_conn_param carrying(const std::string &data);
ibv_qp_init_attr small_pair(ibv_qp_type type);
void give_pair(rdma_cm_id *id);
ibv_qp_attr attributes_of(ibv_qp *qp);
// Sends a message, and checks that it arrives. Both ids have their own completion queues.
void check_send(rdma_cm_id *from, rdma_cm_id *to);

// These ids each get a channel of their own.
rdma_cm_id *fresh(rdma_port_space space = RDMA_PS_TCP);
rdma_cm_id *listening(const char *host = "0.0.0.0", rdma_port_space space = RDMA_PS_TCP);
rdma_cm_id *resolved(uint16_t port, const char *host = "127.0.0.1",
                     rdma_port_space space = RDMA_PS_TCP);

struct Ends {
    rdma_cm_id *listener = listening();
    rdma_cm_id *active = resolved(port_of(listener));
    rdma_cm_id *passive = nullptr;

    Seen request(rdma_conn_param parameters = carrying(""));
    void connect();
};

} // namespace softhfi::test
