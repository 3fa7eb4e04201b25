#include "prov/clients/rdmacm/network.hpp"

#include "prov/clients/verbs/failure.hpp"

#include <cstring>
#include <optional>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

namespace softhfi::rdmacm {
namespace {

using verbs::check_fabric;

// A program that uses libfabric itself may be at the other end.
std::optional<Message> message_in(const void *data, size_t size) noexcept {
    Message message;
    if (size != sizeof message)
        return {};
    std::memcpy(&message, data, size);
    return message.format == Message::current_format ? std::optional(message) : std::nullopt;
}

verbs::Info info_at(const fi_info *model, const verbs::EndpointName &name) {
    verbs::Info info = verbs::copy_of(model);
    const sockaddr_storage address = name.socket_address();
    const bool is_four = address.ss_family == AF_INET;
    info->addr_format = is_four ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
    info->src_addrlen = is_four ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    std::free(std::exchange(info->src_addr, std::malloc(info->src_addrlen)));
    if (info->src_addr == nullptr)
        throw std::bad_alloc();
    std::memcpy(info->src_addr, &address, info->src_addrlen);
    return info;
}

uint16_t port_of(fid &endpoint) {
    sockaddr_storage address{};
    size_t size = sizeof address;
    check_fabric(fi_getname(&endpoint, &address, &size), "fi_getname");
    return verbs::EndpointName::of(reinterpret_cast<const sockaddr &>(address)).port;
}

void retire(Network::Retired &retired, std::shared_ptr<void> endpoint) noexcept {
    try {
        retired.push_back(std::move(endpoint));
    } catch (const std::bad_alloc &) { // It closes now, under the lock.
    }
}

} // namespace

Network::Network() : domain_(verbs::softhfi_info(FI_EP_MSG, FI_MSG)) {
    fi_eq_attr event_attributes{.wait_obj = FI_WAIT_FD};
    fid_eq *events = nullptr;
    check_fabric(fi_eq_open(domain_.fabric(), &event_attributes, &events, nullptr), "fi_eq_open");
    events_.reset(events);
    fi_cq_attr attributes{.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_FD};
    fid_cq *completions = nullptr;
    check_fabric(fi_cq_open(domain_.get(), &attributes, &completions, nullptr), "fi_cq_open");
    completions_.reset(completions);
    check_fabric(fi_control(&events->fid, FI_GETWAIT, descriptors_.data()), "fi_control");
    check_fabric(fi_control(&completions->fid, FI_GETWAIT, &descriptors_[1]), "fi_control");
}

void Network::progress() {
    while (read_event()) {
    }
    read_completions();
}

bool Network::may_sleep() {
    std::array<fid *, 2> queues{&events_->fid, &completions_->fid};
    return fi_trywait(domain_.fabric(), queues.data(), queues.size()) == 0;
}

Link *Network::link_at(const fid *endpoint) const noexcept {
    const auto found = links_.find(endpoint);
    return found != links_.end() ? found->second : nullptr;
}

void Network::read_completions() {
    for (;;) {
        fi_cq_err_entry entry{};
        const ssize_t result = fi_cq_read(completions_.get(), &entry, 1);
        if (result != 1 &&
            (result != -FI_EAVAIL || fi_cq_readerr(completions_.get(), &entry, 0) != 1))
            return;
        const auto context = reinterpret_cast<uintptr_t>(entry.op_context);
        if (const auto found = links_by_serial_.find(context / Link::slots);
            found != links_by_serial_.end())
            found->second->completed(context % Link::slots, entry.err == 0);
    }
}

bool Network::read_event() {
    alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + 256> bytes;
    uint32_t type = 0;
    const ssize_t size = fi_eq_read(events_.get(), &type, bytes.data(), bytes.size(), 0);
    if (size == -FI_EAVAIL)
        read_refusal();
    if (size < 0)
        return size == -FI_EAVAIL;
    const auto &entry = *reinterpret_cast<const fi_eq_cm_entry *>(bytes.data());
    const std::optional<Message> message =
        message_in(&bytes[sizeof entry], static_cast<size_t>(size) - sizeof entry);
    if (type == FI_CONNREQ) {
        verbs::Info info(entry.info);
        const auto found = listeners_.find(entry.fid);
        if (found == listeners_.end())
            return true; // The listener's close rejects the request.
        Listener &listener = *found->second;
        auto request = std::make_unique<Request>(listener.shared_from_this(), std::move(info));
        if (listener.client != nullptr && message && message->kind == Kind::request)
            listener.client->requested(std::move(request), *message);
    } else if (Link *const link = link_at(entry.fid); link != nullptr && type == FI_SHUTDOWN) {
        read_completions(); // What the peer sent before it went comes first.
        link->client_.lost(ECONNRESET);
    } else if (link != nullptr && message) {
        link->client_.received(*message);
    } else if (link != nullptr && !link->accepts_) {
        link->client_.lost(ECONNREFUSED);
    }
    return true;
}

void Network::read_refusal() {
    std::array<std::byte, 256> data;
    fi_eq_err_entry entry{.err_data = data.data(), .err_data_size = data.size()};
    Link *const link = fi_eq_readerr(events_.get(), &entry, 0) > 0 ? link_at(entry.fid) : nullptr;
    if (link == nullptr)
        return;
    if (const std::optional<Message> message = message_in(entry.err_data, entry.err_data_size))
        link->client_.received(*message);
    else
        link->client_.lost(entry.err);
}

// It listens from the start, since a port that is only reserved would leave callers waiting.
Listener::Listener(Network &network, const verbs::EndpointName &name) : network_(network) {
    fid_pep *made = nullptr;
    check_fabric(fi_passive_ep(network.domain_.fabric(),
                               info_at(network.domain_.info(), name).get(), &made, nullptr),
                 "fi_passive_ep");
    endpoint_ = verbs::Open<fid_pep>(made);
    check_fabric(fi_pep_bind(made, &network.events_->fid, 0), "fi_pep_bind");
    check_fabric(fi_listen(made), "fi_listen");
    network.listeners_.emplace(&made->fid, this);
}

Listener::~Listener() {
    network_.listeners_.erase(&endpoint_->fid);
    retire(network_.retired_, std::move(endpoint_));
}

uint16_t Listener::port() const {
    return port_of(endpoint_->fid);
}

Request::~Request() {
    answer({.kind = Kind::rejection, .reason = reason});
}

void Request::answer(const Message &message) noexcept {
    if (const verbs::Info info = std::move(info_))
        fi_reject(listener_->get(), info->handle, &message, sizeof message);
}

Link::Link(Network &network, Network::Client &client, const Gid &host)
    : network_(network), client_(client) {
    open(info_at(network.domain_.info(), {host, 0}).get());
    enable();
}

Link::Link(Network &network, Network::Client &client, Request &request)
    : network_(network), client_(client), accepts_(true) {
    verbs::require(request.info_ != nullptr, EINVAL, "the request has been answered");
    open(request.info_.get());
    request.info_.reset(); // The endpoint has taken the request over.
    enable();
}

Link::~Link() {
    network_.links_.erase(&get()->fid);
    network_.links_by_serial_.erase(serial_);
    retire(network_.retired_, std::move(endpoint_));
}

void Link::open(fi_info *info) {
    fid_ep *made = nullptr;
    check_fabric(fi_endpoint(network_.domain_.get(), info, &made, nullptr), "fi_endpoint");
    endpoint_->handle.reset(made);
}

void Link::enable() {
    check_fabric(fi_ep_bind(get(), &network_.events_->fid, 0), "fi_ep_bind");
    check_fabric(fi_ep_bind(get(), &network_.completions_->fid, FI_TRANSMIT | FI_RECV),
                 "fi_ep_bind");
    check_fabric(fi_enable(get()), "fi_enable");
    for (size_t slot = 0; slot < messages_each_way; ++slot)
        check_fabric(fi_recv(get(), &endpoint_->messages[slot], sizeof(Message), nullptr,
                             FI_ADDR_UNSPEC, context_of(slot)),
                     "fi_recv");
    // Both entries are made before either is listed, so that a failure leaves neither.
    decltype(network_.links_) entry{{&get()->fid, this}};
    network_.links_by_serial_.emplace(serial_, this);
    network_.links_.merge(entry);
}

void *Link::context_of(size_t slot) const noexcept {
    return reinterpret_cast<void *>(serial_ * slots + slot);
}

uint16_t Link::port() const {
    return port_of(get()->fid);
}

void Link::connect(const verbs::EndpointName &listener, const Message &request) {
    const sockaddr_storage address = listener.socket_address();
    check_fabric(fi_connect(get(), &address, &request, sizeof request), "fi_connect");
}

void Link::accept(const Message &reply) {
    check_fabric(fi_accept(get(), &reply, sizeof reply), "fi_accept");
}

void Link::send(const Message &message) {
    const size_t slot = messages_each_way + sent_++;
    iovec piece{&(endpoint_->messages.at(slot) = message), sizeof message};
    const fi_msg whole{.msg_iov = &piece, .iov_count = 1, .context = context_of(slot)};
    if (fi_sendmsg(get(), &whole, FI_COMPLETION | FI_TRANSMIT_COMPLETE) != 0)
        client_.lost(ECONNRESET);
}

void Link::completed(size_t slot, bool succeeded) {
    const Message &message = endpoint_->messages[slot];
    if (slot < messages_each_way) {
        if (succeeded) // Otherwise the event queue tells why.
            client_.received(message);
    } else if (succeeded) {
        client_.delivered(message.kind);
    } else {
        client_.lost(ECONNRESET);
    }
}

} // namespace softhfi::rdmacm
