#pragma once

#include "prov/clients/verbs/buffer.hpp"
#include "prov/clients/verbs/domain.hpp"
#include "prov/clients/verbs/operation.hpp"

#include <deque>
#include <map>
#include <vector>

namespace softhfi::verbs {

// The device's one port, which is all of its use of libfabric. It sends from its first endpoint,
// and opens more only to have more numbers for queue pairs.
class Port {
    class Outgoing; // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.

public:
    class Client {
    public:
        virtual void arrived(size_t endpoint, Envelope envelope, Bytes body) = 0;

    protected:
        ~Client() = default;
    };

    // An endpoint of another process, or of this one.
    struct Peer {
        fi_addr_t address = FI_ADDR_NOTAVAIL;
        std::deque<Outgoing *> backlog; // for which the provider has had no room
        unsigned failures = 0;          // how many messages it could not deliver
        uint32_t next_serial = 0;
        bool is_new = true;
    };

    // The way to a queue pair.
    struct Route {
        Peer *peer = nullptr;
        uint8_t place = 0;
    };

    explicit Port(Client &client);
    Port(const Port &) = delete;
    Port &operator=(const Port &) = delete;
    ~Port();

    [[nodiscard]] const Gid &host() const noexcept { return host_; }
    [[nodiscard]] size_t endpoint_count() const noexcept { return endpoints_.size(); }
    [[nodiscard]] uint16_t port_of(size_t endpoint) const noexcept;
    void open_endpoint();

    Route route_to(const Gid &host, uint32_t qpn);

    // Copies the message, and never waits. If it cannot be delivered, it is lost. Only the loss of
    // a probe is sure to be counted among the peer's failures.
    void send(Route route, Envelope envelope, Bytes head = {}, const Buffer &payload = {});

    // Lets peers read and write some memory, from offset 0, until the result is closed.
    Open<fid_mr> expose(const iovec &memory);

    // Starts to read or write what a peer has exposed, and returns libfabric's result.
    ssize_t transfer(bool writes, const Peer &peer, uint64_t key, uint64_t offset,
                     std::span<std::byte> memory, Operation &operation) noexcept;

    // Hands some of what has arrived to the client. True if anything had.
    bool progress();
    [[nodiscard]] bool has_backlog() const noexcept { return !backlogged_.empty(); }

    // If this is true, descriptor() becomes readable when there is more to do.
    bool may_sleep() noexcept;
    [[nodiscard]] int descriptor() const noexcept { return descriptor_; }

private:
    class Endpoint;

    bool try_send(Outgoing &message) noexcept;
    void send_backlogs() noexcept;
    void post_receives() noexcept;
    bool read_completions();

    Client &client_;
    Domain domain_;
    Open<fid_cq> completions_;
    Open<fid_av> addresses_;
    int descriptor_ = -1;
    std::map<EndpointName, Peer> peers_;
    std::vector<Peer *> backlogged_;
    std::vector<std::unique_ptr<Outgoing>> outgoing_;
    std::vector<Outgoing *> spare_;
    std::vector<std::unique_ptr<Endpoint>> endpoints_;
    fid_ep *sender_ = nullptr;
    Gid host_{};
    uint64_t last_key_ = 0;
};

} // namespace softhfi::verbs
