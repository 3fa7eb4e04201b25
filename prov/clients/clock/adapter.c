// What the verbs library calls. In a program that has no MPI, opening the device starts the clocks.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

_Atomic bool opening_adapter;

static void begin_open(void) {
    ++self.depth;
    if (era != era_program && !has_mpi()) {
        keeper = NULL; // A child of fork() has its parent's.
        opening_adapter = true;
    }
}

static void end_open(void) {
    if (atomic_exchange(&opening_adapter, false) && keeper != NULL) {
        allows_any_thread = self.calls_mpi = true;
        start_clocks(keeper->start_alone());
    }
    --self.depth;
}

static bool set_adapter(Adapter *adapter) {
    if (keeper == NULL || (adapter != NULL && era != era_program))
        return false;
    ++self.depth;
    keeper->set_adapter(adapter);
    --self.depth;
    return true;
}

static bool enter(const struct MpiCall *call) {
    const bool timed = begin_call();
    if (timed)
        announce_call(call, CALLER);
    return timed;
}

static void leave(bool timed) {
    end_call(&timed);
}

EXPORTED const struct AdapterClock softhfi_adapter_clock = {begin_open, end_open, set_adapter,
                                                            enter, leave};
