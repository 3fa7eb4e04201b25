#include "prov/clients/rdmacm/id.hpp"

#include <cstring>

namespace softhfi::rdmacm {
namespace {

template <class T> T option_value(std::span<const std::byte> bytes) {
    T value{};
    verbs::require(bytes.data() != nullptr && bytes.size() == sizeof value, EINVAL,
                   "the option's value has the wrong size");
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
}

} // namespace

Id::Id(Manager &owner, rdma_port_space space)
    : rdma_cm_id{.ps = space, .qp_type = space == RDMA_PS_UDP ? IBV_QPT_UD : IBV_QPT_RC},
      manager(owner), path_{.own = owner.device.gid, .own_psn = owner.draw_psn()} {
    verbs::require(space != RDMA_PS_IB && space != RDMA_PS_IPOIB, EOPNOTSUPP,
                   "the port space is RDMA_PS_TCP or RDMA_PS_UDP");
    verbs::require(space == RDMA_PS_TCP || space == RDMA_PS_UDP, EINVAL,
                   "there is no such port space");
}

Id::~Id() {
    manager.stop_timers(*this);
    if (listener_)
        listener_->client = nullptr;
    if (is_synchronous_)
        manager.forget(channel);
}

bool Id::is_own(const Gid &host) const {
    return host == path_.own || is_wildcard(host) || is_of_this_host(host);
}

void Id::attach_device(const Gid &peer) noexcept {
    verbs = manager.device.context.get();
    port_num = 1;
    if (pd == nullptr)
        pd = manager.device.pd;
    path_.peer = peer;
    route.addr.addr.ibaddr = {verbs::as_verbs(path_.own), verbs::as_verbs(peer), 0xffff};
}

void Id::record_route() noexcept {
    record_ = path_.record();
    route.path_rec = &record_;
    route.num_paths = 1;
}

// Whichever of the host's addresses the program names, the port is the device's.
void Id::bind(const EndpointName &name) {
    verbs::require(state_ == State::idle, EINVAL, "the id already has an address");
    verbs::require(is_own(name.host), EADDRNOTAVAIL, "the address is not one of this host's");
    listener_ = std::make_shared<Listener>(manager.network, EndpointName{path_.own, name.port});
    route.addr.src_storage = EndpointName{name.host, listener_->port()}.socket_address();
    if (!is_wildcard(name.host))
        attach_device({});
    state_ = State::bound;
}

void Id::listen() {
    if (const sockaddr_in any{AF_INET}; state_ == State::idle)
        bind(name_of(reinterpret_cast<const sockaddr *>(&any)));
    verbs::require(state_ == State::bound || state_ == State::listening, EINVAL,
                   "an id that has a peer cannot listen");
    listener_->client = this;
    state_ = State::listening;
}

bool Id::serves(const Message::Request &request) const noexcept {
    const Gid bound = EndpointName::of(route.addr.src_addr).host;
    if (request.port_space != ps || is_quiet_)
        return false;
    if (!is_wildcard(bound))
        return request.destination == bound;
    return is_ipv4(request.destination) ? is_ipv4(bound) || !takes_only_ipv6_ : !is_ipv4(bound);
}

void Id::resolve_address(const std::optional<EndpointName> &source, EndpointName destination) {
    verbs::require(state_ == State::idle || state_ == State::bound, EINVAL,
                   "the id listens, or already has a peer");
    if (is_wildcard(destination.host))
        destination.host = loopback_like(destination.host);
    const bool is_local = is_own(destination.host);
    const Gid usual_host = is_local ? destination.host : path_.own;
    EndpointName from = state_ == State::bound ? EndpointName::of(route.addr.src_addr)
                                               : source.value_or(EndpointName{usual_host, 0});
    verbs::require((state_ == State::idle && !source) ||
                       is_ipv4(from.host) == is_ipv4(destination.host),
                   EINVAL, "the two addresses are of different families");
    verbs::require(is_own(from.host), EADDRNOTAVAIL, "the source is not an address of this host's");
    if (state_ == State::idle && from.port != 0)
        bind(from);
    if (is_ipv4(usual_host) != is_ipv4(destination.host)) {
        verbs::explain("another host must be named in the device's version of IP");
        return raise(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
    }
    link_.emplace(manager.network, static_cast<Client &>(*this), path_.own);
    from = {is_wildcard(from.host) ? usual_host : from.host,
            from.port != 0 ? from.port : link_->port()};
    route.addr.src_storage = from.socket_address();
    route.addr.dst_storage = destination.socket_address();
    attach_device(is_local ? path_.own : destination.host);
    state_ = State::address_resolved;
    raise(RDMA_CM_EVENT_ADDR_RESOLVED);
}

void Id::resolve_route() {
    verbs::require(state_ == State::address_resolved, EINVAL,
                   "a route is resolved once, after the address");
    record_route();
    state_ = State::route_resolved;
    raise(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void Id::set_option(int level, int name, std::span<const std::byte> value) {
    verbs::require(level == RDMA_OPTION_ID, EOPNOTSUPP, "only RDMA_OPTION_ID is supported");
    switch (name) {
    case RDMA_OPTION_ID_TOS:
        path_.traffic_class = option_value<uint8_t>(value);
        return;
    case RDMA_OPTION_ID_REUSEADDR: // A port is free as soon as its id has been destroyed.
        option_value<int>(value);
        return;
    case RDMA_OPTION_ID_AFONLY:
        verbs::require(state_ == State::idle || state_ == State::bound, EINVAL,
                       "RDMA_OPTION_ID_AFONLY comes before listening");
        takes_only_ipv6_ = option_value<int>(value) != 0;
        return;
    case RDMA_OPTION_ID_ACK_TIMEOUT:
        verbs::require(!is_for_datagrams() && option_value<uint8_t>(value) < 32, EINVAL,
                       "a timeout is for RC, and is at most 31");
        path_.chosen_ack_timeout = option_value<uint8_t>(value);
        return;
    default:
        verbs::refuse(EOPNOTSUPP, "there is no such option");
    }
}

int Id::attributes_for(ibv_qp_attr &attributes) const {
    verbs::require(verbs != nullptr, EINVAL, "the id has no device yet");
    return path_.attributes_for(qp_type, attributes);
}

} // namespace softhfi::rdmacm
