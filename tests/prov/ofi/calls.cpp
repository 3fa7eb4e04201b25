// Each of the calls that send and receive, their flags, and their answers to bad arguments.

#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

// An endpoint and its peer's address, with one message ready to go by whichever call.
struct Sending {
    Sending(const Endpoint &from, const Endpoint &peer, const Message &message)
        : ep(from.ep()), to(from.address_of(peer)), context(&from.prepare(message)),
          iov(context->buffer.iov()), bytes(iov->iov_base), size(message.size), tag(message.tag),
          data(message.data.value_or(0)) {}

    fid_ep *ep;
    fi_addr_t to;
    Operation *context;
    const iovec *iov;
    const void *bytes;
    size_t size;
    uint64_t tag;
    uint64_t data;
};

struct SendCall {
    const char *name;
    uint64_t traits; // FI_MSG or FI_TAGGED; FI_REMOTE_CQ_DATA; FI_INJECT
    ssize_t (*make)(const Sending &);
};

// clang-format off
constexpr std::array<SendCall, 10> send_calls{{
    {"fi_send", FI_MSG,
     [](auto &s) { return fi_send(s.ep, s.bytes, s.size, nullptr, s.to, s.context); }},
    {"fi_sendv", FI_MSG,
     [](auto &s) { return fi_sendv(s.ep, s.iov, nullptr, 1, s.to, s.context); }},
    {"fi_senddata", FI_MSG | FI_REMOTE_CQ_DATA,
     [](auto &s) { return fi_senddata(s.ep, s.bytes, s.size, nullptr, s.data, s.to, s.context); }},
    {"fi_inject", FI_MSG | FI_INJECT,
     [](auto &s) { return fi_inject(s.ep, s.bytes, s.size, s.to); }},
    {"fi_injectdata", FI_MSG | FI_INJECT | FI_REMOTE_CQ_DATA,
     [](auto &s) { return fi_injectdata(s.ep, s.bytes, s.size, s.data, s.to); }},
    {"fi_tsend", FI_TAGGED,
     [](auto &s) { return fi_tsend(s.ep, s.bytes, s.size, nullptr, s.to, s.tag, s.context); }},
    {"fi_tsendv", FI_TAGGED,
     [](auto &s) { return fi_tsendv(s.ep, s.iov, nullptr, 1, s.to, s.tag, s.context); }},
    {"fi_tsenddata", FI_TAGGED | FI_REMOTE_CQ_DATA,
     [](auto &s) {
         return fi_tsenddata(s.ep, s.bytes, s.size, nullptr, s.data, s.to, s.tag, s.context);
     }},
    {"fi_tinject", FI_TAGGED | FI_INJECT,
     [](auto &s) { return fi_tinject(s.ep, s.bytes, s.size, s.to, s.tag); }},
    {"fi_tinjectdata", FI_TAGGED | FI_INJECT | FI_REMOTE_CQ_DATA,
     [](auto &s) { return fi_tinjectdata(s.ep, s.bytes, s.size, s.data, s.to, s.tag); }},
}};
// clang-format on

Message message_for(const SendCall &call, size_t size) {
    Message message{.size = size, .tag = 0xbeef, .kind = call.traits & (FI_MSG | FI_TAGGED)};
    if ((call.traits & FI_REMOTE_CQ_DATA) != 0)
        message.data = 0xfeedface;
    return message;
}

// `completing` says whether calls other than injects are to give a completion.
void send_by_every_call(const Endpoint &alice, const Endpoint &bob, bool completing) {
    for (const SendCall &call : send_calls)
        for (const size_t size : {size_t{0}, tiny_size, size_t{128}, eager_size, rendezvous_size}) {
            const bool injects = (call.traits & FI_INJECT) != 0;
            if (injects && size > alice.domain().info->tx_attr->inject_size)
                continue;
            const Trace trace(call.name, size);
            const Message message = message_for(call, size);
            const Sending sending(alice, bob, message);
            post([&] { return call.make(sending); });
            if (injects)
                sending.context->buffer.wipe();
            bob.expect(message);
            if (completing && !injects)
                require_eq(sending.context->succeeds().flags & (FI_SEND | FI_MSG | FI_TAGGED),
                           FI_SEND | message.kind);
            flush(bob, alice);
            require_eq(sending.context->done(), completing && !injects);
        }
}

SCENARIO(calls, every_send_call_delivers, every_wire) {
    send_by_every_call(Endpoint(), Endpoint(), true);
    send_by_every_call(Endpoint({.threading = FI_THREAD_SAFE}), Endpoint(), true);
}

SCENARIO(calls, every_receive_call_takes_its_message, every_wire) {
    for (const fi_threading threading : {FI_THREAD_DOMAIN, FI_THREAD_SAFE}) {
        const Endpoint alice, bob({.threading = threading});
        const fi_addr_t from = bob.address_of(alice);
        Operation &plain = bob.queue().new_operation(100);
        Operation &listed = bob.queue().new_operation(100, 4);
        Operation &tagged = bob.queue().new_operation(100);
        Operation &tagged_listed = bob.queue().new_operation(100, 4);
        ok(fi_recv(bob.ep(), plain.buffer.data(), 100, nullptr, from, &plain));
        ok(fi_recvv(bob.ep(), listed.buffer.iov(), nullptr, 4, from, &listed));
        ok(fi_trecv(bob.ep(), tagged.buffer.data(), 100, nullptr, from, 2, 1, &tagged));
        ok(fi_trecvv(bob.ep(), tagged_listed.buffer.iov(), nullptr, 4, from, 4, 1, &tagged_listed));

        for (const auto &[received, message] :
             {std::pair{&tagged_listed, Message{.size = 91, .tag = 5}},
              {&tagged, {.size = 92, .tag = 3}},
              {&plain, {.size = 93, .kind = FI_MSG}},
              {&listed, {.size = 94, .kind = FI_MSG}}}) {
            alice.send(bob, message);
            received->receives(message);
        }
    }
}

SCENARIO(calls, the_inject_flag_frees_the_buffer_even_behind_a_backlog, every_wire) {
    constexpr uint64_t count = 600;
    const Endpoint alice, bob;
    const size_t size = alice.domain().info->tx_attr->inject_size;
    require_ge(size, 128);
    std::vector<Operation *> sends;
    for (uint64_t serial = 0; serial < count; ++serial) {
        sends.push_back(&alice.send(
            bob,
            {.size = size, .serial = serial, .flags = FI_COMPLETION | FI_INJECT, .pieces = 2}));
        sends.back()->buffer.wipe();
    }
    for (uint64_t serial = 0; serial < count; ++serial) {
        bob.expect({.size = size, .serial = serial});
        sends[serial]->succeeds();
    }
}

SCENARIO(calls, the_inject_flag_frees_the_buffer_before_delivery_completes, every_wire) {
    const Endpoint alice, bob;
    const Message message{.size = 100, .flags = FI_COMPLETION | FI_INJECT | FI_DELIVERY_COMPLETE};
    Operation &sent = alice.send(bob, message);
    sent.buffer.wipe();
    bob.expect(message);
    sent.succeeds();
}

SCENARIO(calls, sends_that_promise_more_are_not_held_for_ever, every_wire) {
    const Endpoint alice, bob;
    alice.send(bob, {.serial = 1, .flags = FI_COMPLETION | FI_MORE});
    alice.send(bob, {.serial = 2});
    bob.expect({.serial = 1});
    bob.expect({.serial = 2});
}

SCENARIO(cq_data, all_64_bits_travel_with_every_protocol, every_wire) {
    const Endpoint alice, bob;
    require_eq(bob.domain().info->domain_attr->cq_data_size, 8);
    for (const uint64_t data : {0UL, 1UL, 0xffffffffUL, 0x100000000UL, ~0UL})
        for (const size_t size : {0UL, 4UL, 5UL, tiny_size, 9UL, eager_size, rendezvous_size}) {
            const Trace trace("size", size);
            transfer(alice, bob, {.size = size, .tag = ~data, .data = data});
            transfer(alice, bob, {.size = size}); // and none is left over for the next
        }
}

SCENARIO(selective_completion, only_operations_that_ask_complete, every_wire) {
    const Endpoint alice({.selective = true}), bob({.selective = true});
    for (const size_t size : protocol_sizes) {
        const Message message{.size = size, .flags = 0};
        const Operation &received = bob.receive({.size = size, .flags = 0});
        const Operation &sent = alice.send(bob, message);
        const Bytes payload = message.payload();
        wait_until([&] { return received.buffer.contents() == payload; }, "the bytes");
        transfer(alice, bob, {.size = size, .tag = 1});
        require(!sent.done() && !received.done(), "neither side has a completion");
    }
}

SCENARIO(selective_completion, calls_without_flags_follow_the_endpoint, every_wire) {
    send_by_every_call(Endpoint({.selective = true}), Endpoint(), false);
    send_by_every_call(Endpoint({.selective = true, .op_flags = FI_COMPLETION}), Endpoint(), true);
}

SCENARIO(selective_completion, is_off_unless_the_binding_asks, every_wire) {
    const Endpoint alice, bob;
    const Operation &received = bob.receive({.flags = 0});
    alice.deliver(bob, {.flags = 0});
    received.receives({});
}

SCENARIO(selective_completion, errors_are_always_reported, every_wire) {
    const Endpoint alice, bob({.selective = true});
    const Operation &truncated = bob.receive({.size = 4, .flags = 0});
    alice.send(bob, {});
    truncated.receives({});
    Operation &cancelled = bob.receive({.flags = 0});
    ok(fi_cancel(bob.id(), &cancelled));
    cancelled.fails_with(FI_ECANCELED);
}

// This is how Open MPI acknowledges MPI_Ssend. Any completion would fail the queue's next poll.
SCENARIO(selective_completion, a_send_may_have_no_flags_context_or_buffer, every_wire) {
    const Endpoint alice({.selective = true, .op_flags = FI_COMPLETION}), bob;
    const fi_msg_tagged msg{.addr = alice.address_of(bob), .tag = 6};
    post([&] { return fi_tsendmsg(alice.ep(), &msg, 0); });
    bob.expect({.size = 0, .tag = 6});
    flush(bob, alice);
}

SCENARIO(op_flags, can_be_read_and_changed, every_wire) {
    const Endpoint alice({.selective = true}), bob;
    uint64_t flags = FI_TRANSMIT | FI_COMPLETION;
    ok(fi_control(alice.id(), FI_SETOPSFLAG, &flags));
    send_by_every_call(alice, bob, true);

    flags = FI_TRANSMIT;
    ok(fi_control(alice.id(), FI_GETOPSFLAG, &flags));
    require_eq(flags & FI_COMPLETION, FI_COMPLETION);
    flags = FI_RECV;
    ok(fi_control(alice.id(), FI_GETOPSFLAG, &flags));
    require_eq(flags & FI_COMPLETION, 0);
    flags = FI_TRANSMIT | FI_RECV;
    require_error(fi_control(alice.id(), FI_GETOPSFLAG, &flags), FI_EINVAL);
}

SCENARIO(op_flags, match_completion_can_be_the_default, every_wire) {
    const Endpoint alice({.op_flags = FI_MATCH_COMPLETE}), bob;
    const Sending s(alice, bob, {});
    post([&] { return fi_tsend(s.ep, s.bytes, s.size, nullptr, s.to, s.tag, s.context); });
    linger();
    require(!s.context->done(), "the send waits for its receive");
    bob.expect({});
    s.context->succeeds();
}

SCENARIO(op_flags, delivery_completion_can_be_the_default, every_wire) {
    Process receiver([](Link &parent) {
        const Endpoint self;
        parent.put(self.name());
        self.expect({});
        parent.await();
        self.expect({.tag = 1});
    });
    const Endpoint self({.op_flags = FI_DELIVERY_COMPLETE});
    const auto peer = receiver.get<Name>();
    self.deliver(peer, {.flags = FI_COMPLETION | FI_DELIVERY_COMPLETE}); // which connects them
    receiver.stop();
    Operation &sent = self.prepare({.tag = 1});
    const fi_addr_t to = self.address_of(peer);
    post([&] { return fi_tsend(self.ep(), sent.buffer.data(), 8, nullptr, to, 1, &sent); });
    linger();
    require(!sent.done(), "the send waits for the peer");
    receiver.resume();
    sent.succeeds();
    receiver.notify();
    receiver.join();
}

SCENARIO(arguments, an_unknown_address_is_refused_by_every_call, every_wire) {
    const Endpoint alice, bob;
    for (const SendCall &call : send_calls)
        for (const fi_addr_t nobody : {fi_addr_t{1}, fi_addr_t{1} << 40, FI_ADDR_UNSPEC}) {
            const Trace trace(call.name, nobody);
            Sending sending(alice, bob, {});
            sending.to = nobody;
            require_refused(call.make(sending));
        }
    Operation &unused = alice.prepare({});
    require_refused(fi_trecv(alice.ep(), unused.buffer.data(), 8, nullptr, 99, 0, 0, &unused));
    transfer(alice, bob);
    transfer(bob, alice);
}

SCENARIO(arguments, sizes_over_the_stated_limits_are_refused, every_wire) {
    const Endpoint alice, bob;
    const fi_info &info = *alice.domain().info;
    const fi_addr_t to = alice.address_of(bob);
    const auto attempt = [&](const Message &message) {
        return alice.try_send(alice.prepare(message), to, message);
    };

    const size_t too_long = info.tx_attr->inject_size + 1;
    for (const SendCall &call : send_calls)
        if ((call.traits & FI_INJECT) != 0)
            require_refused(call.make(Sending(alice, bob, {.size = too_long})));
    require_refused(attempt({.size = too_long, .flags = FI_INJECT}));
    require_refused(attempt({.size = 100, .pieces = info.tx_attr->iov_limit + 1}));
    require_refused(
        bob.try_receive(bob.queue().new_operation(100, info.rx_attr->iov_limit + 1), {}));

    Operation &unused = alice.prepare({});
    const std::array<iovec, 2> wrapping{{{unused.buffer.data(), SIZE_MAX}, {&unused, 2}}};
    require_refused(fi_tsendv(alice.ep(), wrapping.data(), nullptr, 2, to, 0, &unused));
    if (const size_t largest = info.ep_attr->max_msg_size; largest < SIZE_MAX)
        require_refused(fi_tsend(alice.ep(), &unused, largest + 1, nullptr, to, 0, &unused));

    transfer(alice, bob, {.serial = 1}); // nothing was sent or posted before it
}

SCENARIO(arguments, flags_that_make_no_sense_are_refused, auto_wire) {
    const Endpoint self;
    Operation &unused = self.prepare({});
    require_refused(self.try_send(unused, self.address_of(self), {.flags = FI_PEEK}));
    require_refused(self.try_receive(unused, {.flags = FI_DISCARD}));
    transfer(self, self);
}

SCENARIO(selective_completion, an_inject_to_delivery_may_have_no_context, every_wire) {
    const Endpoint alice({.selective = true}), bob;
    for (uint64_t serial = 0; serial < 2; ++serial) {
        Buffer &buffer = alice.prepare({.size = 100, .serial = serial}).buffer;
        const fi_msg_tagged msg{buffer.iov(), nullptr, 1, alice.address_of(bob)};
        post([&] { return fi_tsendmsg(alice.ep(), &msg, FI_INJECT | FI_DELIVERY_COMPLETE); });
        buffer.wipe();
    }
    bob.expect({.size = 100, .serial = 0});
    bob.expect({.size = 100, .serial = 1});
    flush(bob, alice);
}

} // namespace
} // namespace softhfi::test
