#pragma once

#include "prov/ofi/completion_queue.hpp"
#include "prov/ofi/connection.hpp"
#include "prov/ofi/counter.hpp"

#include <rdma/fi_endpoint.h>

namespace softhfi::ofi {

class Multicast;

// A shared transmit context holds no state, since endpoints have no transmit queues to share.
class SharedTransmit final : public Object {
public:
    SharedTransmit(Domain &parent, void *context);

    Handle<fid_stx> handle;
    const Held<Domain> domain;
};

// Any object that has a fid_ep. Its libfabric class decides which parts it has:
//
//   endpoint               an EndpointCore, and both sides, on receive context 0
//   scalable endpoint      an EndpointCore only
//   transmit context       the sending side, on its parent's core
//   receive context        the receiving side, on one of that core's contexts
//   shared receive context the receiving side, with a matcher that several cores feed
//
// An alias is a second fid_ep with other default flags.
class Endpoint final : public Object {
public:
    enum Role : uint8_t { send, write, read, receive, remote_write, remote_read, role_count };

    Endpoint(Domain &parent, size_t fid_class, const fi_info *info, void *context);
    Endpoint(Endpoint &scalable, size_t fid_class, int index, std::optional<uint64_t> op_flags,
             void *context);
    Endpoint(Domain &parent, const fi_rx_attr *attributes, void *context);
    Endpoint(Endpoint &original, uint64_t flags);
    ~Endpoint() override;

    // The psm options of an operation that has this role and these libfabric flags.
    [[nodiscard]] uint32_t options_for(Role role, uint64_t flags) const noexcept;
    void enable(); // needs the gate
    // Waits, for a bounded time, until no transfer uses a buffer that was given to this endpoint.
    bool wait_until_idle();
    [[nodiscard]] bool shares_matcher() const noexcept { return bool(shared_receive_); }
    ssize_t cancel(void *context);
    void get_option(int name, void *value, size_t *size) const;
    void set_option(int name, const void *value, size_t size);

    Handle<fid_ep> handle;
    const Held<Domain> domain;

    // The fields that the fast paths read. `peers` is empty, and `matcher` null, unless they may be
    // used.
    const std::vector<psm::Peer *> *peers = &no_peers();
    psm::Engine *engine = nullptr;
    psm::Matcher *matcher = nullptr;
    uint64_t address_mask = ~uint64_t{0}; // 0 when connected, which makes every address index 0
    bool directed = false;
    bool by_trigger = false;   // FI_TRIGGER is among the default flags
    uint32_t send_options = 0; // under the default flags
    uint32_t receive_options = 0;
    std::array<psm::Sink *, receive + 1> sinks{};

    uint64_t tx_flags = 0;
    uint64_t rx_flags = 0;
    EndpointCore *core = nullptr;
    Held<EventQueue> events;
    std::unique_ptr<Connection> connection; // for FI_EP_MSG
    std::vector<Multicast *> groups;

private:
    // Gives receives their source addresses, for FI_SOURCE.
    struct SourceResolver final : psm::CompletionHandler {
        void count(psm::Request &ended) noexcept override;

        EndpointCore *core = nullptr;
        psm::CompletionHandler *next = nullptr;
    };

    static const std::vector<psm::Peer *> &no_peers() noexcept;

    [[nodiscard]] size_t fid_class() const noexcept { return handle.fid.fid.fclass; }
    [[nodiscard]] bool transmits() const noexcept {
        return fid_class() == FI_CLASS_EP || fid_class() == FI_CLASS_TX_CTX;
    }
    [[nodiscard]] bool receives() const noexcept {
        return fid_class() != FI_CLASS_SEP && fid_class() != FI_CLASS_TX_CTX;
    }

    void set_up(const fi_info &info);
    void set_default_flags(uint64_t tx, uint64_t rx);
    void set_flags_of_side(uint64_t flags);
    void follow(const Endpoint &original) noexcept;
    void close() override;
    void bind(fid &other, uint64_t flags) override;
    void bind_queue(CompletionQueue &queue, uint64_t flags);
    void bind_counter(Counter &counter, uint64_t flags);
    void inherit_bindings(const Endpoint &parent);
    void control(int command, void *argument) override;
    void enable_receiving();
    void follow_first_sharer() noexcept;

    bool enabled_ = false;
    uint64_t caps_ = 0;
    uint64_t orders_ = 0;
    unsigned index_ = 0;                     // of its context
    std::array<size_t, 2> context_counts_{}; // a scalable endpoint's: transmit, receive
    std::array<uint32_t, 2> contexts_open_{};
    size_t min_multi_recv_ = 64;
    bool tx_selective_ = false;
    bool rx_selective_ = false;
    Held<CompletionQueue> tx_queue_;
    Held<CompletionQueue> rx_queue_;
    std::array<Held<Counter>, role_count> counters_;
    SourceResolver receive_resolver_;
    SourceResolver access_resolver_;
    Held<Endpoint> original_;
    std::vector<Endpoint *> aliases_;
    Held<Endpoint> scalable_;
    Held<SharedTransmit> shared_transmit_;
    Held<Endpoint> shared_receive_;
    std::vector<Endpoint *> sharers_; // of a shared receive context
    psm::Sink shared_sink_;
    std::unique_ptr<psm::Matcher> shared_matcher_;
    std::unique_ptr<EndpointCore> own_core_;
};

} // namespace softhfi::ofi
