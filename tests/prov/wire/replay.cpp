#include "prov/wire/fabric/replay.hpp"

#include <criterion/criterion.h>

namespace softhfi::wire {
namespace {

enum Site : uint32_t { test_site = 1, clock_site, send_site, wait_site };

// Two tests and a reading of the clock, then a send; one test, then a wait.
constexpr std::array<packet::ComputeEntry, 6> recorded{{{test_site, 0, 10},
                                                        {clock_site, 0, 20},
                                                        {test_site, 0, 30},
                                                        {send_site, 1, 40},
                                                        {test_site, 0, 50},
                                                        {wait_site, 1, 60}}};

} // namespace

Test(replay, further_polls_take_nothing_and_borrow_nothing_from_the_next_stretch) {
    Replay replay(recorded);
    for (const int64_t ns : {10, 30, 0, 0})
        cr_expect(replay.next(test_site, false) == Time(ns));
    cr_expect(replay.next(clock_site, false) == Time(20));
    cr_expect(replay.next(send_site, true) == Time(40));
    cr_expect(replay.next(test_site, false) == Time(50));
}

Test(replay, fewer_polls_leave_the_rest_out) {
    Replay replay(recorded);
    cr_expect(replay.next(send_site, true) == Time(40));
    cr_expect(replay.next(test_site, false) == Time(50));
    cr_expect(replay.next(wait_site, true) == Time(60));
}

Test(replay, work_between_polls_that_are_not_made_is_still_done) {
    constexpr std::array<packet::ComputeEntry, 4> overlapped{
        {{test_site, 0, 5000}, {test_site, 0, 6000}, {test_site, 0, 7000}, {wait_site, 1, 40}}};
    Replay replay(overlapped);
    cr_expect(replay.next(test_site, false) == Time(5000));
    cr_expect(!replay.has_carried_work());
    cr_expect(replay.next(wait_site, true) == Time(13040));
    cr_expect(replay.has_carried_work());
}

Test(replay, another_call_or_one_too_many_has_no_time) {
    Replay replay(recorded);
    cr_expect(!replay.next(wait_site, true));
    cr_expect(replay.next(send_site, true) && replay.next(wait_site, true));
    cr_expect(!replay.next(wait_site, true));
}

} // namespace softhfi::wire
