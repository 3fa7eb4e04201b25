// Opening, binding and closing objects, in good order and bad.

#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

SCENARIO(lifetimes, an_object_in_use_refuses_to_close, auto_wire) {
    Endpoint self;
    Domain &domain = self.domain();
    require_error(self.queue().cq.close(), FI_EBUSY);
    require_error(domain.av.close(), FI_EBUSY);
    require_error(domain.domain.close(), FI_EBUSY);
    require_error(domain.fabric.close(), FI_EBUSY);
    transfer(self, self);
}

SCENARIO(lifetimes, an_endpoint_needs_its_bindings_and_enabling, auto_wire) {
    Domain domain;
    Queue queue(domain);
    const Endpoint peer(domain);
    Owned<fid_ep> ep;
    ok(fi_endpoint(domain.domain, domain.info, ep.out(), nullptr));
    const Messenger messenger(domain, queue, ep);
    const fi_addr_t to = domain.address_of(peer);

    require_refused(fi_enable(ep));
    ok(fi_ep_bind(ep, queue.cq.id(), FI_TRANSMIT | FI_RECV));
    require_error(fi_enable(ep), FI_ENOAV);
    ok(fi_ep_bind(ep, domain.av.id(), 0));
    require_error(messenger.try_send(messenger.prepare({}), to, {}), FI_EOPBADSTATE);
    require_error(fi_tinject(ep, nullptr, 0, to, 0), FI_EOPBADSTATE);

    ok(fi_enable(ep));
    messenger.deliver(peer, {});
    peer.expect({});
}

SCENARIO(lifetimes, a_binding_that_makes_no_sense_is_refused, auto_wire) {
    Domain domain, foreign;
    Queue second(domain), foreign_queue(foreign);
    Owned<fid_ep> ep;
    ok(fi_endpoint(domain.domain, domain.info, ep.out(), nullptr));
    require_refused(fi_ep_bind(ep, foreign.av.id(), 0));
    require_refused(fi_ep_bind(ep, foreign_queue.cq.id(), FI_TRANSMIT));
    require_refused(fi_ep_bind(ep, domain.fabric.id(), 0));

    const Endpoint enabled(domain);
    require_refused(fi_ep_bind(enabled.ep(), second.cq.id(), FI_TRANSMIT));
    require_refused(fi_ep_bind(enabled.ep(), domain.av.id(), 0));
    transfer(enabled, enabled);
}

SCENARIO(lifetimes, attributes_that_make_no_sense_are_refused, auto_wire) {
    const Domain domain;
    Owned<fid_cq> cq;
    Owned<fid_av> av;
    fi_cq_attr format{.format = static_cast<fi_cq_format>(7)};
    fi_cq_attr wait{.wait_obj = static_cast<fi_wait_obj>(7)};
    fi_av_attr type{.type = static_cast<fi_av_type>(3)};
    require_refused(fi_cq_open(domain.domain, &format, cq.out(), nullptr));
    require_refused(fi_cq_open(domain.domain, &wait, cq.out(), nullptr));
    require_refused(fi_av_open(domain.domain, &type, av.out(), nullptr));
}

// libfabric calls through these slots unchecked, so an empty one would crash.
SCENARIO(lifetimes, every_object_answers_a_request_it_does_not_know, auto_wire) {
    const Endpoint self;
    const Domain &domain = self.domain();
    for (fid *object : {domain.fabric.id(), domain.domain.id(), domain.av.id(),
                        self.queue().cq.id(), self.id()}) {
        void *ops = nullptr;
        require_refused(fi_control(object, 9999, &ops));
        require_refused(fi_open_ops(object, "unknown", 0, &ops, nullptr));
        require_refused(fi_set_ops(object, "unknown", 0, &ops, nullptr));
    }
    size_t value = 0;
    size_t size = sizeof value;
    require_error(fi_getopt(self.id(), FI_OPT_ENDPOINT, 9999, &value, &size), FI_ENOPROTOOPT);
    require_error(fi_setopt(self.id(), FI_OPT_ENDPOINT, 9999, &value, size), FI_ENOPROTOOPT);
    require(self.cq()->fid.context == &self.queue(), "an object keeps its context");
}

SCENARIO(lifetimes, closing_abandons_whatever_is_pending, every_wire) {
    Endpoint alice, bob;
    std::vector<const Operation *> posted;
    for (const size_t size : protocol_sizes) {
        bob.send(alice, {.size = size, .tag = 1});
        alice.send(bob, {.size = size, .tag = 1});
        posted.push_back(&alice.receive({.size = size, .tag = 2}));
    }
    flush(bob, alice);
    alice.receive({.tag = 1, .flags = FI_COMPLETION | FI_PEEK | FI_CLAIM}).succeeds();
    alice.close();

    for (const size_t size : protocol_sizes)
        bob.send(alice, {.size = size, .tag = 2});
    linger();
    for (const Operation *receive : posted)
        receive->buffer.require_untouched();
}

SCENARIO(lifetimes, closed_endpoints_give_back_descriptors_and_mappings, plain_wires) {
    const Endpoint lasting;
    const auto come_and_go = [&] {
        const Endpoint passing;
        transfer(passing, lasting, {.size = rendezvous_size});
        transfer(lasting, passing, {.size = eager_size});
        lasting.domain().remove(passing);
    };
    const auto mappings = [] {
        size_t count = 0;
        for (const std::string &line : split(read_file("/proc/self/maps"), '\n'))
            count += line.find("softhfi-") != std::string::npos ? 1 : 0;
        return count;
    };
    come_and_go();
    const size_t descriptors_before = open_descriptors();
    const size_t mappings_before = mappings();
    for (int round = 0; round < 30; ++round)
        come_and_go();
    wait_until([&] { return open_descriptors() <= descriptors_before; }, "descriptors to close");
    wait_until([&] { return mappings() <= mappings_before; }, "mappings to go");
}

SCENARIO(lifetimes, nothing_outlasts_the_last_object, plain_wires) {
    const auto threads = [] { return list_directory("/proc/self/task").size(); };
    const size_t descriptors_before = open_descriptors();
    const size_t threads_before = threads();
    transfer(Endpoint(), Endpoint(), {.size = rendezvous_size});
    require_eq(open_descriptors(), descriptors_before);
    wait_until([&] { return threads() == threads_before; }, "the provider's threads to end");
}

} // namespace
} // namespace softhfi::test
