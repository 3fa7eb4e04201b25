// A sleep takes virtual time, and none of the wall's. A wait with a timeout has to be real, since
// something else may end it. If it times out, the virtual clock moves on to its deadline.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <unistd.h>

static bool is_valid(const struct timespec *time) {
    return time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < ns_a_second;
}

// True if the caller sleeps on the wall's time. Within a call, an MPI sleeps for its launcher.
static bool sleeps_really(const void *caller) {
    if (era == era_program && self.depth > 0 && self.calls_mpi && !is_provider(caller))
        keeper->await_launcher();
    return !has_virtual_time(caller);
}

// Returns 0 or an errno value.
static int sleep_virtually(int64_t ns, struct timespec *left, const void *caller) {
    if (era == era_program && self.calls_mpi && keeper->sleep(ns))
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

// A wait's deadline in the program's elapsed time, and on the real clock.
struct Deadline {
    int64_t elapsed_ns; // negative if the wait is left alone
    struct timespec real;
};

static struct Deadline deadline_at(clockid_t clock, const struct timespec *time,
                                   const void *caller) {
    if (!has_virtual_time(caller) || base_ns(clock) < 0 || !is_valid(time))
        return (struct Deadline){-1, *time};
    const int64_t end = ns_of(time) - base_ns(clock);
    const int64_t rest = end - elapsed_ns(caller);
    return (struct Deadline){end > 0 ? end : 0,
                             timespec_of(real_ns(clock) + (rest > 0 ? rest : 0))};
}

static struct Deadline deadline_in(int64_t ns, const void *caller) {
    return (struct Deadline){ns > 0 && has_virtual_time(caller) ? elapsed_ns(caller) + ns : -1};
}

static int after_wait(int result, bool timed_out, struct Deadline deadline, const void *caller) {
    const int error = errno;
    if (timed_out && deadline.elapsed_ns >= 0)
        pass_until(deadline.elapsed_ns, caller);
    errno = error;
    return result;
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
        return NEXT(usleep)(microseconds);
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
                        keeper->yield(site_of(CALLER));
    return polled ? 0 : NEXT(sched_yield)();
}

EXPORTED int poll(struct pollfd *files, nfds_t count, int timeout_ms) {
    const struct Deadline deadline = deadline_in(timeout_ms * INT64_C(1000000), CALLER);
    const int result = NEXT(poll)(files, count, timeout_ms);
    return after_wait(result, result == 0, deadline, CALLER);
}

EXPORTED int epoll_wait(int set, struct epoll_event *events, int count, int timeout_ms) {
    const struct Deadline deadline = deadline_in(timeout_ms * INT64_C(1000000), CALLER);
    const int result = NEXT(epoll_wait)(set, events, count, timeout_ms);
    return after_wait(result, result == 0, deadline, CALLER);
}

EXPORTED int select(int count, fd_set *reads, fd_set *writes, fd_set *faults,
                    struct timeval *timeout) {
    const struct Deadline deadline = deadline_in(
        timeout != NULL ? ns_of(&(struct timespec){timeout->tv_sec, timeout->tv_usec * 1000}) : 0,
        CALLER);
    const int result = NEXT(select)(count, reads, writes, faults, timeout);
    return after_wait(result, result == 0, deadline, CALLER);
}

// A condition does not tell which clock it has, but the two are decades apart.
EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *time) {
    const clockid_t clock =
        ns_of(time) > base_ns(CLOCK_REALTIME) / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    const struct Deadline deadline = deadline_at(clock, time, CALLER);
    const int result = NEXT(pthread_cond_timedwait)(condition, mutex, &deadline.real);
    return after_wait(result, result == ETIMEDOUT, deadline, CALLER);
}

EXPORTED int sem_timedwait(sem_t *semaphore, const struct timespec *time) {
    const struct Deadline deadline = deadline_at(CLOCK_REALTIME, time, CALLER);
    const int result = NEXT(sem_timedwait)(semaphore, &deadline.real);
    return after_wait(result, result != 0 && errno == ETIMEDOUT, deadline, CALLER);
}

#if __GLIBC_PREREQ(2, 30)
EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    clockid_t clock, const struct timespec *time) {
    const struct Deadline deadline = deadline_at(clock, time, CALLER);
    const int result = NEXT(pthread_cond_clockwait)(condition, mutex, clock, &deadline.real);
    return after_wait(result, result == ETIMEDOUT, deadline, CALLER);
}

EXPORTED int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *time) {
    const struct Deadline deadline = deadline_at(clock, time, CALLER);
    const int result = NEXT(sem_clockwait)(semaphore, clock, &deadline.real);
    return after_wait(result, result != 0 && errno == ETIMEDOUT, deadline, CALLER);
}
#endif

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
