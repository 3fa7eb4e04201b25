// What joins the provider to libsofthfi-clock.so, which gives an MPI program the virtual time of a
// modelled fabric. It is C, since that library is. The two always come from one build.
//
// When the provider joins a fabric, it looks in the process for softhfi_attach_clock(), and calls
// it. From then on the library tells it of each call of MPI, and asks it for the time.
//
// libsofthfi-verbs.so joins in through the same library. Its verbs count as calls of MPI, and the
// provider gives it a turn at each event, so that it needs no thread on the wall's time.
#pragma once

// NOLINTBEGIN(modernize-deprecated-headers, modernize-redundant-void-arg, modernize-use-using)
#include <stdbool.h>
#include <stdint.h>

enum CallKind {
    call_waits,     // if it polls, it waits for something
    call_window,    // the same, but it may wait on memory that it shares with the ranks of its host
    call_file,      // the same, on any host
    call_starts_io, // as call_file, and the I/O goes on after it
    call_tests,     // it returns whether or not anything has come
};

struct MpiCall {
    const char *name;
    enum CallKind kind;
    uint32_t site; // the same in each run of the program
    bool probes;   // for this source and tag
    int source;
    int tag;
    bool repeats; // a test finds the program just as it was some tests ago
};

// What the clocks read as the program starts. All ranks get the same, in whole seconds, so that a
// program's roundings are the same in each run.
struct ClockBases {
    int64_t realtime_s;
    int64_t monotonic_s;
    double cpu_scale; // the modelled time for each unit of CPU time here, which may be 0
};

// What the verbs library says after a turn.
struct AdapterTurn {
    bool wakes_program; // It has made a descriptor readable, on which the program may be asleep.
    bool has_timers;    // It wants another turn within a millisecond.
};
typedef struct AdapterTurn Adapter(int64_t now_ns);

// The provider's side. Only a thread that calls MPI uses these, but for published_ns().
struct ClockKeeper {
    void (*adopt)(int64_t ns); // a new thread, whose time has come this far
    // A call of MPI, but not one within another.
    void (*enter)(const struct MpiCall *call);
    void (*leave)(void);

    // MPI_Init has done its work. This returns when all ranks have got this far.
    struct ClockBases (*start)(void);
    // The same in a program that has no MPI, and so waits for nobody.
    struct ClockBases (*start_alone)(void);
    void (*set_adapter)(Adapter *adapter); // or null
    // The program is done. Make progress until this returns true.
    bool (*finish)(void);

    int64_t (*now_ns)(uint32_t site); // since the start
    int64_t (*published_ns)(void);    // as of the latest call by any thread
    bool (*sleep)(int64_t ns);        // false if the caller must really sleep, and then call pass()
    bool (*pass)(int64_t ns);
    // The thread really waits, but no longer than until this time. A negative one ends that.
    bool (*limit_wait)(int64_t ns);
    bool (*yield)(uint32_t site); // false if the caller should really yield
    void (*await_launcher)(void); // the MPI sleeps within a call

    // For exploring: whether the next standard send, and all collectives, should synchronise.
    bool (*send_synchronises)(void);
    bool (*collectives_synchronise)(void);
};

// The library's side.
struct ClockUser {
    // The most threads of the program, beside one, that have lived at once since the last call.
    unsigned (*other_threads)(void);
    // True if a thread that is not in MPI may yet call it, or else end the caller's wait.
    // `blocked` says that the caller stays in one call of MPI meanwhile.
    bool (*others_may_call)(bool blocked);
    bool (*has_mpi)(void);
};

// Null unless the caller is in MPI_Init, or opens the verbs device in a program that has no MPI.
const struct ClockUser *softhfi_attach_clock(const struct ClockKeeper *offered);

// The library's side, for the verbs library.
struct AdapterClock {
    // These come before and after it opens its first endpoint.
    void (*begin_open)(void);
    void (*end_open)(void);
    // True if the adapter will get turns. Null ends them.
    bool (*set_adapter)(Adapter *adapter);

    // A verb. leave() is given what enter() has returned.
    bool (*enter)(const struct MpiCall *call);
    void (*leave)(bool timed);
};
extern const struct AdapterClock softhfi_adapter_clock;
// NOLINTEND(modernize-deprecated-headers, modernize-redundant-void-arg, modernize-use-using)
