// A wait with a timeout has to be real, since something else may end it. The model stops at its
// deadline meanwhile, and if it times out, the thread's clock moves on to there.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>

// A wait's deadline in the program's elapsed time, and on the real clock.
struct Deadline {
    int64_t elapsed_ns; // negative if the wait is left alone
    struct timespec real;
};

static struct Deadline before_wait(struct Deadline deadline) {
    if (deadline.elapsed_ns >= 0 && era == era_program && self.calls_mpi)
        KEEPER(limit_wait(deadline.elapsed_ns));
    return deadline;
}

static struct Deadline deadline_at(clockid_t clock, const struct timespec *time,
                                   const void *caller) {
    if (!has_virtual_time(caller) || base_ns(clock) < 0 || !is_valid(time))
        return (struct Deadline){-1, *time};
    const int64_t end = ns_of(time) - base_ns(clock);
    const int64_t rest = end - elapsed_ns(caller);
    return before_wait(
        (struct Deadline){end > 0 ? end : 0, timespec_of(real_ns(clock) + (rest > 0 ? rest : 0))});
}

static struct Deadline deadline_in(int64_t ns, const void *caller) {
    return before_wait(
        (struct Deadline){ns > 0 && has_virtual_time(caller) ? elapsed_ns(caller) + ns : -1});
}

static int after_wait(int result, bool timed_out, struct Deadline deadline, const void *caller) {
    const int error = errno;
    if (deadline.elapsed_ns >= 0 && era == era_program && self.calls_mpi)
        KEEPER(limit_wait(-1));
    if (deadline.elapsed_ns >= 0 && timed_out)
        pass_until(deadline.elapsed_ns, caller);
    errno = error;
    return result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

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

// The body of a function whose last argument is `time` on `clock`. A semaphore's reports by errno.
#define WAIT_UNTIL(clock, name, ...)                                                               \
    {                                                                                              \
        const struct Deadline deadline = deadline_at(clock, time, CALLER);                         \
        const int result = NEXT(name)(__VA_ARGS__, &deadline.real);                                \
        return after_wait(result, (result < 0 ? errno : result) == ETIMEDOUT, deadline, CALLER);   \
    }
typedef const struct timespec *Until;

// A condition does not tell which clock it has, but the two are decades apart.
static clockid_t clock_of(Until time) {
    return ns_of(time) > base_ns(CLOCK_REALTIME) / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

// clang-format off
EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, Until time)
    WAIT_UNTIL(clock_of(time), pthread_cond_timedwait, condition, mutex)
EXPORTED int sem_timedwait(sem_t *semaphore, Until time)
    WAIT_UNTIL(CLOCK_REALTIME, sem_timedwait, semaphore)
EXPORTED int pthread_mutex_timedlock(pthread_mutex_t *mutex, Until time)
    WAIT_UNTIL(CLOCK_REALTIME, pthread_mutex_timedlock, mutex)
EXPORTED int pthread_rwlock_timedrdlock(pthread_rwlock_t *lock, Until time)
    WAIT_UNTIL(CLOCK_REALTIME, pthread_rwlock_timedrdlock, lock)
EXPORTED int pthread_rwlock_timedwrlock(pthread_rwlock_t *lock, Until time)
    WAIT_UNTIL(CLOCK_REALTIME, pthread_rwlock_timedwrlock, lock)

#if __GLIBC_PREREQ(2, 30)
EXPORTED int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    clockid_t clock, Until time)
    WAIT_UNTIL(clock, pthread_cond_clockwait, condition, mutex, clock)
EXPORTED int sem_clockwait(sem_t *semaphore, clockid_t clock, Until time)
    WAIT_UNTIL(clock, sem_clockwait, semaphore, clock)
EXPORTED int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock, Until time)
    WAIT_UNTIL(clock, pthread_mutex_clocklock, mutex, clock)
EXPORTED int pthread_rwlock_clockrdlock(pthread_rwlock_t *lock, clockid_t clock, Until time)
    WAIT_UNTIL(clock, pthread_rwlock_clockrdlock, lock, clock)
EXPORTED int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock, Until time)
    WAIT_UNTIL(clock, pthread_rwlock_clockwrlock, lock, clock)
#endif
    // clang-format on

    // NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

    // The futures of libstdc++ wait in these two, which return false on a timeout.
    typedef bool FutureWait(void *base, unsigned *word, unsigned value, bool timed, long s,
                            long ns);
#define FUTURE_WAIT(name)                                                                          \
    "_ZNSt28__atomic_futex_unsigned_base" name                                                     \
    "EPjjbNSt6chrono8durationIlSt5ratioILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE"

#define DEFINE_FUTURE_WAIT(function, name, clock)                                                  \
    EXPORTED FutureWait function __asm__(FUTURE_WAIT(name));                                       \
    bool function(void *base, unsigned *word, unsigned value, bool timed, long s, long ns) {       \
        static void *_Atomic next;                                                                 \
        FutureWait *wait =                                                                         \
            (FutureWait *)find_in_library(&next, "libstdc++.so.6", FUTURE_WAIT(name));             \
        if (!timed)                                                                                \
            return wait(base, word, value, timed, s, ns);                                          \
        const struct Deadline deadline = deadline_at(clock, &(struct timespec){s, ns}, CALLER);    \
        const bool woken =                                                                         \
            wait(base, word, value, timed, deadline.real.tv_sec, deadline.real.tv_nsec);           \
        after_wait(0, !woken, deadline, CALLER);                                                   \
        return woken;                                                                              \
    }
DEFINE_FUTURE_WAIT(await_future, "19_M_futex_wait_until", CLOCK_REALTIME)
DEFINE_FUTURE_WAIT(await_future_steadily, "26_M_futex_wait_until_steady", CLOCK_MONOTONIC)
