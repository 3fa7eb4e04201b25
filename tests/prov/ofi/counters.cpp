// Counters, and the operations that they trigger.

#include "tests/support/events.hpp"
#include "tests/support/one_sided.hpp"
#include "tests/support/scenario.hpp"

#include <rdma/fi_trigger.h>

namespace softhfi::test {
namespace {

constexpr uint64_t counting_caps = one_sided_caps | FI_RMA_EVENT | FI_TRIGGER;

// An endpoint with a counter for each kind of operation.
struct Counted {
    explicit Counted(bool selective = false)
        : domain({.caps = counting_caps, .selective = selective, .enable = false}) {
        ok(fi_ep_bind(self.ep(), sends.id(), FI_SEND));
        ok(fi_ep_bind(self.ep(), receives.id(), FI_RECV));
        ok(fi_ep_bind(self.ep(), writes.id(), FI_WRITE));
        ok(fi_ep_bind(self.ep(), reads.id(), FI_READ));
        ok(fi_ep_bind(self.ep(), written.id(), FI_REMOTE_WRITE));
        ok(fi_ep_bind(self.ep(), read.id(), FI_REMOTE_READ));
        self.enable();
    }

    Domain domain;
    Counter sends{domain}, receives{domain}, writes{domain}, reads{domain};
    Counter written{domain}, read{domain};
    Endpoint self{domain};
};

SCENARIO(counters, are_set_added_to_and_waited_for, auto_wire) {
    const Domain domain;
    for (const fi_wait_obj wait : {FI_WAIT_UNSPEC, FI_WAIT_FD, FI_WAIT_YIELD}) {
        const Counter counter(domain, wait);
        require_eq(counter.value() + counter.errors(), 0);
        ok(fi_cntr_set(counter, uint64_t{1} << 40));
        ok(fi_cntr_add(counter, 2));
        ok(fi_cntr_wait(counter, (uint64_t{1} << 40) + 2, 0));
        require_error(fi_cntr_wait(counter, (uint64_t{1} << 40) + 3, 10), FI_ETIMEDOUT);
        ok(fi_cntr_seterr(counter, 5));
        ok(fi_cntr_adderr(counter, 1));
        require_eq(counter.errors(), 6);
        require_eq(counter.value(), (uint64_t{1} << 40) + 2);
    }
}

SCENARIO(counters, count_each_message_once_with_or_without_a_completion, every_wire) {
    for (const bool selective : {false, true}) {
        Counted alice(selective), bob(selective);
        uint64_t count = 0;
        for (const size_t size : protocol_sizes)
            for (const uint64_t kind : {FI_MSG, FI_TAGGED}) {
                const Message message{.size = size, .flags = 0, .kind = kind};
                const Operation &received =
                    bob.self.receive({.size = size, .flags = 0, .kind = kind});
                alice.self.send(bob.self, message);
                bob.receives.reaches(++count);
                received.buffer.require_holds(message.payload());
                alice.sends.reaches(count);
            }
        post([&] {
            return fi_tinject(alice.self.ep(), &count, 8, alice.self.address_of(bob.self), 0);
        });
        alice.sends.reaches(count + 1);
        linger();
        bob.receives.reaches(count); // an unexpected message counts only once it is matched
        bob.self.receive({});
        bob.receives.reaches(count + 1);
        require_eq(alice.receives.value() + alice.writes.value() + bob.sends.value(), 0);
        require_error(alice.sends.close(), FI_EBUSY);
    }
}

SCENARIO(counters, count_each_one_sided_operation_once_at_both_ends, every_wire) {
    const Counted alice, bob;
    const RegisteredBuffer exposed(bob.self, rendezvous_size);
    uint64_t word = 0;
    const Owned<fid_mr> mr = expose(bob.self, &word, 8);
    const fi_addr_t to = alice.self.address_of(bob.self);
    const uint64_t one = 1;

    for (const size_t size : protocol_sizes) {
        write_to(alice.self, exposed.start, {.size = size}).succeeds();
        read_from(alice.self, exposed.start, size).succeeds();
    }
    post([&] { return fi_inject_write(alice.self.ep(), &one, 8, to, 0, exposed.start.key); });
    post([&] {
        return fi_inject_atomic(alice.self.ep(), &one, 1, to, 0, fi_mr_key(mr), FI_UINT64, FI_SUM);
    });
    bob.written.reaches(6);
    bob.read.reaches(4);
    fetch_add(alice.self, {bob.self, fi_mr_key(mr)}, 1).succeeds();
    linger();
    alice.writes.reaches(6);
    alice.reads.reaches(5);
    require_eq(bob.written.value() + bob.read.value(), 11);
    require_eq(alice.sends.value() + bob.receives.value(), 0);
}

SCENARIO(counters, count_errors_apart, every_wire) {
    const Counted alice, bob;
    alice.self.send(bob.self, {});
    bob.self.receive({.size = 1}).fails_with(FI_ETRUNC);
    read_from(alice.self, {bob.self, 99}, 8).wait();
    require_eq(bob.receives.errors(), 1);
    require_eq(alice.reads.errors(), 1);
    require_eq(bob.receives.value() + alice.reads.value() + bob.read.value(), 0);
}

SCENARIO(counters, an_error_ends_a_wait, every_wire) {
    Process sender([](Link &parent) {
        const Endpoint self;
        const auto peer = parent.get<Name>();
        linger(100);
        for (const Message too_long{.size = 100}; !parent.has_news(); linger(10))
            self.send(peer, too_long);
    });
    const Counted bob;
    for (int count = 0; count < 3000; ++count)
        bob.self.receive({});
    sender.put(bob.self.name());
    require_error(fi_cntr_wait(bob.receives, 1, patience_ms), FI_EAVAIL);
}

SCENARIO(counters, suffice_without_a_completion_queue, every_wire) {
    const auto run = [](Link &other) {
        Domain domain({.caps = FI_TAGGED});
        const Counter counter(domain);
        Owned<fid_ep> ep;
        ok(fi_endpoint(domain.domain, domain.info, ep.out(), nullptr));
        ok(fi_ep_bind(ep, domain.av.id(), 0));
        ok(fi_ep_bind(ep, counter.id(), FI_SEND | FI_RECV));
        ok(fi_enable(ep));
        const fi_addr_t peer = domain.address_of(other.exchange(Name::of(ep.id())));
        uint64_t count = 0;
        for (const size_t size : protocol_sizes) {
            const Bytes bytes = pattern(size, 1);
            const Buffer buffer(size);
            ok(fi_trecv(ep, buffer.data(), size, nullptr, FI_ADDR_UNSPEC, 0, 0, nullptr));
            post([&] { return fi_tsend(ep, bytes.data(), size, nullptr, peer, 0, nullptr); });
            ok(fi_cntr_wait(counter, count += 2, patience_ms));
            buffer.require_holds(bytes);
        }
    };
    Process child(run);
    run(child);
    child.join();
}

SCENARIO(counters, one_bound_to_a_region_counts_writes_to_it_alone, every_wire) {
    const Endpoint alice({.caps = counting_caps}), bob({.caps = counting_caps});
    const Counter counter(bob.domain());
    const Buffer buffer(rendezvous_size);
    const Owned<fid_mr> mr = expose(bob, {buffer.iov(), 1}, remote_access, FI_RMA_EVENT);
    ok(fi_mr_bind(mr, counter.id(), FI_REMOTE_WRITE));
    ok(fi_mr_enable(mr));
    const RegisteredBuffer other(bob, 8);
    uint64_t count = 0;
    for (const size_t size : protocol_sizes) {
        write_to(alice, other.start, {.flags = delivered}).succeeds();
        read_from(alice, {bob, fi_mr_key(mr)}, size).succeeds();
        require_eq(counter.value(), count);
        write_to(alice, {bob, fi_mr_key(mr)}, {.size = size});
        counter.reaches(++count);
        buffer.require_holds(Message{.size = size}.payload());
    }
}

// A tagged send that waits for a counter, by FI_TRIGGER or as deferred work.
struct Armed {
    Armed(const Endpoint &from, const Name &to, const Message &message)
        : buffer(message.size),
          send{from.ep(),
               {buffer.iov(), nullptr, 1, from.address_of(to), message.tag, 0, &trigger}} {
        buffer.fill(message.payload());
    }

    void post_triggered(const Counter &counter, size_t threshold) {
        trigger = {FI_TRIGGER_THRESHOLD, {.threshold = {counter, threshold}}};
        post([&] { return fi_tsendmsg(send.ep, &send.msg, FI_TRIGGER); });
    }
    void defer(const Domain &domain, const Counter &counter, uint64_t threshold,
               fid_cntr *done = nullptr) {
        work = {{}, threshold, counter, done, FI_OP_TSEND, {.tagged = &send}};
        ok(fi_control(domain.domain.id(), FI_QUEUE_WORK, &work));
    }

    Buffer buffer;
    fi_triggered_context trigger{};
    fi_op_tagged send;
    fi_deferred_work work{};
};

const Options triggering{.caps = counting_caps, .selective = true};

SCENARIO(triggers, fire_at_their_thresholds_and_in_that_order, every_wire) {
    const Endpoint alice(triggering), bob;
    const Counter counter(alice.domain());
    std::deque<Armed> armed;
    for (const uint64_t threshold : {3, 1, 4, 2, 0})
        armed.emplace_back(alice, bob, Message{.size = short_size, .serial = threshold})
            .post_triggered(counter, threshold);
    bob.expect({.size = short_size, .serial = 0});

    const Operation &next = bob.receive({.size = short_size});
    linger();
    require(!next.done(), "nothing fires early");
    ok(fi_cntr_add(counter, 1));
    next.receives({.size = short_size, .serial = 1});
    ok(fi_cntr_set(counter, 10));
    for (const uint64_t serial : {2, 3, 4})
        bob.expect({.size = short_size, .serial = serial});
}

SCENARIO(triggers, a_receive_forwards_itself_while_the_application_computes, every_wire) {
    const Message message{.size = rendezvous_size};
    Process relay([&](Link &parent) {
        const Counted middle(true);
        const auto peer = parent.get<Name>();
        Armed forward(middle.self, peer, message);
        forward.buffer.wipe();
        ok(fi_trecv(middle.self.ep(), forward.buffer.data(), message.size, nullptr, FI_ADDR_UNSPEC,
                    0, 0, nullptr));
        forward.post_triggered(middle.receives, 1);
        parent.put(middle.self.name());
        parent.await_asleep();
    });
    const Endpoint self;
    self.deliver(relay.exchange(self), message);
    self.expect(message);
}

SCENARIO(triggers, a_write_completes_with_its_triggered_context, every_wire) {
    const Endpoint alice({.caps = counting_caps, .cq = {.format = FI_CQ_FORMAT_CONTEXT}});
    const Endpoint bob({.caps = counting_caps});
    const Counter counter(alice.domain());
    const RegisteredBuffer exposed(bob, 8);
    const Operation &source = alice.prepare({});
    fi_triggered_context trigger{FI_TRIGGER_THRESHOLD, {.threshold = {counter, 1}}};
    const fi_rma_iov remote{0, 8, exposed.start.key};
    const fi_msg_rma msg{
        source.buffer.iov(), nullptr, 1, alice.address_of(bob), &remote, 1, &trigger};
    post([&] { return fi_writemsg(alice.ep(), &msg, FI_TRIGGER | delivered); });
    linger();
    exposed.buffer.require_untouched();

    ok(fi_cntr_add(counter, 1));
    fi_cq_entry entry{};
    require_eq(retry([&] { return fi_cq_read(alice.cq(), &entry, 1); }), 1);
    require(entry.op_context == &trigger, "the entry has the triggered context");
    exposed.buffer.require_holds(Message{}.payload());
}

// Without FI_COMPLETION, deferred work shows on its own counter and nowhere else.
SCENARIO(deferred_work, runs_as_a_chain_of_counters_sends_and_receives, every_wire) {
    const Counted alice;
    const Endpoint bob;
    const Counter start(alice.domain), middle(alice.domain), done(alice.domain);
    const auto queue = [&](fi_deferred_work &work) {
        ok(fi_control(alice.domain.domain.id(), FI_QUEUE_WORK, &work));
    };

    fi_op_cntr add{middle, 5};
    fi_deferred_work first{{}, 2, start, nullptr, FI_OP_CNTR_ADD, {.cntr = &add}};
    queue(first);
    Armed second(alice.self, bob, {.size = rendezvous_size});
    second.defer(alice.domain, middle, 5, done);
    const Buffer reply(8);
    fi_op_msg receive{alice.self.ep(), {reply.iov(), nullptr, 1, FI_ADDR_UNSPEC}};
    const Buffer tagged_reply(8);
    fi_op_tagged tagged{alice.self.ep(), {tagged_reply.iov(), nullptr, 1, FI_ADDR_UNSPEC, 7}};
    fi_deferred_work last{{}, 100, start, done, FI_OP_TRECV, {.tagged = &tagged}};
    queue(last);
    fi_deferred_work third{{}, 1, done, done, FI_OP_RECV, {.msg = &receive}};
    queue(third);
    fi_op_cntr set{start, 100};
    fi_deferred_work fourth{{}, 2, done, nullptr, FI_OP_CNTR_SET, {.cntr = &set}};
    queue(fourth);

    ok(fi_cntr_add(start, 1));
    require_eq(middle.value(), 0);
    ok(fi_cntr_adderr(start, 1)); // errors count towards a threshold
    bob.expect({.size = rendezvous_size});
    bob.send(alice.self, {.kind = FI_MSG});
    start.reaches(100);
    reply.require_holds(Message{}.payload());
    bob.send(alice.self, {.tag = 7});
    done.reaches(3);
    tagged_reply.require_holds(Message{.tag = 7}.payload());
    require_eq(alice.sends.value() + alice.receives.value(), 0);
}

SCENARIO(deferred_work, covers_one_sided_operations, every_wire) {
    const Endpoint alice({.caps = counting_caps}), bob({.caps = counting_caps});
    const Counter steps(alice.domain());
    uint64_t word = 0, ten = 10, twenty = 20, thirty = 30;
    std::array<uint64_t, 3> seen{};
    const Owned<fid_mr> mr = expose(bob, &word, 8);
    const fi_addr_t to = alice.address_of(bob);
    const fi_rma_iov bytes{0, 8, fi_mr_key(mr)};
    const fi_rma_ioc element{0, 1, fi_mr_key(mr)};
    const iovec source{&ten, 8}, sink{&seen[2], 8};
    fi_ioc add{&ten, 1}, swap_in{&twenty, 1}, expected{&thirty, 1}, first{seen.data(), 1},
        second{&seen[1], 1};
    const auto atomic_msg = [&](const fi_ioc &operand, fi_op op) {
        return fi_msg_atomic{&operand, nullptr, 1, to, &element, 1, FI_UINT64, op};
    };

    fi_op_rma write{alice.ep(), {&source, nullptr, 1, to, &bytes, 1}, FI_DELIVERY_COMPLETE};
    fi_op_atomic sum{alice.ep(), atomic_msg(add, FI_SUM), FI_DELIVERY_COMPLETE};
    fi_op_fetch_atomic fetch{alice.ep(), atomic_msg(add, FI_SUM), {&first, nullptr, 1}};
    fi_op_compare_atomic swap{
        alice.ep(), atomic_msg(swap_in, FI_CSWAP), {&second, nullptr, 1}, {&expected, nullptr, 1}};
    fi_op_rma read{alice.ep(), {&sink, nullptr, 1, to, &bytes, 1}};
    std::array<fi_deferred_work, 5> chain{{
        {{}, 5, steps, steps, FI_OP_READ, {.rma = &read}},
        {{}, 4, steps, steps, FI_OP_COMPARE_ATOMIC, {.compare_atomic = &swap}},
        {{}, 3, steps, steps, FI_OP_FETCH_ATOMIC, {.fetch_atomic = &fetch}},
        {{}, 2, steps, steps, FI_OP_ATOMIC, {.atomic = &sum}},
        {{}, 1, steps, steps, FI_OP_WRITE, {.rma = &write}},
    }};
    for (fi_deferred_work &work : chain)
        ok(fi_control(alice.domain().domain.id(), FI_QUEUE_WORK, &work));
    ok(fi_cntr_add(steps, 1));
    steps.reaches(6);
    require(seen == std::array<uint64_t, 3>{20, 30, 20}, "each step saw the one before");
}

SCENARIO(deferred_work, can_be_cancelled_and_flushed, every_wire) {
    const Endpoint alice(triggering), bob;
    const Counter counter(alice.domain());
    fid *const domain = alice.domain().domain.id();
    Armed cancelled(alice, bob, {.serial = 1}), kept(alice, bob, {.serial = 2}),
        flushed(alice, bob, {.serial = 3});
    cancelled.defer(alice.domain(), counter, 1);
    kept.defer(alice.domain(), counter, 1);
    flushed.defer(alice.domain(), counter, 2);

    ok(fi_control(domain, FI_CANCEL_WORK, &cancelled.work));
    require_refused(fi_control(domain, FI_CANCEL_WORK, &cancelled.work));
    ok(fi_cntr_add(counter, 1));
    bob.expect({.serial = 2});
    ok(fi_control(domain, FI_FLUSH_WORK, nullptr));
    ok(fi_cntr_add(counter, 1));
    linger();
    transfer(alice, bob, {.serial = 4});
}

SCENARIO(deferred_work, dies_with_its_endpoint, auto_wire) {
    Domain domain(triggering);
    const Counter counter(domain);
    const Endpoint bob;
    Endpoint alice(domain);
    Armed deferred(alice, bob, {}), triggered(alice, bob, {});
    deferred.defer(domain, counter, 1);
    triggered.post_triggered(counter, 1);
    alice.close();
    ok(fi_cntr_add(counter, 1));
    const Operation &received = bob.receive({});
    linger();
    require(!received.done(), "nothing was sent");
}

// Posts a tagged receive of nothing that waits for the counter's first count.
void post_triggered_receive(const Endpoint &self, fi_triggered_context &trigger,
                            const Counter &counter, uint64_t flags) {
    trigger = {FI_TRIGGER_THRESHOLD, {.threshold = {counter, 1}}};
    const fi_msg_tagged msg{.addr = FI_ADDR_UNSPEC, .context = &trigger};
    ok(fi_trecvmsg(self.ep(), &msg, FI_TRIGGER | FI_COMPLETION | flags));
}

SCENARIO(triggers, a_peek_looks_only_when_it_fires, every_wire) {
    const Endpoint alice, bob({.caps = counting_caps});
    const Counter counter(bob.domain());
    fi_triggered_context trigger{};
    post_triggered_receive(bob, trigger, counter, FI_PEEK);
    alice.send(bob, {.size = 5});
    flush(alice, bob);

    bob.queue().set_polled(false);
    ok(fi_cntr_add(counter, 1));
    fi_cq_tagged_entry entry{};
    require_eq(retry([&] { return fi_cq_read(bob.cq(), &entry, 1); }), 1);
    require(entry.op_context == &trigger && entry.len == 5, "it finds the message");
    bob.queue().set_polled(true);
    bob.expect({.size = 5});
}

SCENARIO(triggers, a_cancelled_receive_is_reported_as_a_receive, auto_wire) {
    const Endpoint self({.caps = counting_caps});
    const Counter counter(self.domain());
    fi_triggered_context trigger{};
    post_triggered_receive(self, trigger, counter, 0);
    ok(fi_cancel(self.id(), &trigger));
    fi_cq_err_entry error{};
    require_eq(fi_cq_readerr(self.cq(), &error, 0), 1);
    require(error.op_context == &trigger && error.err == FI_ECANCELED, "it is cancelled");
    require_eq(error.flags & (FI_SEND | FI_RECV), FI_RECV);
}

} // namespace
} // namespace softhfi::test
