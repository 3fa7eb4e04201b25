#pragma once

#include "tests/support/queue.hpp"
#include "tests/support/statistics.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

namespace softhfi::test {

// Sends and receives on an endpoint or context that someone else opened.
class Messenger {
public:
    Messenger(Domain &domain, Queue &queue, fid_ep *ep)
        : domain_(&domain), queue_(&queue), ep_(ep) {}

    [[nodiscard]] fid_ep *ep() const { return ep_; }
    [[nodiscard]] Domain &domain() const { return *domain_; }
    [[nodiscard]] Queue &queue() const { return *queue_; }
    [[nodiscard]] fid_cq *cq() const { return queue_->cq; }
    [[nodiscard]] fi_addr_t address_of(const Name &peer) const { return domain_->address_of(peer); }

    // An operation whose buffer holds the message's bytes, for a test that makes the call itself.
    [[nodiscard]] Operation &prepare(const Message &message) const;

    // These post through fi_[t]sendmsg and fi_[t]recvmsg, waiting only while -FI_EAGAIN lasts.
    Operation &send(const Name &to, const Message &message, Where where = Where()) const;
    Operation &send(fi_addr_t to, const Message &message, Where where = Where()) const;
    Operation &receive(const Receive &receive, Where where = Where()) const;
    // A receive that fits the message exactly.
    Operation &receive_for(const Message &message, Where where = Where()) const;
    // Posts such a receive, and waits for the message.
    void expect(const Message &message, Where where = Where()) const;
    // Sends, and waits for the completion.
    void deliver(const Name &to, const Message &message, Where where = Where()) const;

    // One attempt, with its result.
    ssize_t try_send(Operation &prepared, fi_addr_t to, const Message &message) const;
    ssize_t try_receive(Operation &prepared, const Receive &receive) const;

protected:
    void adopt(fid_ep *ep) { ep_ = ep; }

private:
    Domain *domain_;
    Queue *queue_;
    fid_ep *ep_;
};

// What an Endpoint must have before its Messenger can be made.
struct EndpointParts {
    std::optional<Domain> own_domain;
    std::optional<Queue> own_queue;
    Owned<fid_ep> handle;

    explicit EndpointParts(const Options &options);
    explicit EndpointParts(Domain &shared);
    EndpointParts() = default;
};

// An enabled endpoint. It converts to its name, so `alice.send(bob, ...)` works.
class Endpoint : private EndpointParts, public Messenger {
public:
    explicit Endpoint(const Options &options = {}); // in a domain of its own
    explicit Endpoint(Domain &shared);              // with a queue of its own
    Endpoint(Domain &shared, Queue &shared_queue, fi_info *info = nullptr);

    void enable();
    [[nodiscard]] fid *id() const { return handle.id(); }
    [[nodiscard]] const Name &name() const { return name_; }
    operator const Name &() const { return name_; }

    int try_close() { return handle.close(); }
    Statistics close(Where where = Where());

private:
    void open(fi_info *info);

    Name name_;
};

// Moves one message, and checks both completions and every byte.
void transfer(const Endpoint &from, const Endpoint &to, const Message &message = {},
              Where where = Where());

// Returns once `to` has seen all that `from` has sent it, since messages keep their order.
void flush(const Endpoint &from, const Endpoint &to, Where where = Where());

} // namespace softhfi::test
