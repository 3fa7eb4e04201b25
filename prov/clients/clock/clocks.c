// The clocks that a program reads.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/time.h>

_Atomic enum Era era;
const struct ClockKeeper *keeper;
_Thread_local struct Thread self;

enum { clock_count = CLOCK_BOOTTIME + 1, reading_ns = 25 };

static int64_t bases_ns[clock_count];
static int64_t wall_less_elapsed_ns; // in era_after
static double cpu_scale;
static uintptr_t provider_code;
static size_t provider_code_bytes;

void *find_next(void *_Atomic *cache, const char *name) {
    // Before glibc 2.36, dlsym gives the oldest version, which for conditions has another layout.
    if (*cache == NULL && strcmp(name, "pthread_cond_timedwait") == 0)
        *cache = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    if (*cache == NULL)
        *cache = dlsym(RTLD_NEXT, name);
    return *cache;
}

void *find_in_library(void *_Atomic *cache, const char *library, const char *name) {
    if (find_next(cache, name) == NULL)
        *cache = dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), name);
    return *cache;
}

static int note_if_provider(struct dl_phdr_info *object, size_t size, void *address) {
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; ++i) {
        const uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            (uintptr_t)address - start < object->dlpi_phdr[i].p_memsz) {
            provider_code = start;
            provider_code_bytes = object->dlpi_phdr[i].p_memsz;
            return 1;
        }
    }
    return 0;
}

void note_provider(const void *address) {
    dl_iterate_phdr(note_if_provider, (void *)address);
}

bool is_provider(const void *caller) {
    return (uintptr_t)caller - provider_code < provider_code_bytes;
}

bool has_virtual_time(const void *caller) {
    return era != era_before && self.depth == 0 && !self.of_library && !is_provider(caller);
}

int64_t real_ns(clockid_t clock) {
    struct timespec time = {0};
    NEXT(clock_gettime)(clock, &time);
    return ns_of(&time);
}

static int64_t next_second(int64_t ns) {
    return ns > 0 ? (ns / ns_a_second + 1) * ns_a_second : 0;
}

void start_clocks(struct ClockBases bases) {
    const int64_t monotonic = bases.monotonic_s * ns_a_second;
    bases_ns[CLOCK_REALTIME] = bases_ns[CLOCK_REALTIME_COARSE] = bases.realtime_s * ns_a_second;
    bases_ns[CLOCK_MONOTONIC] = bases_ns[CLOCK_MONOTONIC_COARSE] = monotonic;
    static const clockid_t may_lead[] = {CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME};
    for (size_t i = 0; i < sizeof may_lead / sizeof *may_lead; ++i) {
        const int64_t own = real_ns(may_lead[i]);
        bases_ns[may_lead[i]] = monotonic + next_second(own - real_ns(CLOCK_MONOTONIC));
    }
    // A real rank polls while it waits, so its CPU time is its elapsed time.
    bases_ns[CLOCK_PROCESS_CPUTIME_ID] = next_second(real_ns(CLOCK_PROCESS_CPUTIME_ID));
    bases_ns[CLOCK_THREAD_CPUTIME_ID] = -1;
    cpu_scale = bases.cpu_scale;
    era = era_program;
}

void end_clocks(void) {
    if (era != era_program)
        return;
    wall_less_elapsed_ns = real_ns(CLOCK_MONOTONIC) - keeper->published_ns();
    era = era_after;
}

int64_t base_ns(clockid_t clock) {
    return clock >= 0 && clock < clock_count ? bases_ns[clock] : -1;
}

// A thread that never calls MPI follows the one that does, and adds its own computing.
int64_t elapsed_ns(const void *caller) {
    int64_t elapsed = 0;
    if (era == era_after) {
        elapsed = real_ns(CLOCK_MONOTONIC) - wall_less_elapsed_ns;
    } else if (self.calls_mpi) {
        elapsed = KEEPER(now_ns(site_of(caller)));
    } else {
        const int64_t cpu = real_ns(CLOCK_THREAD_CPUTIME_ID);
        self.floor_ns += reading_ns + (int64_t)(cpu_scale * (double)(cpu - self.cpu_mark_ns));
        self.cpu_mark_ns = cpu;
        elapsed = keeper->published_ns();
    }
    return self.floor_ns = elapsed > self.floor_ns ? elapsed : self.floor_ns;
}

void pass_until(int64_t elapsed, const void *caller) {
    const int64_t rest = elapsed - elapsed_ns(caller);
    if (rest <= 0)
        return;
    if (era == era_program && self.calls_mpi)
        KEEPER(pass(rest));
    self.floor_ns = elapsed;
}

// False if the caller is to get the real clock.
static bool read_virtual(clockid_t clock, const void *caller, struct timespec *time) {
    if (!has_virtual_time(caller) || base_ns(clock) < 0)
        return false;
    *time = timespec_of(base_ns(clock) + elapsed_ns(caller));
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

EXPORTED int clock_gettime(clockid_t clock, struct timespec *time) {
    return read_virtual(clock, CALLER, time) ? 0 : NEXT(clock_gettime)(clock, time);
}

EXPORTED int timespec_get(struct timespec *time, int base) {
    return base == TIME_UTC && read_virtual(CLOCK_REALTIME, CALLER, time)
               ? base
               : NEXT(timespec_get)(time, base);
}

// It has a name of its own here, since the type of `zone` differs between versions of glibc.
EXPORTED int get_time_of_day(struct timeval *time, void *zone) __asm__("gettimeofday");

int get_time_of_day(struct timeval *time, void *zone) {
    const int result = NEXT(gettimeofday)(time, zone);
    struct timespec now;
    if (result == 0 && time != NULL && read_virtual(CLOCK_REALTIME, CALLER, &now))
        *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return result;
}

EXPORTED time_t time(time_t *into) {
    struct timespec now;
    if (!read_virtual(CLOCK_REALTIME, CALLER, &now))
        return NEXT(time)(into);
    if (into != NULL)
        *into = now.tv_sec;
    return now.tv_sec;
}

EXPORTED clock_t clock(void) {
    struct timespec now;
    return read_virtual(CLOCK_PROCESS_CPUTIME_ID, CALLER, &now)
               ? ns_of(&now) / (ns_a_second / CLOCKS_PER_SEC)
               : NEXT(clock)();
}

double PMPI_Wtime(void);

static double wall_time(const void *caller) {
    return era == era_before || self.of_library ? REAL(PMPI_Wtime)()
                                                : (double)elapsed_ns(caller) / ns_a_second;
}

EXPORTED double PMPI_Wtime(void) {
    return wall_time(CALLER);
}

EXPORTED double MPI_Wtime(void) {
    return wall_time(CALLER);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
