#include "prov/clients/rdmacm/id.hpp"
#include "prov/clients/verbs/limits.hpp"

#include <algorithm>
#include <cstring>

namespace softhfi::rdmacm {
namespace {

using namespace std::chrono_literals;

constexpr uint8_t most_retries = 7;
constexpr auto time_wait = 2 * 4096ns * (1 << Path::packet_lifetime);

// perftest's client connects while its server is still on the way to listening. A kernel's listener
// wins that race, and ours takes longer to open, so a request that finds none is repeated.
constexpr auto listener_grace = 1s;
constexpr Manager::Clock::duration first_repeat = 10ms;

// The program may ask for as many as there can be.
uint8_t reads_in_flight(uint8_t wanted, uint8_t most) {
    if (wanted == RDMA_MAX_RESP_RES)
        return most;
    verbs::require(wanted <= verbs::limits::reads_in_flight, EINVAL,
                   "responder_resources or initiator_depth is above the device's limit");
    return wanted;
}

} // namespace

Message Id::compose(Kind kind, const void *data, uint8_t size) const {
    Message message{.kind = kind, .reason = Reason::by_program};
    if (data == nullptr)
        return message;
    verbs::require(size <= private_bytes(kind, is_for_datagrams()), EINVAL,
                   "there is more private data than InfiniBand has room for");
    std::memcpy(&message.private_data, data, size);
    return message;
}

// A request or a reply.
Message Id::offer(Kind kind, const rdma_conn_param *parameters) const {
    const bool requests = kind == Kind::request;
    verbs::require(qp != nullptr || parameters != nullptr || (requests && is_for_datagrams()),
                   EINVAL, "an id without a queue pair needs an rdma_conn_param");
    const rdma_conn_param given = parameters != nullptr
                                      ? *parameters
                                      : rdma_conn_param{.responder_resources = RDMA_MAX_RESP_RES,
                                                        .initiator_depth = RDMA_MAX_INIT_DEPTH,
                                                        .retry_count = most_retries,
                                                        .rnr_retry_count = most_retries};
    Message message = compose(kind, given.private_data, given.private_data_len);
    message.gid = path_.own;
    message.qp_num = qp != nullptr ? qp->qp_num : given.qp_num;
    if (is_for_datagrams())
        return message;
    constexpr uint8_t limit = verbs::limits::reads_in_flight;
    message.responder_resources =
        reads_in_flight(given.responder_resources, requests ? limit : path_.responder_resources);
    message.initiator_depth =
        reads_in_flight(given.initiator_depth, requests ? limit : path_.initiator_depth);
    message.flow_control = given.flow_control != 0 ? 1 : 0;
    message.retry_count = requests ? std::min(given.retry_count, most_retries) : 0;
    message.rnr_retry_count = std::min(given.rnr_retry_count, most_retries);
    message.srq = (qp != nullptr ? qp->srq != nullptr : given.srq != 0) ? 1 : 0;
    message.psn = path_.own_psn;
    message.ack_timeout = path_.chosen_ack_timeout.value_or(path_.ack_timeout);
    return message;
}

void Id::connect(const rdma_conn_param *parameters) {
    verbs::require(state_ == State::route_resolved, EINVAL,
                   "an id connects once, after its route has been resolved");
    Message message = offer(Kind::request, parameters);
    const EndpointName source = EndpointName::of(route.addr.src_addr);
    const EndpointName destination = EndpointName::of(route.addr.dst_addr);
    message.request.source = source.host;
    message.request.source_port = source.port;
    message.request.destination = destination.host;
    message.request.port_space = ps;
    path_.retry_count = message.retry_count;
    own_request_ = message;
    first_requested_ = manager.now();
    send_request();
}

void Id::send_request() {
    link_->connect({path_.peer, EndpointName::of(route.addr.dst_addr).port}, own_request_);
    state_ = State::connecting;
}

void Id::requested(std::unique_ptr<Request> request, const Message &message) {
    if (!serves(message.request))
        return;
    auto passive = std::make_unique<Id>(manager, ps);
    passive->route.addr.src_storage =
        EndpointName{message.request.destination, listener_->port()}.socket_address();
    passive->route.addr.dst_storage =
        EndpointName{message.request.source, message.request.source_port}.socket_address();
    passive->path_.traffic_class = path_.traffic_class;
    passive->path_.chosen_ack_timeout = path_.chosen_ack_timeout;
    passive->path_.learn(message);
    passive->attach_device(message.gid);
    passive->record_route();
    passive->state_ = State::requested;
    request->reason = Reason::by_program;
    passive->request_ = std::move(request);
    Event arrival = passive->event_for(RDMA_CM_EVENT_CONNECT_REQUEST, message);
    arrival.listen_id = arrival.owner = this;
    raise(arrival);
    std::ignore = passive.release(); // The event owns it, and then the program.
}

void Id::accept(const rdma_conn_param *parameters) {
    verbs::require(state_ == State::requested, EINVAL, "the id has no request to accept");
    const Message reply = offer(Kind::reply, parameters);
    if (is_for_datagrams()) {
        std::exchange(request_, {})->answer(reply);
        state_ = State::over;
        return;
    }
    path_.responder_resources = reply.responder_resources;
    path_.initiator_depth = reply.initiator_depth;
    ready_pair();
    try {
        link_.emplace(manager.network, static_cast<Client &>(*this), *request_);
        link_->accept(reply);
    } catch (const std::exception &) {
        link_.reset();
        fail_pair();
        throw;
    }
    request_.reset();
    state_ = State::accepted;
}

void Id::reject(const void *data, uint8_t size) {
    verbs::require(state_ == State::requested || state_ == State::replied_to, EINVAL,
                   "the id has no request or reply to reject");
    const Message rejection = compose(Kind::rejection, data, size);
    if (std::exchange(state_, State::over) == State::requested)
        std::exchange(request_, {})->answer(rejection);
    else
        link_->send(rejection);
}

void Id::establish() {
    verbs::require(state_ == State::replied_to, EINVAL, "the id has no reply to confirm");
    ready_pair();
    state_ = State::established;
    link_->send({.kind = Kind::ready});
}

void Id::notify(ibv_event_type type) {
    verbs::require(type == IBV_EVENT_COMM_EST, EOPNOTSUPP, "only IBV_EVENT_COMM_EST is supported");
    verbs::require(state_ != State::established, EISCONN, "the id is already established");
    verbs::require(state_ == State::accepted, EINVAL, "the id has not accepted a request");
    become_established();
}

bool Id::disconnect() {
    verbs::require(!is_for_datagrams() && state_ >= State::connecting, EINVAL,
                   "the id has no connection");
    fail_pair();
    if (state_ < State::accepted || state_ == State::over ||
        std::exchange(program_has_disconnected_, true))
        return false;
    if (state_ == State::established)
        send_disconnect();
    else if (state_ == State::disconnected)
        manager.start_timer(*this, time_wait);
    return true;
}

void Id::send_disconnect() {
    state_ = State::disconnecting;
    link_->send({.kind = Kind::disconnect});
}

void Id::expire() {
    if (state_ == State::disconnected)
        return raise(RDMA_CM_EVENT_TIMEWAIT_EXIT);
    try {
        link_.emplace(manager.network, static_cast<Client &>(*this), path_.own);
        send_request();
    } catch (const std::exception &failure) {
        state_ = State::over;
        raise(RDMA_CM_EVENT_CONNECT_ERROR, -verbs::errno_of(failure));
    }
}

void Id::ready_pair() {
    if (qp == nullptr)
        return;
    for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
        ibv_qp_attr attributes{.qp_state = next};
        const int mask = attributes_for(attributes);
        const int error = ibv_modify_qp(qp, &attributes, mask);
        verbs::require(error == 0, error, "the id's queue pair cannot be connected");
    }
}

void Id::fail_pair() noexcept {
    if (ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR}; qp != nullptr)
        ibv_modify_qp(qp, &attributes, IBV_QP_STATE);
}

void Id::received(const Message &message) {
    if (message.kind == Kind::rejection) {
        become_rejected(message);
    } else if (message.kind == Kind::reply && state_ == State::connecting) {
        path_.learn(message);
        state_ = is_for_datagrams() ? State::over : State::replied_to;
        raise(event_for(is_for_datagrams() ? RDMA_CM_EVENT_ESTABLISHED
                                           : RDMA_CM_EVENT_CONNECT_RESPONSE,
                        message));
    } else if (message.kind == Kind::ready || message.kind == Kind::disconnect) {
        // A peer that disconnects has been ready, though its two messages may complete in any
        // order.
        if (state_ == State::accepted)
            become_established();
        if (message.kind == Kind::disconnect)
            lost(ECONNRESET);
    }
}

void Id::delivered(Kind kind) {
    if (kind == Kind::disconnect && state_ == State::disconnecting)
        become_disconnected();
}

void Id::lost(int error) {
    if (state_ == State::established || state_ == State::disconnecting) {
        become_disconnected();
    } else if (state_ != State::connecting || error == ECONNRESET) {
        become_rejected({.kind = Kind::rejection, .reason = Reason::by_program});
    } else if (error == ECONNREFUSED) {
        become_rejected({.kind = Kind::rejection, .reason = Reason::no_listener});
    } else {
        state_ = State::over;
        raise(RDMA_CM_EVENT_UNREACHABLE, -error);
    }
}

// Data can overtake `ready`, so the program may already have finished with the connection.
void Id::become_established() {
    state_ = State::established;
    raise(RDMA_CM_EVENT_ESTABLISHED);
    if (program_has_disconnected_)
        send_disconnect();
}

void Id::become_disconnected() {
    state_ = State::disconnected;
    raise(RDMA_CM_EVENT_DISCONNECTED);
    if (program_has_disconnected_)
        manager.start_timer(*this, time_wait);
}

void Id::become_rejected(const Message &rejection) {
    if (state_ != State::connecting && state_ != State::replied_to && state_ != State::accepted)
        return;
    if (const auto waited = manager.now() - first_requested_;
        state_ == State::connecting && rejection.reason == Reason::no_listener &&
        waited < listener_grace)
        return manager.start_timer(*this, std::clamp(waited, first_repeat, 25 * first_repeat));
    state_ = State::over;
    Event refusal = event_for(RDMA_CM_EVENT_REJECTED, rejection);
    refusal.status = static_cast<int>(rejection.reason);
    if (is_for_datagrams()) {
        refusal.event = RDMA_CM_EVENT_UNREACHABLE;
        refusal.status =
            static_cast<int>(rejection.reason == Reason::no_listener ? DatagramReason::no_listener
                                                                     : DatagramReason::by_program);
    }
    raise(refusal);
}

} // namespace softhfi::rdmacm
