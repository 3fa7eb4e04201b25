// The transport alone, with no PSM above it, and polled only when it asks to be.
#include "tests/prov/transport/bare_transport.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;

namespace {

struct BarePair {
    BarePair() {
        cr_assert_eq(a.transport.connect(to_b), 0);
        cr_assert(world.run_until([&] { return to_b.live(); }));
    }

    void send(uint64_t number, void *context = nullptr) {
        const packet::Header header = to_b.header(packet::Opcode::tiny, number);
        cr_assert(world.run_until([&] { return a.transport.send(to_b, header, {}, context); }));
    }

    BareNetwork world;
    BareTransport &a = world.add();
    BareTransport &b = world.add();
    transport::Connection &to_b = a.connection(b.address);
};

} // namespace

TestSuite(transport, .timeout = 240);

Test(transport, packets_come_once_and_in_order_and_then_no_poll_is_due) {
    BarePair pair;
    pair.world.network.filter = [seen = 0](Address, Address, std::vector<std::byte> &bytes,
                                           Time &) mutable {
        bytes.resize(++seen % 7 == 0 ? 0 : bytes.size());
    };
    std::array<int, 2000> contexts{};
    for (size_t number = 0; number < contexts.size(); ++number)
        pair.send(number, &contexts[number]);
    cr_assert_not(pair.world.run_until([] { return false; }));
    cr_assert_eq(pair.b.packets.size(), contexts.size());
    cr_assert_eq(pair.a.acknowledged.size(), contexts.size());
    for (size_t number = 0; number < contexts.size(); ++number) {
        cr_assert_eq(pair.b.packets[number].words[transport::field::subject], number);
        cr_assert_eq(pair.a.acknowledged[number], &contexts[number]);
    }
    cr_expect(pair.a.transport.next_deadline() == Time::max());
    cr_expect(pair.b.transport.next_deadline() == Time::max());
}

Test(transport, an_ending_says_what_each_side_may_have_lost) {
    BarePair pair;
    pair.send(0);
    cr_assert(pair.world.run_until([&] { return pair.a.transport.drained(); }));
    pair.world.network.filter = [](Address, Address, std::vector<std::byte> &bytes, Time &) {
        bytes.clear();
    };
    pair.send(1);
    pair.send(2);
    cr_assert(pair.world.run_until([&] { return !pair.a.ends.empty() && !pair.b.ends.empty(); }));
    cr_expect_eq(pair.a.ends[0].error, ETIMEDOUT);
    cr_expect_eq(pair.a.ends[0].unacknowledged, 2U);
    cr_expect_not(pair.a.ends[0].missing);
    cr_expect(pair.b.ends[0].missing);
    cr_expect(pair.to_b.closed());
}

Test(transport, a_farewell_ends_both_sides_without_an_error) {
    BarePair pair;
    pair.send(0);
    cr_assert(pair.world.run_until([&] { return pair.a.transport.drained(); }));
    pair.a.transport.say_farewell();
    cr_assert(pair.world.run_until([&] { return pair.a.transport.parted(); }));
    cr_assert(pair.a.ends.size() == 1 && pair.b.ends.size() == 1);
    cr_expect(pair.a.ends[0].error == 0 && pair.b.ends[0].error == 0 && !pair.b.ends[0].missing);
}
