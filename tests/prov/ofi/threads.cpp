// Threads that share a domain, or have one each. Criterion cannot run under ThreadSanitizer, so
// this is a plain program that prints TAP.

#include "tests/support/events.hpp"
#include "tests/support/host.hpp"
#include "tests/support/one_sided.hpp"
#include "tests/support/wires.hpp"

#include <atomic>
#include <cstdio>
#include <thread>

namespace softhfi::test {
namespace {

constexpr uint64_t thread_count = 4;

// Runs body(index) on each of `count` threads.
void in_threads(uint64_t count, const auto &body) {
    std::vector<std::jthread> threads;
    for (uint64_t index = 0; index < count; ++index)
        threads.emplace_back([&body, index] {
            try {
                body(index);
            } catch (const Failure &failure) {
                fail_later(failure.what());
            }
        });
}

// An operation whose completion any thread may read. The tests hold no lock of their own, which
// would hide the provider's races.
struct Request : Operation {
    std::atomic<int> error = -1;

    explicit Request(size_t size) : Operation{Buffer(size)} {}

    // Reads the queue until this request ends, and gives its error number.
    int finish(fid_cq *cq) const {
        wait_until([&] { return read(cq) && error >= 0; }, "a completion");
        return error;
    }

    static bool read(fid_cq *cq) {
        fi_cq_err_entry entry{};
        ssize_t result = fi_cq_read(cq, &entry, 1);
        if (result == -FI_EAVAIL)
            result = fi_cq_readerr(cq, &entry, 0);
        if (result == 1)
            require_eq(static_cast<Request *>(entry.op_context)->error.exchange(entry.err), -1);
        else
            require_error(result, FI_EAGAIN);
        return true;
    }
};

Options thread_safe() {
    return {.threading = FI_THREAD_SAFE,
            .cq = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_UNSPEC}};
}

// Sends on one endpoint and receives on the other, while other threads do the same.
void relay(const Endpoint &from, fi_addr_t address, const Endpoint &to, const Message &message) {
    Request sent(message.size);
    Request received(message.size);
    sent.buffer.fill(message.payload());
    post([&] { return from.try_send(sent, address, message); });
    post([&] { return to.try_receive(received, {.tag = message.tag}); });
    wait_until(
        [&] { return Request::read(from.cq()) && Request::read(to.cq()) && received.error >= 0; },
        "the message");
    ok(received.error);
    ok(sent.finish(from.cq()));
    received.buffer.require_holds(message.payload());
}

void threads_share_endpoints_and_queues() {
    const Endpoint alice(thread_safe()), bob(thread_safe());
    const fi_addr_t to_bob = alice.address_of(bob);
    const fi_addr_t to_alice = bob.address_of(alice);
    in_threads(thread_count, [&](uint64_t tag) {
        for (uint64_t serial = 0; serial < 60; ++serial) {
            const Message message{protocol_sizes.at(serial % 4), tag, serial};
            relay(alice, to_bob, bob, message);
            relay(bob, to_alice, alice, {.tag = tag, .serial = serial});
        }
    });
}

void each_message_goes_to_exactly_one_thread() {
    constexpr uint64_t each = 500;
    const Endpoint self(thread_safe());
    const fi_addr_t address = self.address_of(self);
    std::vector<std::atomic<int>> seen(thread_count * each);
    in_threads(thread_count, [&](uint64_t index) {
        for (uint64_t number = index * each; number < (index + 1) * each; ++number) {
            post([&] {
                return Request::read(self.cq()) ? fi_tinject(self.ep(), &number, 8, address, 0) : 0;
            });
            Request received(0);
            uint64_t got = 0;
            ok(fi_trecv(self.ep(), &got, 8, nullptr, FI_ADDR_UNSPEC, 0, 0, &received));
            ok(received.finish(self.cq()));
            ++seen.at(got);
        }
    });
    for (const std::atomic<int> &count : seen)
        require_eq(count.load(), 1);
}

void control_calls_run_beside_traffic() {
    const Endpoint self(thread_safe());
    Domain &domain = self.domain();
    const fi_addr_t address = self.address_of(self);
    in_threads(thread_count, [&](uint64_t index) {
        for (uint64_t round = 0; round < 40; ++round) {
            if (index == 0) {
                const Endpoint passing(domain);
                fi_addr_t added = FI_ADDR_NOTAVAIL;
                require_eq(fi_av_insert(domain.av, &passing.name().bytes, 1, &added, 0, nullptr),
                           1);
                relay(self, added, passing, {});
                ok(fi_av_remove(domain.av, &added, 1, 0));
            } else if (index == 1) {
                Request doomed(8);
                ok(self.try_receive(doomed, {.tag = index}));
                ok(fi_cancel(self.id(), &doomed));
                require_eq(doomed.finish(self.cq()), FI_ECANCELED);
            } else {
                relay(self, address, self, {protocol_sizes.at(round % 4), index, round});
            }
        }
    });
}

void a_blocked_reader_does_not_keep_others_out() {
    const Endpoint self(thread_safe());
    const fi_addr_t address = self.address_of(self);
    in_threads(2, [&](uint64_t index) {
        if (index == 0) {
            Request received(0);
            fi_cq_entry entry{};
            ok(self.try_receive(received, {}));
            require_eq(fi_cq_sread(self.cq(), &entry, 1, nullptr, patience_ms), 1);
        } else {
            sleep_ms(20);
            post([&] { return fi_tinject(self.ep(), nullptr, 0, address, 0); });
        }
    });
}

void a_signal_ends_a_blocking_read() {
    const Endpoint self(thread_safe());
    std::atomic<bool> woken = false;
    in_threads(2, [&](uint64_t index) {
        if (index == 0) {
            fi_cq_entry entry{};
            const ssize_t result = fi_cq_sread(self.cq(), &entry, 1, nullptr, -1);
            woken = true;
            require(result == -FI_EAGAIN || result == -FI_ECANCELED, "it gives no entry");
        } else {
            sleep_ms(20);
            ok(fi_cq_signal(self.cq()));
            wait_until([&] { return woken.load(); }, "the reader to wake");
        }
    });
}

void threads_with_a_domain_each_need_no_lock() {
    std::array<Name, thread_count> names;
    std::atomic<uint64_t> named = 0;
    in_threads(thread_count, [&](uint64_t index) {
        const Endpoint self;
        names.at(index) = self;
        ++named;
        wait_until([&] { return named == thread_count; }, "the other threads");
        for (uint64_t serial = 0; serial < 40; ++serial) {
            const Message message{.size = protocol_sizes.at(serial % 4), .serial = serial};
            const Operation &sent = self.send(names.at((index + 1) % thread_count), message);
            if (serial == 10 * index) // long enough for the service thread to take over
                sleep_ms(250);
            self.expect(message);
            sent.succeeds();
        }
    });
}

void threads_add_remotely_and_wait_on_one_counter() {
    constexpr uint64_t each = 200;
    Options options = thread_safe();
    options.caps = one_sided_caps;
    options.progress = FI_PROGRESS_AUTO;
    options.selective = true;
    const Endpoint target(options);
    uint64_t word = 0;
    const Owned<fid_mr> mr = expose(target, &word, sizeof word);

    options.enable = false;
    Domain domain(options);
    const Counter added(domain);
    Endpoint self(domain);
    ok(fi_ep_bind(self.ep(), added.id(), FI_READ | FI_WRITE));
    self.enable();
    const fi_addr_t address = self.address_of(target);
    in_threads(thread_count, [&](uint64_t) {
        const uint64_t one = 1;
        for (uint64_t count = 1; count <= each; ++count) {
            post([&] {
                return fi_inject_atomic(self.ep(), &one, 1, address, 0, fi_mr_key(mr), FI_UINT64,
                                        FI_SUM);
            });
            ok(fi_cntr_wait(added, count, patience_ms));
        }
        ok(fi_cntr_wait(added, thread_count * each, patience_ms));
    });
    require_eq(added.value(), thread_count * each);
    wait_until([&] { return std::atomic_ref(word) == thread_count * each; }, "every addition");
}

void regions_come_and_go_under_another_threads_writes() {
    constexpr uint64_t key = 7;
    Options options = thread_safe();
    options.caps = one_sided_caps;
    options.progress = FI_PROGRESS_AUTO;
    const Endpoint target(options);
    std::atomic<int> successes = 0;
    in_threads(2, [&](uint64_t index) {
        if (index == 0) {
            const Endpoint self({.caps = one_sided_caps});
            for (uint64_t round = 0; successes < 20; ++round) {
                const Message message{.size = protocol_sizes.at(round % 4), .flags = delivered};
                successes += write_to(self, {target, key}, message).wait().err == 0 ? 1 : 0;
                self.queue().forget_operations();
            }
            return;
        }
        wait_until(
            [&] {
                const Buffer memory(rendezvous_size);
                Owned<fid_mr> mr;
                ok(fi_mr_reg(target.domain().domain, memory.data(), memory.size(), remote_access, 0,
                             key, 0, mr.out(), nullptr));
                sleep_ms(2);
                return successes >= 20;
            },
            "the writes");
    });
}

void one_thread_wakes_another_through_a_counter_and_an_event_queue() {
    const Domain domain(thread_safe());
    const Counter counter(domain);
    const EventQueue events(domain, {.flags = FI_WRITE, .wait_obj = FI_WAIT_UNSPEC});
    in_threads(2, [&](uint64_t index) {
        for (uint64_t round = 1; round <= 500; ++round) {
            fi_eq_entry entry{.data = round};
            uint32_t kind = 0;
            if (index == 0) {
                ok(fi_cntr_add(counter, 1));
                require_eq(fi_eq_sread(events, &kind, &entry, sizeof entry, patience_ms, 0),
                           sizeof entry);
                require_eq(entry.data, round);
            } else {
                ok(fi_cntr_wait(counter, round, patience_ms));
                require_eq(fi_eq_write(events, FI_NOTIFY, &entry, sizeof entry, 0), sizeof entry);
            }
        }
    });
}

// FI_THREAD_DOMAIN serialises only data transfers: control calls may come from any thread.
void control_calls_run_beside_a_domains_own_thread() {
    const Endpoint self({.caps = one_sided_caps, .cq = {.format = FI_CQ_FORMAT_CONTEXT}});
    const RegisteredBuffer exposed(self, short_size);
    const fi_addr_t address = self.address_of(self);
    in_threads(2, [&](uint64_t index) {
        const Buffer memory(short_size);
        for (uint16_t round = 1; round <= 300; ++round) {
            if (index == 0) {
                Request read(0);
                post([&] {
                    return fi_read(self.ep(), memory.data(), short_size, nullptr, address, 0,
                                   exposed.start.key, &read);
                });
                ok(read.finish(self.cq()));
            } else {
                const Owned<fid_mr> passing = expose(self, memory.data(), short_size);
                const Name unused = Name::of("127.0.0.1", round);
                require_eq(fi_av_insert(self.domain().av, &unused.bytes, 1, nullptr, 0, nullptr),
                           1);
            }
        }
    });
}

struct Case {
    const char *name;
    void (*body)();
};

#define CASE(body)                                                                                 \
    Case {                                                                                         \
        #body, body                                                                                \
    }
constexpr std::array cases{
    CASE(threads_share_endpoints_and_queues),
    CASE(each_message_goes_to_exactly_one_thread),
    CASE(control_calls_run_beside_traffic),
    CASE(a_blocked_reader_does_not_keep_others_out),
    CASE(a_signal_ends_a_blocking_read),
    CASE(threads_with_a_domain_each_need_no_lock),
    CASE(control_calls_run_beside_a_domains_own_thread),
    CASE(threads_add_remotely_and_wait_on_one_counter),
    CASE(regions_come_and_go_under_another_threads_writes),
    CASE(one_thread_wakes_another_through_a_counter_and_an_event_queue),
};

} // namespace
} // namespace softhfi::test

int main(int argc, char **argv) {
    using namespace softhfi::test;
    constexpr std::string_view tap_option = "--tap="; // as Criterion's programs take it
    if (argc > 1 && std::string_view(argv[1]).starts_with(tap_option) &&
        std::freopen(argv[1] + tap_option.size(), "w", stdout) == nullptr)
        return 2;
    bool failed = false;
    std::printf("1..%zu\n", cases.size());
    for (const Case &each : cases) {
        const Outcome outcome = run_on(every_wire, each.body);
        const bool bad = outcome.kind == Outcome::Kind::failed;
        std::printf("%s - threads::%s%s\n", bad ? "not ok" : "ok", each.name,
                    outcome.kind == Outcome::Kind::skipped ? " # SKIP" : "");
        for (const std::string &line : split(outcome.text, '\n'))
            std::printf("# %s\n", line.c_str());
        failed |= bad;
    }
    return failed ? 1 : 0;
}
