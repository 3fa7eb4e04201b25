// Tells the program's threads from the MPI's, and says what the former are doing.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

bool allows_any_thread;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // guards the list
static struct Thread *threads;
static _Atomic unsigned living;
static _Atomic unsigned most_living;
static _Atomic unsigned unborn; // made, but not yet in the list
static pthread_key_t ending;
static pthread_once_t preparation = PTHREAD_ONCE_INIT;

// When the latest threads ended, for whoever joins them.
enum { kept_endings = 1024 };
static struct Ending {
    pthread_t thread;
    int64_t time_ns;
} endings[kept_endings];
static size_t ending_count;

static void unlist(void *unused) {
    (void)unused;
    const int64_t time_ns = has_virtual_time(NULL) ? elapsed_ns(NULL) : 0;
    pthread_mutex_lock(&mutex);
    endings[ending_count++ % kept_endings] = (struct Ending){pthread_self(), time_ns};
    for (struct Thread **link = &threads; *link != NULL; link = &(*link)->next) {
        if (*link == &self) {
            *link = self.next;
            --living;
            break;
        }
    }
    pthread_mutex_unlock(&mutex);
}

static void list_self(void) {
    self.id = (pid_t)syscall(SYS_gettid);
    pthread_setspecific(ending, &self);
    pthread_mutex_lock(&mutex);
    self.next = threads;
    threads = &self;
    if (++living > most_living)
        most_living = living;
    pthread_mutex_unlock(&mutex);
}

// A child of fork() has one thread, and no part in the fabric.
static void leave_job(void) {
    end_clocks();
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    threads = NULL;
    living = unborn = 0;
    list_self();
}

static void prepare(void) {
    pthread_key_create(&ending, unlist);
    pthread_atfork(NULL, NULL, leave_job);
    list_self();
}

// Another library's constructor may start a thread before ours has run.
__attribute__((constructor)) static void prepare_once(void) {
    pthread_once(&preparation, prepare);
}

struct Start {
    void *(*function)(void *);
    void *argument;
    bool of_library;
    int64_t floor_ns;
};

static void *start_thread(void *given) {
    const struct Start start = *(struct Start *)given;
    free(given);
    self.of_library = start.of_library;
    self.floor_ns = start.floor_ns;
    if (!start.of_library) {
        list_self();
        --unborn;
    }
    return start.function(start.argument);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument) {
    prepare_once();
    struct Start *start = malloc(sizeof *start);
    if (start == NULL)
        return EAGAIN;
    const bool of_library = self.depth > 0 || self.of_library;
    *start = (struct Start){function, argument, of_library,
                            has_virtual_time(CALLER) ? elapsed_ns(CALLER) : 0};
    unborn += !of_library;
    const int error = NEXT(pthread_create)(thread, attributes, start_thread, start);
    if (error != 0) {
        unborn -= !of_library;
        free(start);
    }
    return error;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED int pthread_join(pthread_t thread, void **result) {
    const int error = NEXT(pthread_join)(thread, result);
    if (error != 0 || !has_virtual_time(CALLER))
        return error;
    // A thread's name is used again, so an older ending may have it too.
    int64_t latest_ns = 0;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < kept_endings && i < ending_count; ++i)
        if (pthread_equal(endings[i].thread, thread) && endings[i].time_ns > latest_ns)
            latest_ns = endings[i].time_ns;
    pthread_mutex_unlock(&mutex);
    pass_until(latest_ns, CALLER);
    return 0;
}

// Open MPI's threads spin on a lock while another of them waits for the model. They would keep the
// CPU from the driver, for which they are all waiting.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EXPORTED int pthread_mutex_trylock(pthread_mutex_t *lock) {
    const int error = NEXT(pthread_mutex_trylock)(lock);
    if (error == EBUSY && self.depth > 0 && !is_provider(CALLER))
        syscall(SYS_sched_yield);
    return error;
}

static unsigned other_threads(void) {
    const unsigned most = atomic_exchange(&most_living, living);
    return most > 0 ? most - 1 : 0;
}

// True if only another thread can wake this one: it waits on a futex, with no timeout.
static bool waits_for_a_thread(pid_t id) {
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", id);
    const int file = open(text, O_RDONLY | O_CLOEXEC);
    const ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    char *rest = text;
    if (strtol(text, &rest, 10) != SYS_futex)
        return false;
    unsigned long timeout = 0;
    for (int argument = 0; argument < 4; ++argument)
        timeout = strtoul(rest, &rest, 16);
    return timeout == 0;
}

static bool others_may_call(bool blocked) {
    if (blocked && !allows_any_thread)
        return false;
    pthread_mutex_lock(&mutex);
    bool found = unborn > 0;
    for (const struct Thread *thread = threads; thread != NULL && !found; thread = thread->next)
        found = thread != &self && thread->depth == 0 && !waits_for_a_thread(thread->id);
    pthread_mutex_unlock(&mutex);
    return found;
}

const struct ClockUser clock_user = {other_threads, others_may_call, has_mpi};
