// A sleep takes virtual time, and none of the wall's.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

// True if the caller sleeps on the wall's time. Within a call, an MPI sleeps for its launcher.
static bool sleeps_really(const void *caller) {
    if (era == era_program && self.depth > 0 && self.calls_mpi && !is_provider(caller))
        keeper->await_launcher();
    return !has_virtual_time(caller);
}

// Open MPI's ranks poll for the launcher until the last has started. Hundreds of them on one
// machine would leave it no CPU to start on.
static useconds_t launcher_pause_us(useconds_t wanted) {
    enum { us_a_rank = 200, most_ranks = 2048 };
    const char *text = getenv("OMPI_COMM_WORLD_SIZE");
    const unsigned long ranks = text != NULL ? strtoul(text, NULL, 10) : 0;
    const useconds_t least = us_a_rank * (ranks < most_ranks ? ranks : most_ranks);
    return wanted > least ? wanted : least;
}

// Returns 0 or an errno value.
static int sleep_virtually(int64_t ns, struct timespec *left, const void *caller) {
    if (era == era_program && self.calls_mpi && KEEPER(sleep(ns)))
        return 0;
    const int64_t end = elapsed_ns(caller) + ns;
    const struct timespec length = timespec_of(ns);
    struct timespec rest = {0};
    const int error = NEXT(clock_nanosleep)(CLOCK_MONOTONIC, 0, &length, &rest);
    pass_until(end - ns_of(&rest), caller);
    if (left != NULL && error != 0)
        *left = rest;
    return error;
}

static int as_errno(int error) {
    if (error != 0)
        errno = error;
    return error != 0 ? -1 : 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                             struct timespec *left) {
    if (sleeps_really(CALLER) || base_ns(clock) < 0 || !is_valid(time))
        return NEXT(clock_nanosleep)(clock, flags, time, left);
    if ((flags & TIMER_ABSTIME) == 0)
        return sleep_virtually(ns_of(time), left, CALLER);
    const int64_t rest = ns_of(time) - base_ns(clock) - elapsed_ns(CALLER);
    return sleep_virtually(rest > 0 ? rest : 0, NULL, CALLER);
}

EXPORTED int nanosleep(const struct timespec *length, struct timespec *left) {
    if (sleeps_really(CALLER) || !is_valid(length))
        return NEXT(nanosleep)(length, left);
    return as_errno(sleep_virtually(ns_of(length), left, CALLER));
}

EXPORTED int usleep(useconds_t microseconds) {
    if (sleeps_really(CALLER))
        return NEXT(usleep)(initialising && self.depth > 0 ? launcher_pause_us(microseconds)
                                                           : microseconds);
    return as_errno(sleep_virtually(microseconds * INT64_C(1000), NULL, CALLER));
}

EXPORTED unsigned sleep(unsigned seconds) {
    if (sleeps_really(CALLER))
        return NEXT(sleep)(seconds);
    struct timespec left = {0};
    sleep_virtually((int64_t)seconds * ns_a_second, &left, CALLER);
    return (unsigned)left.tv_sec;
}

EXPORTED int sched_yield(void) {
    const bool polled = era == era_program && self.calls_mpi && !is_provider(CALLER) &&
                        KEEPER(yield(site_of(CALLER)));
    return polled ? 0 : NEXT(sched_yield)();
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
