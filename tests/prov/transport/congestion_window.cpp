#include "prov/transport/congestion_window.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace std::chrono_literals;

namespace {

transport::CongestionWindow window_of(size_t bytes, Time round_trip) {
    transport::CongestionWindow window(bytes);
    window.set_ceiling(1 << 20);
    window.set_round_trip(round_trip, round_trip);
    return window;
}

} // namespace

TestSuite(congestion_window, .timeout = 240);

Test(congestion_window, it_doubles_until_a_loss_and_then_grows_by_a_page_a_round_trip) {
    transport::CongestionWindow window = window_of(50000, 1ms);
    window.on_delivery(50000, 0ms);
    cr_expect_eq(window.bytes(), 100000U);
    window.on_loss(1ms, 2ms);
    cr_expect_eq(window.bytes(), 80000U);
    window.on_delivery(80000, 2ms);
    cr_expect_eq(window.bytes(), 84096U);
}

Test(congestion_window, losses_and_becns_of_one_round_trip_count_once) {
    transport::CongestionWindow window = window_of(100000, 1ms);
    window.on_loss(1ms, 2ms);
    window.on_loss(1500us, 2500us);
    window.on_becn(2900us);
    cr_expect_eq(window.bytes(), 80000U);
    window.on_becn(3ms);
    cr_expect_eq(window.bytes(), 64000U);
}

Test(congestion_window, after_a_loss_expected_packets_go_at_one_window_a_round_trip) {
    transport::CongestionWindow window = window_of(1000000, 1ms);
    cr_expect_eq(window.allowance(0ms), SIZE_MAX);
    window.on_loss(0ms, 0ms);
    size_t sent = 0;
    for (Time now{}; now < 10ms; now += 1us) {
        if (window.allowance(now) == 0)
            continue;
        window.on_burst(8000, now);
        sent += 8000;
    }
    cr_expect(sent >= 8'000'000 && sent < 8'250'000, "%zu bytes", sent);
}
