// What bounds the memory of unexpected messages.
#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;

TestSuite(pressure, .timeout = 240);

Test(pressure, a_send_that_was_queued_before_the_cap_can_be_matched_past_it) {
    Rig rig;
    Node &a = rig.add();
    Node &b = rig.add({.tuning = {.limits = {.most_unexpected = 100}}});
    const Outcome *last = nullptr;
    for (uint64_t tag = 1; tag <= 5000; ++tag)
        last = &a.send(b, Buffer{}, tag);
    cr_assert(rig.finish({last, &b.receive({}, {5000, 0, 0})}));
    rig.run_for(1ms);
    cr_expect_eq(a.send(b, Buffer{}).error, EAGAIN);
}

Test(pressure, an_unexpected_message_borrows_a_spare_buffer_and_returns_it) {
    Rig rig;
    Node &a = rig.add();
    Node &b = rig.add();
    const Buffer message = patterned(6000, 1);
    auto spare = b.pool.payloads.take(message.size());
    const std::span<std::byte> kept(spare.get(), message.size());
    std::ranges::fill(kept, std::byte{});
    b.pool.payloads.give_back(std::move(spare), kept.size());
    a.send(b, message);
    rig.run_for(1ms);
    cr_expect(std::ranges::equal(kept, message));
    Buffer room(message.size());
    cr_assert(rig.finish({&b.receive(room)}));
    const Buffer in_the_way(message.size()); // which would take its place, had it been freed
    cr_expect_eq(b.pool.payloads.take(message.size()).get(), kept.data());
}
