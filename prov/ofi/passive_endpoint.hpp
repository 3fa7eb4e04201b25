#pragma once

#include "prov/ofi/connection.hpp"
#include "prov/ofi/domain.hpp"

#include <rdma/fi_endpoint.h>

namespace softhfi::ofi {

class PassiveEndpoint;

// The handle of an FI_CONNREQ event. Its listener keeps it until it is accepted or rejected.
class ConnectionRequest final : public Object {
public:
    ConnectionRequest(PassiveEndpoint &at, Address from, uint64_t with);
    ~ConnectionRequest() override;

    struct Fid {
        struct fid fid;
    };
    Handle<Fid> handle{*this, FI_CLASS_CONNREQ, nullptr};
    PassiveEndpoint &listener;
    const Address client;
    const uint64_t token;
};

// Listens for connection requests. It belongs to no domain, so it has one of its own, in which
// the service thread makes all the progress.
class PassiveEndpoint final : public Object, psm::Observer {
public:
    PassiveEndpoint(Fabric &fabric, const fi_info *info, void *context);
    ~PassiveEndpoint() override;

    [[nodiscard]] Address address() const noexcept { return name_; }
    [[nodiscard]] Fabric &fabric() const noexcept { return *domain_.fabric; }
    void rename(Address wanted);
    void listen();
    void reject(const fid *request, Bytes data);
    void hand_over(const ConnectionRequest &request);
    void give_address_to(EndpointCore &core);

    Handle<fid_pep> handle;

private:
    void close() override;
    void bind(fid &other, uint64_t flags) override;
    void control(int command, void *argument) override;
    void on_note(psm::Peer &from, Bytes text) noexcept override;
    void on_loss(psm::Peer & /*peer*/, int /*error*/) noexcept override {}

    Domain domain_;
    Info info_; // for each request's event
    EndpointCore core_;
    Address name_;
    Held<EventQueue> events_;
    std::list<ConnectionRequest> requests_;
    psm::Sink silent_sink_;
};

} // namespace softhfi::ofi
