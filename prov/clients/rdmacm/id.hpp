#pragma once

#include "prov/clients/rdmacm/addresses.hpp"
#include "prov/clients/rdmacm/manager.hpp"
#include "prov/clients/rdmacm/path.hpp"

#include <span>

namespace softhfi::rdmacm {

// An rdma_cm_id. id.cpp has its addresses and options, id_connection.cpp its side of the exchange
// in message.hpp, and id_events.cpp the way its events reach the program. The caller holds the
// manager's lock.
class Id final : public rdma_cm_id, Network::Client {
public:
    static Id &of(rdma_cm_id *handle) noexcept { return *static_cast<Id *>(handle); }

    Id(Manager &owner, rdma_port_space space);
    Id(const Id &) = delete;
    Id &operator=(const Id &) = delete;
    virtual ~Id();

    void bind(const EndpointName &name);
    void listen();
    [[nodiscard]] bool is_listening() const noexcept { return state_ == State::listening; }
    void resolve_address(const std::optional<EndpointName> &source, EndpointName destination);
    void resolve_route();
    void set_option(int level, int name, std::span<const std::byte> value);
    int attributes_for(ibv_qp_attr &attributes) const; // returns their mask

    void connect(const rdma_conn_param *parameters);
    void accept(const rdma_conn_param *parameters);
    void reject(const void *data, uint8_t size);
    void establish();
    void notify(ibv_event_type type);
    bool disconnect(); // false if the program has done so before
    void expire();

    // Without a channel, the id is synchronous, and has one of its own.
    void move_to(rdma_event_channel *destination);
    [[nodiscard]] bool is_synchronous() const noexcept { return is_synchronous_; }
    // The next event of a channel, if there is one, which the program must acknowledge.
    static Event *take_event(Channel &from);
    static void acknowledge(rdma_cm_event *given) noexcept;
    void release_event() noexcept; // the one that a synchronous id holds
    // Raises no more events, and waits until those that were given have been acknowledged.
    void quiesce();

    Manager &manager;
    std::optional<ibv_qp_init_attr> pair_for_requests; // from rdma_create_ep()

private:
    enum class State : uint8_t {
        idle,
        bound,
        listening,
        address_resolved,
        route_resolved,
        connecting, // has sent a request
        replied_to,
        requested, // has received one
        accepted,
        established,
        disconnecting,
        disconnected,
        over, // was rejected, or in RDMA_PS_UDP has had its answer
    };

    [[nodiscard]] bool is_for_datagrams() const noexcept { return qp_type == IBV_QPT_UD; }
    [[nodiscard]] bool is_own(const Gid &host) const;
    [[nodiscard]] bool serves(const Message::Request &request) const noexcept;
    void attach_device(const Gid &peer) noexcept;
    void record_route() noexcept;

    void requested(std::unique_ptr<Request> request, const Message &message) override;
    void received(const Message &message) override;
    void delivered(Kind kind) override;
    void lost(int error) override;

    [[nodiscard]] Message compose(Kind kind, const void *data, uint8_t size) const;
    [[nodiscard]] Message offer(Kind kind, const rdma_conn_param *parameters) const;
    void send_request();
    void ready_pair();
    void fail_pair() noexcept;
    void become_established();
    void send_disconnect();
    void become_disconnected();
    void become_rejected(const Message &rejection);

    [[nodiscard]] Event event_for(rdma_cm_event_type type, const Message &message);
    void raise(const Event &raised);
    void raise(rdma_cm_event_type type, int status = 0);
    bool prepare(Event &taken);

    State state_ = State::idle;
    Path path_;
    ibv_sa_path_rec record_{};
    bool takes_only_ipv6_ = false;
    bool program_has_disconnected_ = false;

    std::shared_ptr<Listener> listener_;
    std::unique_ptr<Request> request_;
    std::optional<Link> link_;
    Message own_request_;
    Manager::Clock::time_point first_requested_;

    std::shared_ptr<Channel> channel_; // A request has none until the program takes it.
    bool is_synchronous_ = false;
    bool is_quiet_ = false;
    unsigned unacknowledged_ = 0;
};

} // namespace softhfi::rdmacm
