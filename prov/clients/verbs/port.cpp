#include "prov/clients/verbs/port.hpp"

#include "prov/clients/verbs/failure.hpp"
#include "prov/clients/verbs/inbox.hpp"

#include <algorithm>
#include <bit>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <sys/random.h>
#include <utility>

namespace softhfi::verbs {
namespace {

constexpr size_t inject_bytes = 128;

void assemble(std::span<std::byte> to, Bytes head, const Buffer &payload) noexcept {
    std::ranges::copy(head, to.begin());
    payload.read(0, to.subspan(head.size(), payload.size()));
}

} // namespace

// A message that is too long to inject, or has had to wait.
class Port::Outgoing final : public Operation {
public:
    explicit Outgoing(Port &port) noexcept : port_(port) {}

    void ended(int error, const fi_cq_tagged_entry & /*entry*/) noexcept override {
        peer->failures += error != 0 ? 1 : 0;
        port_.spare_.push_back(this); // Its room has been reserved.
    }

    Peer *peer = nullptr;
    Envelope envelope{};
    uint32_t serial = 0;
    size_t length = 0;
    std::array<std::byte, longest_message> bytes;

private:
    Port &port_;
};

class Port::Endpoint {
public:
    Endpoint(const Domain &domain, fid_av &addresses, fid_cq &completions) {
        fid_ep *made = nullptr;
        check_fabric(fi_endpoint(domain.get(), domain.info(), &made, nullptr), "fi_endpoint");
        endpoint_.reset(made);
        check_fabric(fi_ep_bind(made, &addresses.fid, 0), "fi_ep_bind");
        check_fabric(fi_ep_bind(made, &completions.fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
        check_fabric(fi_enable(made), "fi_enable");
        sockaddr_storage address{};
        size_t size = sizeof address;
        check_fabric(fi_getname(&made->fid, &address, &size), "fi_getname");
        name_ = EndpointName::of(reinterpret_cast<const sockaddr &>(address));
    }

    [[nodiscard]] fid_ep *get() const noexcept { return endpoint_.get(); }
    [[nodiscard]] const EndpointName &name() const noexcept { return name_; }

    Inbox inbox;

private:
    Open<fid_ep> endpoint_;
    EndpointName name_{};
};

Port::Port(Client &client) : client_(client), domain_(softhfi_info(FI_EP_RDM, FI_TAGGED | FI_RMA)) {
    fi_cq_attr queue_attributes{.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
    fid_cq *queue = nullptr;
    check_fabric(fi_cq_open(domain_.get(), &queue_attributes, &queue, nullptr), "fi_cq_open");
    completions_.reset(queue);
    check_fabric(fi_control(&queue->fid, FI_GETWAIT, &descriptor_), "fi_control");
    fi_av_attr table_attributes{.type = FI_AV_TABLE};
    fid_av *table = nullptr;
    check_fabric(fi_av_open(domain_.get(), &table_attributes, &table, nullptr), "fi_av_open");
    addresses_.reset(table);
    open_endpoint();
    sender_ = endpoints_[0]->get();
    host_ = endpoints_[0]->name().host;
    // A responder that is connected to the wrong process must find nothing under another's key.
    checked(getrandom(&last_key_, sizeof last_key_, 0), "getrandom");
    last_key_ >>= 1;
}

Port::~Port() = default;

uint16_t Port::port_of(size_t endpoint) const noexcept {
    return endpoints_[endpoint]->name().port;
}

void Port::open_endpoint() {
    endpoints_.push_back(std::make_unique<Endpoint>(domain_, *addresses_, *completions_));
    post_receives();
}

// An address that the provider refuses is kept too. As on hardware, nothing sent there arrives.
Port::Route Port::route_to(const Gid &host, uint32_t qpn) {
    const auto [entry, is_new] = peers_.try_emplace({host, port_in(qpn)});
    if (is_new) {
        checked(getrandom(&entry->second.next_serial, sizeof(uint32_t), 0), "getrandom");
        const sockaddr_storage address = entry->first.socket_address();
        if (address.ss_family != endpoints_[0]->name().socket_address().ss_family ||
            fi_av_insert(addresses_.get(), &address, 1, &entry->second.address, 0, nullptr) != 1)
            entry->second.address = FI_ADDR_NOTAVAIL;
    }
    return {&entry->second, place_in(qpn)};
}

void Port::send(Route route, Envelope envelope, Bytes head, const Buffer &payload) {
    Peer &peer = *route.peer;
    envelope.place = route.place;
    envelope.is_first = std::exchange(peer.is_new, false);
    const uint32_t serial = peer.next_serial++;
    const size_t length = head.size() + payload.size();
    if (length <= inject_bytes && envelope.kind != Kind::probe && peer.backlog.empty()) {
        std::array<std::byte, inject_bytes> bytes;
        assemble(bytes, head, payload);
        if (fi_tinjectdata(sender_, bytes.data(), length, serial, peer.address,
                           std::bit_cast<uint64_t>(envelope)) == 0)
            return;
    }
    if (spare_.empty()) {
        outgoing_.push_back(std::make_unique<Outgoing>(*this));
        spare_.reserve(outgoing_.capacity());
        spare_.push_back(outgoing_.back().get());
    }
    Outgoing &message = *spare_.back();
    spare_.pop_back();
    message.peer = &peer;
    message.envelope = envelope;
    message.serial = serial;
    message.length = length;
    assemble(message.bytes, head, payload);
    if (peer.backlog.empty() && try_send(message))
        return;
    if (peer.backlog.empty())
        backlogged_.push_back(&peer);
    peer.backlog.push_back(&message);
}

// False if the provider has no room.
bool Port::try_send(Outgoing &message) noexcept {
    const iovec bytes{message.bytes.data(), message.length};
    const fi_msg_tagged call{.msg_iov = &bytes,
                             .iov_count = 1,
                             .addr = message.peer->address,
                             .tag = std::bit_cast<uint64_t>(message.envelope),
                             .context = static_cast<Operation *>(&message),
                             .data = message.serial};
    const uint64_t flags = FI_COMPLETION | FI_REMOTE_CQ_DATA |
                           (message.envelope.kind == Kind::probe ? FI_TRANSMIT_COMPLETE : 0);
    ssize_t result = fi_tsendmsg(sender_, &call, flags);
    // The provider reports an earlier connection's failure once, at the next send.
    if (result != 0 && result != -FI_EAGAIN)
        result = fi_tsendmsg(sender_, &call, flags);
    if (result == -FI_EAGAIN || result == -FI_ENOMEM)
        return false;
    if (result != 0)
        message.ended(static_cast<int>(-result), {});
    return true;
}

void Port::send_backlogs() noexcept {
    std::erase_if(backlogged_, [&](Peer *peer) {
        while (!peer->backlog.empty() && try_send(*peer->backlog.front()))
            peer->backlog.pop_front();
        return peer->backlog.empty();
    });
}

Open<fid_mr> Port::expose(const iovec &memory) {
    fid_mr *region = nullptr;
    check_fabric(fi_mr_reg(domain_.get(), memory.iov_base, memory.iov_len,
                           FI_REMOTE_READ | FI_REMOTE_WRITE, 0, ++last_key_, 0, &region, nullptr),
                 "fi_mr_reg");
    return Open<fid_mr>(region);
}

ssize_t Port::transfer(bool writes, const Peer &peer, uint64_t key, uint64_t offset,
                       std::span<std::byte> memory, Operation &operation) noexcept {
    return writes ? fi_write(sender_, memory.data(), memory.size(), nullptr, peer.address, offset,
                             key, &operation)
                  : fi_read(sender_, memory.data(), memory.size(), nullptr, peer.address, offset,
                            key, &operation);
}

bool Port::read_completions() {
    std::array<fi_cq_tagged_entry, 16> entries;
    const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
    if (count == -FI_EAVAIL) {
        fi_cq_err_entry failure{};
        if (fi_cq_readerr(completions_.get(), &failure, 0) == 1 && failure.op_context != nullptr)
            static_cast<Operation *>(failure.op_context)->ended(failure.err, {});
        return true;
    }
    for (ssize_t i = 0; i < count; ++i)
        static_cast<Operation *>(entries[i].op_context)->ended(0, entries[i]);
    return count > 0;
}

void Port::post_receives() noexcept {
    for (const std::unique_ptr<Endpoint> &endpoint : endpoints_)
        endpoint->inbox.post_receives(endpoint->get());
}

// Receives are posted again only at the next call, so that the program gets its completion first.
bool Port::progress() {
    post_receives();
    if (has_backlog()) [[unlikely]]
        send_backlogs();
    if (!read_completions())
        return false;
    for (size_t i = 0; i < endpoints_.size(); ++i)
        endpoints_[i]->inbox.deliver(
            [&](Envelope envelope, Bytes body) { client_.arrived(i, envelope, body); });
    return true;
}

bool Port::may_sleep() noexcept {
    post_receives(); // A message that finds no receive would wake nobody.
    fid *queue = &completions_->fid;
    return fi_trywait(domain_.fabric(), &queue, 1) == 0;
}

} // namespace softhfi::verbs
