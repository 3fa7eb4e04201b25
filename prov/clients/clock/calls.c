// Tells the provider of each call of MPI that may communicate. Any other counts as computing.
//
// All their arguments are integers or pointers, so one signature with room for the most passes any
// of them on. Each has a PMPI name too, which Fortran bindings and profilers call. Those that take
// a count have a second form in MPI 4, with _c.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/clock/clock.h"

#include <stddef.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): MPI has chosen the names.

#define PARAMETERS                                                                                 \
    Handle a, Handle b, Handle c, Handle d, Handle e, Handle f, Handle g, Handle h, Handle i,      \
        Handle j, Handle k, Handle l, Handle m
typedef int Function(PARAMETERS);

enum { most_arguments = 13, error_unknown = 13 }; // the latter is an error in both ABIs

struct Wrapped {
    const char *name; // with the P of the profiling interface
    enum CallKind kind;
    bool probes;
    bool finalises;
    // What MPI leaves open, and exploring varies.
    const char *synchronous; // a send's form that is never buffered
    int comm;                // where a collective that may return early has its communicator

    void *_Atomic onward[2]; // by whether the P is there
    void *_Atomic onward_synchronous;
};

static uint32_t hash(const char *name) {
    uint32_t sum = 2166136261U; // FNV-1a
    for (; *name != '\0'; ++name)
        sum = (sum ^ (unsigned char)*name) * 16777619U;
    return sum;
}

static Function *onward(void *_Atomic *cache, const char *name) {
    find_next(cache, name);
    return (Function *)find_in_mpi(cache, name);
}

bool begin_call(void) {
    return self.depth++ == 0 && era == era_program && !self.of_library;
}

void announce_call(const struct MpiCall *made, const void *caller) {
    if (!self.calls_mpi)
        keeper->adopt(elapsed_ns(caller));
    self.calls_mpi = true;
    keeper->enter(made);
}

// This runs even if an error handler of the program's throws an exception through us.
void end_call(const bool *timed) {
    if (*timed)
        keeper->leave();
    --self.depth;
}

static int call(struct Wrapped *wrapped, bool profiled, const Handle *word, const void *caller) {
    Function *function = onward(&wrapped->onward[profiled], wrapped->name + !profiled);
    if (function == NULL)
        return error_unknown;
    struct MpiCall made = {wrapped->name + 1, wrapped->kind, .probes = wrapped->probes,
                           .source = (int)(intptr_t)word[0], .tag = (int)(intptr_t)word[1]};
    const bool timed __attribute__((cleanup(end_call))) = begin_call();
    if (timed) {
        made.site = hash(wrapped->name) ^ site_of(caller);
        made.repeats = program_repeats(wrapped->kind == call_tests);
        announce_call(&made, caller);
        if (wrapped->synchronous != NULL && keeper->send_synchronises())
            function = onward(&wrapped->onward_synchronous, wrapped->synchronous);
        static void *_Atomic barrier;
        if (wrapped->comm != 0 && keeper->collectives_synchronise())
            ((int (*)(Handle))find_in_mpi(&barrier, "PMPI_Barrier"))(word[wrapped->comm]);
    }
    const int result = function(word[0], word[1], word[2], word[3], word[4], word[5], word[6],
                                word[7], word[8], word[9], word[10], word[11], word[12]);
    if (self.depth == 1 && wrapped->finalises)
        end_clocks();
    return result;
}

#define FORWARD(entry, wrapped, profiled)                                                          \
    EXPORTED int entry(PARAMETERS) {                                                               \
        const Handle words[most_arguments] = {a, b, c, d, e, f, g, h, i, j, k, l, m};              \
        return call(&wrapped, profiled, words, CALLER);                                            \
    }
#define WRAP(name, ...)                                                                            \
    static struct Wrapped wrapped_##name = {"PMPI_" #name, __VA_ARGS__};                           \
    FORWARD(MPI_##name, wrapped_##name, false) FORWARD(PMPI_##name, wrapped_##name, true)
#define WRAP_COUNTED(name, ...) WRAP(name, __VA_ARGS__) WRAP(name##_c, __VA_ARGS__)
#define WRAP_SEND(name, unbuffered)                                                                \
    WRAP(name, call_waits, .synchronous = "PMPI_" #unbuffered)                                     \
    WRAP(name##_c, call_waits, .synchronous = "PMPI_" #unbuffered "_c")

// clang-format off
WRAP(Finalize, call_waits, .finalises = true)
WRAP(Probe, call_waits, .probes = true)
WRAP(Mprobe, call_waits, .probes = true)
WRAP(Iprobe, call_tests, .probes = true)
WRAP(Improbe, call_tests, .probes = true)

WRAP_SEND(Send, Ssend)
WRAP_SEND(Isend, Issend)
WRAP_SEND(Send_init, Ssend_init)

WRAP_COUNTED(Bcast, call_waits, .comm = 4)
WRAP_COUNTED(Exscan, call_waits, .comm = 5)
WRAP_COUNTED(Gather, call_waits, .comm = 7)
WRAP_COUNTED(Gatherv, call_waits, .comm = 8)
WRAP_COUNTED(Reduce, call_waits, .comm = 6)
WRAP_COUNTED(Scan, call_waits, .comm = 5)
WRAP_COUNTED(Scatter, call_waits, .comm = 7)
WRAP_COUNTED(Scatterv, call_waits, .comm = 8)

#define X(name) WRAP(name, call_tests)
X(Test) X(Testall) X(Testany) X(Testsome) X(Request_get_status) X(Parrived) X(Win_test) X(Win_sync)
#undef X

#define X(name) WRAP_COUNTED(name, call_waits)
X(Bsend) X(Rsend) X(Ssend) X(Ibsend) X(Irsend) X(Issend) X(Recv) X(Irecv) X(Mrecv) X(Imrecv)
X(Sendrecv) X(Sendrecv_replace) X(Isendrecv) X(Isendrecv_replace) X(Buffer_detach) X(Allgather)
X(Allgatherv) X(Allreduce) X(Alltoall) X(Alltoallv) X(Alltoallw) X(Neighbor_allgather)
X(Neighbor_allgatherv) X(Neighbor_alltoall) X(Neighbor_alltoallv) X(Neighbor_alltoallw)
X(Reduce_scatter) X(Reduce_scatter_block) X(Iallgather) X(Iallgatherv) X(Iallreduce) X(Ialltoall)
X(Ialltoallv) X(Ialltoallw) X(Ineighbor_allgather) X(Ineighbor_allgatherv) X(Ineighbor_alltoall)
X(Ineighbor_alltoallv) X(Ineighbor_alltoallw) X(Ireduce_scatter) X(Ireduce_scatter_block) X(Ibcast)
X(Iexscan) X(Igather) X(Igatherv) X(Ireduce) X(Iscan) X(Iscatter) X(Iscatterv)
#undef X

#define X(name) WRAP(name, call_waits)
X(Wait) X(Waitall) X(Waitany) X(Waitsome) X(Start) X(Startall) X(Cancel) X(Pready) X(Barrier)
X(Ibarrier) X(Comm_dup) X(Comm_dup_with_info) X(Comm_idup) X(Comm_create) X(Comm_create_group)
X(Comm_split) X(Comm_split_type) X(Comm_free) X(Comm_disconnect) X(Comm_accept) X(Comm_connect)
X(Comm_spawn) X(Comm_spawn_multiple) X(Intercomm_create) X(Intercomm_merge) X(Cart_create)
X(Cart_sub) X(Graph_create) X(Dist_graph_create) X(Dist_graph_create_adjacent)
#undef X

#define X(name) WRAP_COUNTED(name, call_window)
X(Put) X(Get) X(Accumulate) X(Get_accumulate) X(Rput) X(Rget) X(Raccumulate) X(Rget_accumulate)
X(Win_create) X(Win_allocate) X(Win_allocate_shared)
#undef X

#define X(name) WRAP(name, call_window)
X(Fetch_and_op) X(Compare_and_swap) X(Win_create_dynamic) X(Win_attach) X(Win_detach) X(Win_free)
X(Win_fence) X(Win_start) X(Win_complete) X(Win_post) X(Win_wait) X(Win_lock) X(Win_lock_all)
X(Win_unlock) X(Win_unlock_all) X(Win_flush) X(Win_flush_all) X(Win_flush_local)
X(Win_flush_local_all)
#undef X

#define X(name) WRAP_COUNTED(name, call_file)
X(File_read) X(File_read_at) X(File_read_all) X(File_read_at_all) X(File_read_shared)
X(File_read_ordered) X(File_read_all_begin) X(File_read_at_all_begin) X(File_read_ordered_begin)
X(File_write) X(File_write_at) X(File_write_all) X(File_write_at_all) X(File_write_shared)
X(File_write_ordered) X(File_write_all_begin) X(File_write_at_all_begin) X(File_write_ordered_begin)
#undef X

#define X(name) WRAP(name, call_file)
X(File_open) X(File_close) X(File_sync) X(File_set_view) X(File_set_size) X(File_set_atomicity)
X(File_preallocate) X(File_seek_shared) X(File_read_all_end) X(File_write_all_end)
X(File_read_at_all_end) X(File_write_at_all_end) X(File_read_ordered_end) X(File_write_ordered_end)
#undef X
    
#define X(name) WRAP_COUNTED(name, call_starts_io)
X(File_iread) X(File_iread_at) X(File_iread_all) X(File_iread_at_all) X(File_iread_shared)
X(File_iwrite) X(File_iwrite_at) X(File_iwrite_all) X(File_iwrite_at_all) X(File_iwrite_shared)
#undef X
    // clang-format on

    // NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
