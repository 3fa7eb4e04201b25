// Scalable endpoints, shared contexts, aliases and named address vectors.

#include "tests/support/one_sided.hpp"
#include "tests/support/scenario.hpp"

#include <unistd.h>

namespace softhfi::test {
namespace {

constexpr int indexes = 4, context_bits = 2;

// A scalable endpoint, with a transmit context, a receive context and a queue for each index.
class Scalable {
public:
    Scalable() {
        require_ge(domain.info->domain_attr->max_ep_tx_ctx, indexes);
        domain.info->ep_attr->tx_ctx_cnt = domain.info->ep_attr->rx_ctx_cnt = indexes;
        ok(fi_scalable_ep(domain.domain, domain.info, endpoint.out(), nullptr));
        ok(fi_scalable_ep_bind(endpoint, domain.av.id(), 0));
        for (int index = 0; index < indexes; ++index) {
            const Queue &queue = queues_.emplace_back(domain);
            ok(fi_tx_context(endpoint, index, nullptr, tx_.at(index).out(), nullptr));
            ok(fi_rx_context(endpoint, index, nullptr, rx_.at(index).out(), nullptr));
            ok(fi_ep_bind(tx_.at(index), queue.cq.id(), FI_TRANSMIT));
            ok(fi_ep_bind(rx_.at(index), queue.cq.id(), FI_RECV));
            ok(fi_enable(tx_.at(index)));
            ok(fi_enable(rx_.at(index)));
        }
        ok(fi_enable(endpoint));
        name = Name::of(endpoint.id());
    }

    Messenger tx(int index) { return {domain, queues_.at(index), tx_.at(index)}; }
    Messenger rx(int index) { return {domain, queues_.at(index), rx_.at(index)}; }
    fi_addr_t address_of(const Name &peer, int index) {
        return fi_rx_addr(domain.address_of(peer), index, context_bits);
    }

    Domain domain{{.caps = one_sided_caps | FI_NAMED_RX_CTX,
                   .av = {.type = FI_AV_TABLE, .rx_ctx_bits = context_bits}}};
    Owned<fid_ep> endpoint;
    Name name;

private:
    std::deque<Queue> queues_;
    std::array<Owned<fid_ep>, indexes> tx_, rx_;
};

SCENARIO(scalable, each_transmit_context_reaches_each_receive_context, every_wire) {
    Scalable alice, bob;
    for (const size_t size : protocol_sizes)
        for (int from = 0; from < indexes; ++from) {
            const auto message_for = [&](int index) {
                return Message{.size = size,
                               .serial = static_cast<uint64_t>(from * indexes + index)};
            };
            std::vector<const Operation *> sends;
            for (int to = 0; to < indexes; ++to)
                sends.push_back(
                    &alice.tx(from).send(alice.address_of(bob.name, to), message_for(to)));
            for (int to = indexes; to-- > 0;) {
                bob.rx(to).expect(message_for(to));
                sends.at(to)->succeeds();
            }
        }
}

SCENARIO(scalable, talks_with_an_ordinary_endpoint_and_does_rma, every_wire) {
    Scalable alice;
    const Endpoint bob({.caps = one_sided_caps});
    bob.send(alice.name, {});
    alice.rx(0).receive({.from = bob}).receives({});
    const Operation &directed = bob.receive({.from = alice.name});
    alice.tx(3).send(bob, {});
    directed.receives({});

    const RegisteredBuffer exposed(bob, rendezvous_size);
    write_to(alice.tx(2), exposed.start, {.size = rendezvous_size, .flags = delivered}).succeeds();
    exposed.buffer.require_holds(Message{.size = rendezvous_size}.payload());
}

SCENARIO(scalable, contexts_beyond_the_count_are_refused, auto_wire) {
    Scalable alice;
    Owned<fid_ep> extra;
    require_refused(fi_tx_context(alice.endpoint, indexes, nullptr, extra.out(), nullptr));
    require_refused(fi_rx_context(alice.endpoint, -1, nullptr, extra.out(), nullptr));
    require_error(alice.endpoint.close(), FI_EBUSY);
}

SCENARIO(shared_contexts, one_receive_queue_serves_several_endpoints, every_wire) {
    Domain domain({.enable = false});
    Queue queue(domain);
    const Info hints = hints_for({});
    hints->ep_attr->tx_ctx_cnt = hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
    const Info info = find_info(hints);
    Owned<fid_stx> shared_tx;
    Owned<fid_ep> shared_rx;
    ok(fi_stx_context(domain.domain, info->tx_attr, shared_tx.out(), nullptr));
    ok(fi_srx_context(domain.domain, info->rx_attr, shared_rx.out(), nullptr));
    std::deque<Endpoint> members;
    for (int count = 0; count < 3; ++count) {
        Endpoint &member = members.emplace_back(domain, queue, info);
        ok(fi_ep_bind(member.ep(), shared_tx.id(), 0));
        ok(fi_ep_bind(member.ep(), shared_rx.id(), 0));
        member.enable();
    }
    require_error(shared_rx.close(), FI_EBUSY);
    require_error(shared_tx.close(), FI_EBUSY);

    const Endpoint outsider;
    const Messenger receiver(domain, queue, shared_rx);
    for (const size_t size : protocol_sizes)
        for (const Endpoint &member : members) {
            const Message early{.size = size, .kind = FI_MSG}, late{.size = size, .tag = 1};
            const Operation &posted = receiver.receive_for(early);
            outsider.send(member, late);
            outsider.send(member, early);
            posted.receives(early);
            receiver.expect(late);
            transfer(member, outsider, late);
        }

    // Posted receives stay when one of the endpoints closes.
    const Operation &posted = receiver.receive({.tag = 2});
    members.pop_front();
    outsider.send(members.back(), {.tag = 2});
    posted.receives({.tag = 2});
}

SCENARIO(named_vectors, another_process_uses_what_one_inserted, every_wire) {
    const std::string name = "test-" + std::to_string(getpid());
    const auto options = [&](uint64_t flags) {
        return Options{
            .caps = FI_TAGGED | FI_SHARED_AV,
            .av = {.type = FI_AV_TABLE, .count = 8, .name = name.c_str(), .flags = flags}};
    };
    Process reader([&](Link &parent) {
        const auto first = parent.get<fi_addr_t>();
        const Endpoint self(options(FI_READ));
        self.send(first, {.serial = 1}).succeeds();
        require_refused(fi_av_insert(self.domain().av, &self.name().bytes, 1, nullptr, 0, nullptr));
        self.send(parent.get<fi_addr_t>(), {.serial = 2}).succeeds();
    });

    const Endpoint writer(options(0)), first, second;
    reader.put(writer.address_of(first));
    first.expect({.serial = 1});
    reader.put(writer.address_of(second)); // after the reader has opened it
    second.expect({.serial = 2});
    reader.join();
}

SCENARIO(named_vectors, one_outlives_its_maker, auto_wire) {
    const std::string name = "a test/" + std::to_string(getpid());
    Options options{.caps = FI_TAGGED | FI_SHARED_AV,
                    .av = {.type = FI_AV_TABLE, .count = 8, .name = name.c_str()}};
    const Endpoint target;
    std::optional<Domain> maker(options);
    const fi_addr_t index = maker->address_of(target);
    const Domain holder(options);
    maker.reset();
    options.av.flags = FI_READ;
    const Endpoint late(options);
    late.send(index, {});
    target.expect({});
}

SCENARIO(scalable, contexts_use_the_queue_of_their_endpoint_if_they_have_none, auto_wire) {
    Domain domain;
    Queue queue(domain);
    Owned<fid_ep> scalable, transmit;
    ok(fi_scalable_ep(domain.domain, domain.info, scalable.out(), nullptr));
    ok(fi_scalable_ep_bind(scalable, domain.av.id(), 0));
    ok(fi_scalable_ep_bind(scalable, queue.cq.id(), FI_TRANSMIT));
    ok(fi_tx_context(scalable, 0, nullptr, transmit.out(), nullptr));
    ok(fi_enable(transmit));
    const Endpoint target;
    Messenger(domain, queue, transmit).deliver(target, {});
    target.expect({});
}

SCENARIO(named_vectors, one_that_nobody_holds_cannot_be_read, auto_wire) {
    const std::string name = "test-" + std::to_string(getpid());
    const Domain domain({.caps = FI_TAGGED | FI_SHARED_AV});
    fi_av_attr attr{.type = FI_AV_TABLE, .count = 8, .name = name.c_str()};
    Owned<fid_av> av;
    ok(fi_av_open(domain.domain, &attr, av.out(), nullptr));
    ok(av.close());
    attr.flags = FI_READ;
    require_refused(fi_av_open(domain.domain, &attr, av.out(), nullptr));
}

SCENARIO(aliases, share_an_endpoint_under_other_flags, every_wire) {
    const Endpoint alice({.selective = true}), bob;
    Owned<fid_ep> alias;
    ok(fi_ep_alias(alice.ep(), alias.out(), FI_TRANSMIT | FI_COMPLETION));
    const auto send_on = [&](fid_ep *ep, uint64_t serial) -> const Operation & {
        Operation &sent = alice.prepare({.serial = serial});
        post([&] {
            return fi_tsend(ep, sent.buffer.data(), 8, nullptr, alice.address_of(bob), 0, &sent);
        });
        return sent;
    };
    const Operation &silent = send_on(alice.ep(), 1);
    send_on(alias, 2).succeeds();
    bob.expect({.serial = 1});
    bob.expect({.serial = 2});
    require(!silent.done(), "the endpoint's own flags are unchanged");
}

SCENARIO(scalable, a_context_does_not_close_while_its_buffer_is_in_use, shm_wire) {
    Scalable alice;
    const Endpoint bob;
    const Message message{.size = rendezvous_size};
    const Operation &sent = alice.tx(1).send(bob, message);
    require_error(fi_close(&alice.tx(1).ep()->fid), FI_EBUSY);
    bob.expect(message);
    sent.succeeds();
}

} // namespace
} // namespace softhfi::test
