#include "tests/support/endpoint.hpp"

namespace softhfi::test {

Operation &Messenger::prepare(const Message &message) const {
    Operation &operation = queue_->new_operation(message.size, message.pieces);
    operation.buffer.fill(message.payload());
    return operation;
}

ssize_t Messenger::try_send(Operation &prepared, fi_addr_t to, const Message &message) const {
    const Buffer &buffer = prepared.buffer;
    const uint64_t flags = message.flags | (message.data ? FI_REMOTE_CQ_DATA : 0);
    const uint64_t data = message.data.value_or(0);
    if (message.kind == FI_MSG) {
        const fi_msg msg{buffer.iov(), nullptr, buffer.pieces(), to, &prepared, data};
        return fi_sendmsg(ep_, &msg, flags);
    }
    const fi_msg_tagged msg{buffer.iov(), nullptr, buffer.pieces(), to,
                            message.tag,  0,       &prepared,       data};
    return fi_tsendmsg(ep_, &msg, flags);
}

ssize_t Messenger::try_receive(Operation &prepared, const Receive &receive) const {
    const Buffer &buffer = prepared.buffer;
    const fi_addr_t from = address_of(receive.from);
    if (receive.kind == FI_MSG) {
        const fi_msg msg{buffer.iov(), nullptr, buffer.pieces(), from, &prepared, 0};
        return fi_recvmsg(ep_, &msg, receive.flags);
    }
    const fi_msg_tagged msg{buffer.iov(), nullptr,        buffer.pieces(), from,
                            receive.tag,  receive.ignore, &prepared,       0};
    return fi_trecvmsg(ep_, &msg, receive.flags);
}

Operation &Messenger::send(const Name &to, const Message &message, Where where) const {
    return send(address_of(to), message, where);
}

Operation &Messenger::send(fi_addr_t to, const Message &message, Where where) const {
    Operation &operation = prepare(message);
    post([&] { return try_send(operation, to, message); }, where);
    return operation;
}

Operation &Messenger::receive(const Receive &receive, Where where) const {
    Operation &operation = queue_->new_operation(receive.size, receive.pieces);
    post([&] { return try_receive(operation, receive); }, where);
    return operation;
}

Operation &Messenger::receive_for(const Message &message, Where where) const {
    return receive({.size = message.size, .tag = message.tag, .kind = message.kind}, where);
}

void Messenger::expect(const Message &message, Where where) const {
    Operation &operation = receive_for(message, where);
    operation.receives(message, where);
    operation.buffer = Buffer();
}

void Messenger::deliver(const Name &to, const Message &message, Where where) const {
    Operation &operation = send(to, message, where);
    operation.succeeds(where);
    operation.buffer = Buffer();
}

EndpointParts::EndpointParts(const Options &options)
    : own_domain(std::in_place, options), own_queue(std::in_place, *own_domain) {}

EndpointParts::EndpointParts(Domain &shared) : own_queue(std::in_place, shared) {}

Endpoint::Endpoint(const Options &options)
    : EndpointParts(options), Messenger(*own_domain, *own_queue, nullptr) {
    open(domain().info);
}

Endpoint::Endpoint(Domain &shared) : EndpointParts(shared), Messenger(shared, *own_queue, nullptr) {
    open(shared.info);
}

Endpoint::Endpoint(Domain &shared, Queue &shared_queue, fi_info *info)
    : Messenger(shared, shared_queue, nullptr) {
    open(info != nullptr ? info : shared.info);
}

void Endpoint::open(fi_info *info) {
    const Options &options = domain().options;
    ok(fi_endpoint(domain().domain, info, handle.out(), nullptr));
    adopt(handle);
    if (domain().av != nullptr)
        ok(fi_ep_bind(handle, domain().av.id(), 0));
    ok(fi_ep_bind(handle, queue().cq.id(),
                  FI_TRANSMIT | FI_RECV | (options.selective ? FI_SELECTIVE_COMPLETION : 0)));
    if (options.enable)
        enable();
}

void Endpoint::enable() {
    ok(fi_enable(handle));
    name_ = Name::of(id());
}

Statistics Endpoint::close(Where where) {
    ok(try_close(), where);
    return Statistics(name_);
}

void transfer(const Endpoint &from, const Endpoint &to, const Message &message, Where where) {
    Operation &received = to.receive_for(message, where);
    Operation &sent = from.send(to, message, where);
    received.receives(message, where);
    require_eq(sent.succeeds(where).flags & (FI_SEND | FI_RECV | FI_MSG | FI_TAGGED),
               FI_SEND | message.kind, where);
    received.buffer = Buffer();
    sent.buffer = Buffer();
}

void flush(const Endpoint &from, const Endpoint &to, Where where) {
    transfer(from, to, {.tag = 0xf1f1f1f1}, where);
}

} // namespace softhfi::test
