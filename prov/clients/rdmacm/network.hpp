// The provider's connected endpoints, as carriers of messages. The caller holds the manager's lock.
#pragma once

#include "prov/clients/rdmacm/message.hpp"
#include "prov/clients/verbs/domain.hpp"

#include <map>
#include <rdma/fi_endpoint.h>
#include <utility>
#include <vector>

namespace softhfi::rdmacm {

class Link;
class Listener;
class Request;

class Network {
public:
    // The owner of a listener or a link.
    class Client {
    public:
        virtual void requested(std::unique_ptr<Request> request, const Message &message) = 0;
        virtual void received(const Message &message) = 0;
        virtual void delivered(Kind kind) = 0;
        virtual void lost(int error) = 0;

    protected:
        ~Client() = default;
    };

    // A close waits for the peer, so endpoints that are finished with are left for whoever next
    // gives up the lock.
    using Retired = std::vector<std::shared_ptr<void>>;

    Network();

    void progress(); // tells the clients all that has happened
    [[nodiscard]] bool may_sleep();
    [[nodiscard]] std::array<int, 2> descriptors() const noexcept { return descriptors_; }
    Retired take_retired() noexcept { return std::exchange(retired_, {}); }

private:
    friend Link;
    friend Listener;

    void read_completions();
    bool read_event();
    void read_refusal();
    [[nodiscard]] Link *link_at(const fid *endpoint) const noexcept;

    verbs::Domain domain_;
    verbs::Open<fid_eq> events_;
    verbs::Open<fid_cq> completions_;
    std::array<int, 2> descriptors_{};
    // The queues may still name endpoints that have been retired, so names are only looked up.
    std::map<const fid *, Listener *> listeners_;
    std::map<const fid *, Link *> links_;
    std::map<uintptr_t, Link *> links_by_serial_;
    uintptr_t links_made_ = 0;
    Retired retired_;
};

// A port of the device. It lasts until its requests have been answered.
class Listener : public std::enable_shared_from_this<Listener> {
public:
    Listener(Network &network, const verbs::EndpointName &name);
    Listener(const Listener &) = delete;
    Listener &operator=(const Listener &) = delete;
    ~Listener();

    [[nodiscard]] fid_pep *get() const noexcept { return endpoint_.get(); }
    [[nodiscard]] uint16_t port() const;

    Network::Client *client = nullptr; // Without one, requests are rejected.

private:
    Network &network_;
    std::shared_ptr<fid_pep> endpoint_;
};

// A request for a connection. It is rejected if it ends without an answer.
class Request {
public:
    Request(std::shared_ptr<Listener> listener, verbs::Info info) noexcept
        : listener_(std::move(listener)), info_(std::move(info)) {}
    Request(const Request &) = delete;
    Request &operator=(const Request &) = delete;
    ~Request();

    void answer(const Message &message) noexcept; // and makes no connection

    Reason reason = Reason::no_listener;

private:
    friend Link;

    std::shared_ptr<Listener> listener_;
    verbs::Info info_; // null once it has been answered
};

// One end of a connection.
class Link {
public:
    Link(Network &network, Network::Client &client, const Gid &host);
    Link(Network &network, Network::Client &client, Request &request);
    Link(const Link &) = delete;
    Link &operator=(const Link &) = delete;
    ~Link();

    [[nodiscard]] uint16_t port() const;
    void connect(const verbs::EndpointName &listener, const Message &request);
    void accept(const Message &reply);
    void send(const Message &message);

private:
    friend Network;

    static constexpr size_t messages_each_way = 2;
    static constexpr size_t slots = 2 * messages_each_way;

    struct Endpoint {
        std::array<Message, slots> messages; // those received, and then those sent
        verbs::Open<fid_ep> handle;
    };

    void open(fi_info *info);
    void enable();
    [[nodiscard]] fid_ep *get() const noexcept { return endpoint_->handle.get(); }
    [[nodiscard]] void *context_of(size_t slot) const noexcept;
    void completed(size_t slot, bool succeeded);

    Network &network_;
    Network::Client &client_;
    const uintptr_t serial_ = ++network_.links_made_;
    std::shared_ptr<Endpoint> endpoint_ = std::make_shared<Endpoint>();
    const bool accepts_ = false;
    size_t sent_ = 0;
};

} // namespace softhfi::rdmacm
