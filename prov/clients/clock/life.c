// The start and the end of the program, as far as the virtual clock goes.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <stddef.h>

// NOLINTBEGIN(readability-identifier-naming): MPI has chosen these names.

typedef int Copy(Handle comm, int key, void *state, void *value, void *copy, int *copied);
typedef int Delete(Handle comm, int key, void *value, void *state);

int PMPI_Comm_create_keyval(Copy *copy, Delete *delete, int *key, void *state);
int PMPI_Comm_set_attr(Handle comm, int key, void *value);
int PMPI_Grequest_complete(Handle request);
int PMPI_Grequest_start(int (*query)(void), int (*release)(void), int (*cancel)(void), void *state,
                        Handle *request);
int PMPI_Query_thread(int *provided);
int PMPI_Test(Handle *request, int *done, void *status);

// Both ABIs have these.
enum { success = 0, thread_multiple = 3, status_words = 8 };

_Atomic bool initialising;

bool has_mpi(void) {
    return mpi_abi() != abi_other;
}

EXPORTED const struct ClockUser *softhfi_attach_clock(const struct ClockKeeper *offered) {
    if (!opening_adapter && (!initialising || !has_mpi()))
        return NULL;
    keeper = offered;
    note_provider((const void *)offered->enter);
    return &clock_user;
}

static int copy_nothing(Handle comm, int key, void *state, void *value, void *copy, int *copied) {
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    *copied = 0;
    return success;
}

static int do_nothing(void) {
    return success;
}

// MPI_Finalize begins by deleting MPI_COMM_SELF's attributes, newest first, while all of MPI still
// works. So ours runs after any that the program has set, whose callbacks may communicate.
static int finish(Handle comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    if (era != era_program || keeper->finish())
        return success;
    // Testing a request that nothing completes makes any MPI progress, and sends nothing.
    Handle request = NULL;
    int done = 0;
    uint64_t status[status_words] = {0};
    REAL(PMPI_Grequest_start)(do_nothing, do_nothing, do_nothing, NULL, &request);
    while (!keeper->finish())
        REAL(PMPI_Test)(&request, &done, status);
    REAL(PMPI_Grequest_complete)(request);
    REAL(PMPI_Test)(&request, &done, status);
    return success;
}

static void begin_init(void) {
    ++self.depth;
    initialising = true;
}

static int end_init(int error) {
    if (self.depth == 1 && error == success && keeper != NULL && has_mpi()) {
        const Handle comm_self = // NOLINT(misc-misplaced-const)
            mpi_abi() == abi_open_mpi ? mpi_variable("ompi_mpi_comm_self") : (Handle)0x44000001;
        int key = 0;
        int level = 0;
        REAL(PMPI_Comm_create_keyval)(copy_nothing, finish, &key, NULL);
        REAL(PMPI_Comm_set_attr)(comm_self, key, NULL);
        REAL(PMPI_Query_thread)(&level);
        allows_any_thread = level == thread_multiple;
        self.calls_mpi = true;
        start_clocks(keeper->start());
    }
    initialising = --self.depth > 0;
    return error;
}

EXPORTED int PMPI_Init(int *argc, char ***argv) {
    begin_init();
    return end_init(ONWARD(PMPI_Init)(argc, argv));
}

EXPORTED int MPI_Init(int *argc, char ***argv) {
    begin_init();
    return end_init(ONWARD(MPI_Init)(argc, argv));
}

EXPORTED int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    begin_init();
    return end_init(ONWARD(PMPI_Init_thread)(argc, argv, required, provided));
}

EXPORTED int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    begin_init();
    return end_init(ONWARD(MPI_Init_thread)(argc, argv, required, provided));
}

// NOLINTEND(readability-identifier-naming)
