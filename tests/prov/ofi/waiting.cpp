// Sleeping until there is news: wait objects, sets, event queues and automatic progress.

#include "tests/support/events.hpp"
#include "tests/support/one_sided.hpp"
#include "tests/support/scenario.hpp"

#include <csignal>
#include <poll.h>

namespace softhfi::test {
namespace {

Options waiting_on(fi_wait_obj wait, fid_wait *set = nullptr) {
    return {.caps = one_sided_caps,
            .cq = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = wait, .wait_set = set}};
}

// A process that, each time it is told a size, pauses and then sends a message of that size.
void send_on_demand(Link &parent) {
    const Endpoint self;
    const auto peer = parent.get<Name>();
    for (;;) {
        const auto size = parent.get<size_t>();
        linger(10);
        self.send(peer, {.size = size});
    }
}

SCENARIO(waiting, a_blocked_reader_sleeps, plain_wires) {
    for (const fi_wait_obj wait : {FI_WAIT_UNSPEC, FI_WAIT_FD}) {
        const Endpoint self(waiting_on(wait)), peer;
        const Counter counter(self.domain(), wait);
        const EventQueue events(self.domain(), {.wait_obj = wait});
        peer.deliver(self, {});
        fi_cq_entry entry{};
        uint32_t kind = 0;
        const double before = cpu_seconds();
        require_error(fi_cq_sread(self.cq(), &entry, 1, nullptr, 200), FI_EAGAIN);
        require_error(fi_cntr_wait(counter, 1, 200), FI_ETIMEDOUT);
        require_error(fi_eq_sread(events, &kind, &entry, sizeof entry, 200, 0), FI_EAGAIN);
        require(cpu_seconds() - before < 0.06, "little of the 0.6 s was spent on a CPU");
    }
}

SCENARIO(waiting, a_descriptor_wakes_for_every_protocol, every_wire) {
    Process sender(send_on_demand);
    const Endpoint self(waiting_on(FI_WAIT_FD));
    sender.put(self.name());
    fid *cq = self.queue().cq.id();
    const int descriptor = wait_descriptor(cq);
    for (const size_t size :
         {tiny_size, short_size, eager_size, rendezvous_size, 5 * mib, tiny_size}) {
        const Trace trace("size", size);
        const Operation &received = self.receive({.size = size});
        sender.put(size);
        for (fi_cq_entry entry{}; fi_cq_read(self.cq(), &entry, 1) != 1;)
            if (fi_trywait(self.domain().fabric, &cq, 1) == 0)
                require(becomes_readable(descriptor, patience_ms), "the descriptor wakes");
        received.buffer.require_holds(Message{.size = size}.payload());
    }
}

SCENARIO(waiting, trywait_refuses_while_there_is_an_entry_and_then_goes_quiet, every_wire) {
    const Endpoint self(waiting_on(FI_WAIT_FD));
    fid *cq = self.queue().cq.id();
    fi_wait_obj kind = FI_WAIT_NONE;
    ok(fi_control(cq, FI_GETWAITOBJ, &kind));
    require_eq(kind, FI_WAIT_FD);

    ok(fi_cancel(self.id(), &self.receive({})));
    require_error(fi_trywait(self.domain().fabric, &cq, 1), FI_EAGAIN);
    fi_cq_err_entry error{};
    require_eq(fi_cq_readerr(self.cq(), &error, 0), 1);
    post([&] { return fi_trywait(self.domain().fabric, &cq, 1); });
    require(!becomes_readable(wait_descriptor(cq), 50), "an idle descriptor stays quiet");
}

// A lost wake-up would be hidden by the service thread, but each would cost a large part of 0.2 s.
SCENARIO(waiting, sleepers_wake_each_other_thousands_of_times, plain_wires) {
    const auto rally = [](Link &other, bool serving) {
        const Endpoint self(waiting_on(FI_WAIT_FD));
        fid *cq = self.queue().cq.id();
        const fi_addr_t peer = self.address_of(other.exchange(self));
        for (int stroke = serving ? 0 : 1; stroke < (serving ? 4000 : 4001); ++stroke) {
            if (stroke % 2 == 0) {
                post([&] { return fi_tinject(self.ep(), nullptr, 0, peer, 0); });
                continue;
            }
            self.receive({});
            for (fi_cq_entry entry{}; fi_cq_read(self.cq(), &entry, 1) != 1;)
                if (fi_trywait(self.domain().fabric, &cq, 1) == 0)
                    require(becomes_readable(wait_descriptor(cq), patience_ms), "it wakes");
        }
    };
    Process child([&](Link &parent) { rally(parent, false); });
    rally(child, true);
    child.join();
}

SCENARIO(waiting, a_peers_death_wakes_a_sleeper, every_wire) {
    Process victim([](Link &parent) {
        const Endpoint self;
        self.deliver(parent.exchange(self), {});
        parent.await();
        sleep_ms(50);
        raise(SIGKILL);
    });
    const Endpoint self(waiting_on(FI_WAIT_UNSPEC));
    const Name name = victim.exchange(self);
    fi_cq_entry entry{};
    self.receive({});
    require_eq(fi_cq_sread(self.cq(), &entry, 1, nullptr, patience_ms), 1);
    self.receive({.from = name});
    victim.notify();
    require_error(fi_cq_sread(self.cq(), &entry, 1, nullptr, patience_ms), FI_EAVAIL);
    victim.wait();
}

SCENARIO(waiting, a_queue_without_a_wait_object_has_no_descriptor, auto_wire) {
    const Endpoint self(waiting_on(FI_WAIT_NONE));
    int descriptor = -1;
    require_refused(fi_control(self.queue().cq.id(), FI_GETWAIT, &descriptor));
}

SCENARIO(waiting, a_set_of_descriptors_wakes_and_a_blocking_read_gives_the_source, every_wire) {
    Process sender(send_on_demand);
    Options options = waiting_on(FI_WAIT_POLLFD);
    options.caps |= FI_SOURCE;
    const Endpoint self(options);
    sender.put(self.name());
    pollfd descriptor{};
    fi_wait_pollfd set{.nfds = 1, .fd = &descriptor};
    ok(fi_control(self.queue().cq.id(), FI_GETWAIT, &set));
    self.receive({});
    fid *queue = self.queue().cq.id();
    wait_until([&] { return fi_trywait(self.domain().fabric, &queue, 1) == 0; }, "leave to sleep");
    sender.put(tiny_size);
    require_eq(poll(&descriptor, 1, patience_ms), 1);
    fi_cq_entry entry{};
    fi_addr_t source = 0;
    require_eq(fi_cq_sreadfrom(self.cq(), &entry, 1, &source, nullptr, patience_ms), 1);
    require_eq(source, FI_ADDR_NOTAVAIL);

    const Endpoint known;
    const fi_addr_t its_index = self.address_of(known);
    self.receive({});
    known.deliver(self, {});
    require_eq(fi_cq_sreadfrom(self.cq(), &entry, 1, &source, nullptr, patience_ms), 1);
    require_eq(source, its_index);
}

SCENARIO(poll_sets, leave_a_signal_for_the_reader, auto_wire) {
    const Endpoint self(waiting_on(FI_WAIT_UNSPEC));
    Owned<fid_poll> set;
    fi_poll_attr attr{};
    ok(fi_poll_open(self.domain().domain, &attr, set.out()));
    ok(fi_poll_add(set, self.queue().cq.id(), 0));
    ok(fi_cq_signal(self.cq()));
    void *context = nullptr;
    require_eq(fi_poll(set, &context, 1), 0);
    fi_cq_entry entry{};
    require_error(fi_cq_sread(self.cq(), &entry, 1, nullptr, -1), FI_EAGAIN);
}

SCENARIO(wait_sets, wake_for_any_member, every_wire) {
    Process sender(send_on_demand);
    Domain domain(waiting_on(FI_WAIT_SET));
    Owned<fid_wait> set;
    fi_wait_attr attr{.wait_obj = FI_WAIT_UNSPEC};
    ok(fi_wait_open(domain.fabric, &attr, set.out()));
    domain.options.cq.wait_set = set;
    const Endpoint quiet(domain), busy(domain);
    const EventQueue events(domain, {.flags = FI_WRITE, .wait_obj = FI_WAIT_SET, .wait_set = set});
    sender.put(busy.name());
    require_error(fi_wait(set, 10), FI_ETIMEDOUT);
    require_error(set.close(), FI_EBUSY);

    for (const size_t size : protocol_sizes) {
        busy.receive({.size = size});
        sender.put(size);
        for (fi_cq_entry entry{}; fi_cq_read(busy.cq(), &entry, 1) != 1;)
            ok(fi_wait(set, patience_ms));
    }
    const fi_eq_entry event{};
    require_eq(fi_eq_write(events, FI_NOTIFY, &event, sizeof event, 0), sizeof event);
    ok(fi_wait(set, patience_ms));
}

SCENARIO(poll_sets, name_the_members_that_have_news, every_wire) {
    Domain domain(waiting_on(FI_WAIT_NONE));
    const Endpoint quiet(domain), busy(domain), sender;
    const Counter counter(domain);
    Owned<fid_poll> set;
    fi_poll_attr attr{};
    ok(fi_poll_open(domain.domain, &attr, set.out()));
    const std::array members{quiet.queue().cq.id(), busy.queue().cq.id(), counter.id()};
    for (fid *member : members)
        ok(fi_poll_add(set, member, 0));
    std::array<void *, 3> contexts{};
    const auto poll = [&] { return fi_poll(set, contexts.data(), 3); };
    require_eq(poll(), 0);

    busy.receive({.size = rendezvous_size});
    sender.send(busy, {.size = rendezvous_size});
    wait_until([&] { return poll() != 0; }, "news");
    require(poll() == 1 && contexts[0] == &busy.queue(), "the busy queue is named");
    fi_cq_entry entry{};
    require_eq(fi_cq_read(busy.cq(), &entry, 1), 1);

    ok(fi_cntr_add(counter, 1));
    require(poll() == 1 && contexts[0] == &counter, "the counter is named");
    require_eq(poll(), 0);
    for (fid *member : members)
        ok(fi_poll_del(set, member, 0));
    ok(fi_cntr_add(counter, 1));
    require_eq(poll(), 0);
}

SCENARIO(event_queues, keep_what_the_application_writes_in_order, auto_wire) {
    const Domain domain;
    const EventQueue events(domain, {.size = 32, .flags = FI_WRITE, .wait_obj = FI_WAIT_FD});
    const int descriptor = wait_descriptor(events.id());
    fi_eq_entry entry{.fid = events.id()};
    fi_eq_err_entry error{};
    uint32_t kind = 0;
    require_error(fi_eq_read(events, &kind, &entry, sizeof entry, 0), FI_EAGAIN);
    require_error(fi_eq_readerr(events, &error, 0), FI_EAGAIN);
    require(!becomes_readable(descriptor, 0), "an empty queue is quiet");

    for (entry.data = 0; entry.data < 32; ++entry.data)
        require_eq(fi_eq_write(events, FI_NOTIFY, &entry, sizeof entry, 0), sizeof entry);
    require(becomes_readable(descriptor, patience_ms), "a full one is not");
    for (uint64_t index = 0; index < 32; ++index)
        for (const uint64_t flags : {uint64_t{FI_PEEK}, uint64_t{0}}) {
            require_eq(fi_eq_sread(events, &kind, &(entry = {}), sizeof entry, -1, flags),
                       sizeof entry);
            require(kind == FI_NOTIFY && entry.fid == events.id(), "it is as written");
            require_eq(entry.data, index);
        }
    require_error(fi_eq_sread(events, &kind, &entry, sizeof entry, 5, 0), FI_EAGAIN);
}

SCENARIO(event_queues, report_asynchronous_insertions, auto_wire) {
    const Domain domain;
    const EventQueue events(domain);
    Owned<fid_av> av;
    fi_av_attr attr{.type = FI_AV_TABLE, .flags = FI_EVENT};
    ok(fi_av_open(domain.domain, &attr, av.out(), nullptr));
    const std::array<sockaddr_in, 3> names{
        Name::of("127.0.0.1", 1).socket_address(), {}, Name::of("127.0.0.1", 2).socket_address()};
    std::array<fi_addr_t, 3> addresses{};
    require_error(fi_av_insert(av, names.data(), 3, addresses.data(), 0, &attr), FI_ENOEQ);

    ok(fi_av_bind(av, events.id(), 0));
    ok(fi_av_insert(av, names.data(), 3, addresses.data(), 0, &attr));
    const Event failure = events.next();
    require(failure.error != 0 && failure.context == &attr, "the bad name is reported first");
    const Event done = events.expect(FI_AV_COMPLETE, av.id());
    require(done.context == &attr && done.data.at(0) == 2, "two were inserted");
    require_eq(addresses[1], FI_ADDR_NOTAVAIL);
}

SCENARIO(automatic_progress, serves_a_process_that_never_calls, every_wire) {
    const Options automatic{.caps = one_sided_caps, .progress = FI_PROGRESS_AUTO};
    Process target([&](Link &parent) {
        const Endpoint self(automatic);
        require_eq(self.domain().info->domain_attr->data_progress, FI_PROGRESS_AUTO);
        uint64_t word = 0;
        const Owned<fid_mr> mr = expose(self, &word, 8);
        const Operation &received = self.receive({.size = 3 * mib});
        parent.put(Place{self, fi_mr_key(mr)});
        parent.await_asleep();
        received.buffer.require_holds(Message{.size = 3 * mib}.payload());
    });
    const Endpoint self({.caps = one_sided_caps});
    const auto place = target.get<Place>();
    self.deliver(place.owner, {.size = 3 * mib, .flags = delivered});
    for (uint64_t count = 0; count < 1000; ++count)
        require_eq(fetched(fetch_add(self, place, 1)), count);
    target.notify();
    target.join();
}

SCENARIO(waiting, a_threshold_is_passed_as_the_number_itself, every_wire) {
    Process sender(send_on_demand);
    Options options = waiting_on(FI_WAIT_UNSPEC);
    options.cq.wait_cond = FI_CQ_COND_THRESHOLD;
    const Endpoint self(options);
    sender.put(self.name());
    for (int count = 0; count < 3; ++count) {
        self.receive({});
        sender.put(tiny_size);
    }
    std::array<fi_cq_entry, 3> entries{};
    require_eq(fi_cq_sread(self.cq(), entries.data(), 3, reinterpret_cast<void *>(3), patience_ms),
               3);
}

SCENARIO(waiting, a_mutex_and_condition_are_refused, auto_wire) {
    const Domain domain;
    fi_cq_attr attr{.wait_obj = FI_WAIT_MUTEX_COND};
    Owned<fid_cq> cq;
    require_error(fi_cq_open(domain.domain, &attr, cq.out(), nullptr), FI_ENOSYS);
}

SCENARIO(poll_sets, still_name_a_counter_that_ended_a_wait, auto_wire) {
    const Domain domain;
    Owned<fid_wait> waits;
    fi_wait_attr wait_attr{.wait_obj = FI_WAIT_UNSPEC};
    ok(fi_wait_open(domain.fabric, &wait_attr, waits.out()));
    const Counter counter(domain, FI_WAIT_SET, waits);
    Owned<fid_poll> polls;
    fi_poll_attr poll_attr{};
    ok(fi_poll_open(domain.domain, &poll_attr, polls.out()));
    ok(fi_poll_add(polls, counter.id(), 0));

    ok(fi_cntr_add(counter, 1));
    ok(fi_wait(waits, patience_ms));
    void *context = nullptr;
    require_eq(fi_poll(polls, &context, 1), 1);
    ok(fi_poll_del(polls, counter.id(), 0));
}

} // namespace
} // namespace softhfi::test
