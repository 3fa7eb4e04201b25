#include "prov/transport/local_streak.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace std::chrono_literals;
using transport::LocalStreak;

namespace {

// A process that polls at a steady pace.
struct SteadyPoller {
    // True if the poll skipped the wire.
    bool poll(bool found_packet, Time after = 10ns) {
        clock.advance(after);
        return streak.spares_wire(found_packet, clock);
    }

    // Waits nine polls for each of some local packets, and gives how many polls read the wire.
    unsigned exchange(unsigned packets) {
        unsigned reads = 0;
        for (unsigned count = 1; count <= 10 * packets; ++count)
            reads += poll(count % 10 == 0) ? 0 : 1;
        return reads;
    }

    VirtualClock clock;
    LocalStreak streak;
};

} // namespace

TestSuite(local_streak, .timeout = 240);

Test(local_streak, a_local_exchange_reads_the_wire_seldom_but_regularly) {
    SteadyPoller poller;
    poller.exchange(LocalStreak::least_length);
    const Time start = poller.clock.now();
    const unsigned reads = poller.exchange(10000);
    const auto due =
        static_cast<unsigned>((poller.clock.now() - start) / LocalStreak::longest_neglect);
    cr_expect_geq(reads, due * 9 / 10);
    cr_expect_leq(reads, due + 1);
}

Test(local_streak, every_poll_reads_the_wire_once_the_local_peers_are_silent) {
    SteadyPoller poller;
    poller.exchange(100);
    const Time start = poller.clock.now();
    while (poller.clock.now() - start < LocalStreak::longest_silence + 1us)
        poller.poll(false);
    for (int count = 0; count < 10000; ++count)
        cr_expect_not(poller.poll(false));
}

Test(local_streak, traffic_on_the_wire_keeps_every_poll_reading_it) {
    SteadyPoller poller;
    poller.exchange(100);
    for (int count = 0; count < 100; ++count) {
        poller.streak.end();
        cr_expect_eq(poller.exchange(LocalStreak::least_length), 10 * LocalStreak::least_length);
    }
}

Test(local_streak, a_process_that_computes_between_polls_soon_reads_the_wire_in_each) {
    for (const Time work : {5us, 1000us}) {
        SteadyPoller poller;
        poller.exchange(100);
        for (unsigned count = 0; count < LocalStreak::polls_on_trust; ++count)
            poller.poll(true, work);
        for (unsigned count = 0; count < 100; ++count)
            cr_expect_not(poller.poll(true, work));
    }
}
