// libsofthfi-clock.so, which `softhfi` preloads into a job on a modelled fabric, gives an MPI
// program the fabric's virtual time. It tells the provider of each call of MPI that may
// communicate, and answers the program's readings of the clock and its sleeps: see
// base/clock_hook.h.
//
// It enters every process of a job, and does nothing until MPI_Init has returned on a fabric. The
// MPI's own threads, and whatever runs within a call of MPI, keep the wall's time.
#pragma once

#include "prov/base/clock_hook.h"
#include "prov/clients/mpi/library.h"

#include <stdatomic.h>
#include <sys/types.h>
#include <time.h>

enum Era {
    era_before,  // MPI_Init has not returned, or the provider is on no fabric
    era_program, // the provider keeps the time
    era_after,   // the clocks go on from there at the wall's pace
};

struct Thread {
    _Atomic int depth;       // of its calls of MPI within each other
    bool of_library;         // the MPI has started it
    bool calls_mpi;          // so the provider keeps its time
    int64_t floor_ns;        // otherwise, the time that it last saw
    int64_t cpu_mark_ns;     // and its CPU time then
    uint64_t tests_in_a_row; // these three are for repeats.c
    uint64_t state;
    bool repeats;
    pid_t id;
    struct Thread *next; // among the program's
};

extern _Atomic enum Era era;
extern const struct ClockKeeper *keeper;
extern _Thread_local __attribute__((tls_model("initial-exec"))) struct Thread self;

enum { ns_a_second = 1000000000 };

// The next definition of a function of the C library.
void *find_next(void *_Atomic *cache, const char *name);
// The same for a library that may have been loaded privately.
void *find_in_library(void *_Atomic *cache, const char *library, const char *name);
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic next_##name;                                                          \
        (__typeof__(name) *)find_next(&next_##name, #name);                                        \
    })

// The next definition of a function of MPI, even if the MPI has been loaded privately.
#define ONWARD(name)                                                                               \
    ({                                                                                             \
        static void *_Atomic onward_##name;                                                        \
        find_next(&onward_##name, #name);                                                          \
        (__typeof__(name) *)find_in_mpi(&onward_##name, #name);                                    \
    })

// Calls the provider outside a call of MPI. A signal handler that interrupts it gets the wall's
// time, since the provider's lock may be held.
#define KEEPER(call) leave_keeper(enter_keeper()->call)
static inline const struct ClockKeeper *enter_keeper(void) {
    ++self.depth;
    return keeper;
}
static inline int64_t leave_keeper(int64_t result) {
    --self.depth;
    return result;
}

// ASLR leaves an address's place in its page alone.
#define CALLER __builtin_return_address(0)
static inline uint32_t site_of(const void *caller) {
    return (uintptr_t)caller & 0xFFF;
}

static inline bool is_valid(const struct timespec *time) {
    return time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < ns_a_second;
}
static inline int64_t ns_of(const struct timespec *time) {
    const time_t longest = INT64_MAX / 2 / ns_a_second;
    return (time->tv_sec < longest ? time->tv_sec : longest) * ns_a_second + time->tv_nsec;
}
static inline struct timespec timespec_of(int64_t ns) {
    return (struct timespec){ns / ns_a_second, ns % ns_a_second};
}

// clocks.c
void note_provider(const void *address); // its code keeps the wall's time
bool is_provider(const void *caller);
bool has_virtual_time(const void *caller);
void start_clocks(struct ClockBases bases);
void end_clocks(void);
int64_t real_ns(clockid_t clock);
int64_t elapsed_ns(const void *caller);               // since the start
int64_t base_ns(clockid_t clock);                     // negative for a clock that stays real
void pass_until(int64_t elapsed, const void *caller); // the thread has really waited until then

// threads.c
extern const struct ClockUser clock_user;
extern bool allows_any_thread; // the MPI is at MPI_THREAD_MULTIPLE

// repeats.c
bool program_repeats(bool tests); // call it for each call of MPI

// calls.c
bool begin_call(void); // true if the call is timed, and must then be announced
void announce_call(const struct MpiCall *made, const void *caller);
void end_call(const bool *timed);

// life.c
extern _Atomic bool initialising;
bool has_mpi(void);

// adapter.c
extern _Atomic bool opening_adapter;
