// Senders that outrun a receiver which posts nothing.

#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

size_t resident_bytes() {
    return proc_bytes("/proc/self/status", "VmRSS");
}

void require_growth_within(size_t before, size_t limit, Where where = Where()) {
    require_le(resident_bytes(), before + limit * (sanitized ? 2 : 1), where);
}

SCENARIO(floods, unexpected_payload_is_capped_and_nothing_is_lost, plain_wires) {
    constexpr size_t cap = 64 * mib;
    constexpr uint64_t count = 3 * cap / eager_size;
    const Bytes source = pattern(eager_size + count, 1); // message n starts at byte n
    Endpoint alice, bob;
    const fi_addr_t to = alice.address_of(bob);
    Operation &sends = alice.queue().new_operation();
    sends.repeats = true;

    const size_t before = resident_bytes();
    for (uint64_t tag = 0; tag < count; ++tag) {
        post([&] {
            return fi_tsend(alice.ep(), &source[tag], eager_size, nullptr, to, tag, &sends);
        });
        if (tag % 1024 == 1023) // a long backlog must not escape the cap either
            flush(alice, bob);
    }
    flush(alice, bob);
    require_growth_within(before, cap + cap / 2);

    for (uint64_t tag = count; tag-- > 0;) {
        const Operation &received = bob.receive({.size = eager_size, .tag = tag});
        received.succeeds();
        received.buffer.require_holds({&source[tag], eager_size});
        bob.queue().forget_operations();
    }
    wait_until([&] { return sends.completions.size() == count; }, "every send to complete");
    for (const Completion &completion : sends.completions)
        ok(completion.err);

    flush(bob, alice);
    alice.deliver(bob, {.size = eager_size}); // eager again, now that there is room
    require_ge(alice.close()["rendezvous_sent"], count / 2);
}

#ifndef __SANITIZE_ADDRESS__ // which ends the process when malloc fails
SCENARIO(floods, a_receiver_that_runs_out_of_memory_gets_a_prefix_and_then_an_error, plain_wires) {
    constexpr uint64_t most = 48 * mib / eager_size;
    const auto nth = [](uint64_t serial) { return Message{.size = eager_size, .serial = serial}; };
    Process receiver([&](Link &parent) {
        const Endpoint self;
        self.deliver(parent.exchange(self), {});
        rlimit before{};
        sys(getrlimit(RLIMIT_DATA, &before));
        const rlimit scarce{proc_bytes("/proc/self/status", "VmData") + 4 * mib, before.rlim_max};
        sys(setrlimit(RLIMIT_DATA, &scarce));
        parent.notify();
        parent.await_asleep();
        sys(setrlimit(RLIMIT_DATA, &before));
        uint64_t serial = 0;
        for (;; ++serial) {
            const Operation &received = self.receive({.size = eager_size});
            if (received.wait().err != 0)
                break;
            received.receives(nth(serial));
        }
        require_ge(serial, 1);
    });
    const Endpoint self;
    const Name name = receiver.exchange(self);
    self.expect({});
    receiver.await();
    for (uint64_t serial = 0; self.send(name, nth(serial)).wait().err == 0; ++serial)
        require_le(serial, most);
    receiver.notify();
    receiver.join();
}
#endif

// Injects the numbers from 0 up, each as its own tag, until -FI_EAGAIN lasts. Gives their count.
uint64_t inject_until_refused(const Endpoint &from, const Name &to, uint64_t limit) {
    const fi_addr_t address = from.address_of(to);
    uint64_t sent = 0;
    for (int refusals = 0; refusals < 200;) {
        const ssize_t result = fi_tinject(from.ep(), &sent, sizeof sent, address, sent);
        if (result == 0) {
            require_le(++sent, limit);
            refusals = 0;
        } else {
            require_error(result, FI_EAGAIN);
            Polled::poll_all();
            if (++refusals > 100)
                linger(1);
        }
    }
    return sent;
}

SCENARIO(floods, envelopes_are_capped_and_all_can_be_matched, plain_wires) {
    constexpr uint64_t cap = 1 << 20;
    const Endpoint flooder, bob({.selective = true}), modest;
    flush(flooder, bob);

    const size_t before = resident_bytes();
    const uint64_t count = inject_until_refused(flooder, bob, cap + 20'000);
    require_ge(count, cap);
    require_growth_within(before, 256 * cap);
    for (const size_t size : protocol_sizes)
        transfer(modest, bob, {.size = size, .tag = ~uint64_t{0}});

    std::vector<uint64_t> received(count, ~uint64_t{0});
    for (uint64_t index = 0; index < count; ++index) {
        const uint64_t tag = index * 1'299'709 % count; // a prime above any count
        post([&] {
            return fi_trecv(bob.ep(), &received[tag], 8, nullptr, FI_ADDR_UNSPEC, tag, 0, nullptr);
        });
    }
    flush(flooder, bob);
    for (uint64_t tag = 0; tag < count; ++tag)
        require_eq(received[tag], tag);
}

} // namespace
} // namespace softhfi::test
