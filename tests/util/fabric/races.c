// usage: mpirun -n 3 races NAME... | --twins
//        races --list
// Programs that work in an ordinary run, but rest on something that MPI does not promise. Each has
// a twin that is right. This runs the faulty programs that are named, or all the twins.

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int rank;
static MPI_Comm comm;

static void expect(bool condition) {
    if (condition)
        return;
    fprintf(stderr, "races: rank %d has a wrong result\n", rank);
    MPI_Abort(MPI_COMM_WORLD, 3);
}

static void put(int value, int to, int tag) {
    MPI_Send(&value, 1, MPI_INT, to, tag, comm);
}

static int get(int from, int tag) {
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE);
    return value;
}

static void meet(void) {
    MPI_Barrier(comm);
}

// These need a standard send to be buffered.

static void head_to_head(bool right) {
    if (rank == 2)
        return;
    if (!right || rank == 0)
        put(rank, 1 - rank, 0);
    expect(get(1 - rank, 0) == 1 - rank);
    if (right && rank == 1)
        put(rank, 0, 0);
}

static void ring_of_sends(bool right) {
    int value = rank;
    if (right) {
        MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + 1) % 3, 0, (rank + 2) % 3, 0, comm,
                             MPI_STATUS_IGNORE);
    } else {
        put(value, (rank + 1) % 3, 0);
        value = get((rank + 2) % 3, 0);
    }
    expect(value == (rank + 2) % 3);
}

static void tags_crossed(bool right) {
    MPI_Request first;
    if (rank == 0) {
        MPI_Isend(&rank, 1, MPI_INT, 1, 1, comm, &first);
        if (!right)
            MPI_Wait(&first, MPI_STATUS_IGNORE);
        put(2, 1, 2);
        MPI_Wait(&first, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        expect(get(0, 2) == 2 && get(0, 1) == 0);
    }
}

static void send_across_barrier(bool right) {
    if (right)
        meet();
    if (rank == 0)
        put(7, 1, 0);
    if (!right)
        meet();
    if (rank == 1)
        expect(get(0, 0) == 7);
}

// These need a collective to return before the others have called it.

static void broadcast_returns_early(bool right) {
    int value = rank;
    if (rank == 1 && !right)
        expect(get(0, 0) == 7);
    MPI_Bcast(&value, 1, MPI_INT, 0, comm);
    if (rank == 0)
        put(7, 1, 0);
    if (rank == 1 && right)
        expect(get(0, 0) == 7);
    expect(value == 0);
}

static void gather_returns_early(bool right) {
    int all[3] = {0};
    if (rank == 0 && !right)
        expect(get(2, 0) == 7);
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 0, comm);
    if (rank == 2)
        put(7, 0, 0);
    if (rank == 0)
        expect((!right || get(2, 0) == 7) && all[2] == 2);
}

// These need messages to come in the order in which they usually do.

static void wildcards_in_rank_order(bool right) {
    if (rank == 2)
        usleep(20);
    if (rank != 0)
        return put(rank, 0, 0);
    for (int from = 1; from <= 2; ++from)
        expect(get(right ? from : MPI_ANY_SOURCE, 0) == from);
}

static void wildcard_takes_anothers(bool right) {
    if (rank == 2)
        usleep(20);
    if (rank != 0)
        return put(rank, 0, 0);
    expect(get(MPI_ANY_SOURCE, 0) + get(right ? MPI_ANY_SOURCE : 2, 0) == 3);
}

static void detour_is_slower(bool right) {
    MPI_Request direct;
    if (rank == 0) {
        MPI_Isend(&rank, 1, MPI_INT, 2, 0, comm, &direct);
        put(1, 1, 0);
        MPI_Wait(&direct, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        put(get(0, 0), 2, 1);
    } else {
        expect(get(MPI_ANY_SOURCE, right ? 0 : MPI_ANY_TAG) == 0 &&
               get(MPI_ANY_SOURCE, MPI_ANY_TAG) == 1);
    }
}

static void rounds_stay_apart(bool right) {
    for (int round = 0; round < 3; ++round) {
        const int tag = right ? round : 0;
        if (rank == 0) {
            for (int sender = 0; sender < 2; ++sender)
                expect(get(MPI_ANY_SOURCE, tag) == round);
        } else {
            put(round, 0, tag);
            usleep(100);
        }
    }
}

static void first_request_ends_first(bool right) {
    if (rank == 2)
        usleep(20);
    if (rank != 0)
        return put(rank, 0, 0);
    int values[2] = {0, 0};
    MPI_Request requests[2];
    for (int i = 0; i < 2; ++i)
        MPI_Irecv(&values[i], 1, MPI_INT, 1 + i, 0, comm, &requests[i]);
    int index = 0;
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    index = right ? index : 0;
    expect(values[index] == 1 + index);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

// These need a message to have come by a certain time.

static void one_probe_is_enough(bool right) {
    if (rank == 0)
        put(7, 1, 0);
    if (rank != 1)
        return;
    usleep(100);
    int found = 0;
    for (int tries = 0; !found && (right || tries < 10); ++tries)
        MPI_Iprobe(0, 0, comm, &found, MPI_STATUS_IGNORE);
    expect(found && get(0, 0) == 7);
}

static void one_test_is_enough(bool right) {
    if (rank == 0)
        put(7, 1, 0);
    if (rank != 1)
        return;
    int value = 0;
    int done = 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, comm, &request);
    do {
        usleep(100);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    } while (right && !done);
    expect(value == 7);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

#define PROGRAM(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(bool right);
} programs[] = {PROGRAM(head_to_head),
                PROGRAM(ring_of_sends),
                PROGRAM(tags_crossed),
                PROGRAM(send_across_barrier),
                PROGRAM(broadcast_returns_early),
                PROGRAM(gather_returns_early),
                PROGRAM(wildcards_in_rank_order),
                PROGRAM(wildcard_takes_anothers),
                PROGRAM(detour_is_slower),
                PROGRAM(rounds_stay_apart),
                PROGRAM(first_request_ends_first),
                PROGRAM(one_probe_is_enough),
                PROGRAM(one_test_is_enough)};
enum { program_count = sizeof programs / sizeof *programs };

int main(int argc, char **argv) {
    if (argc < 2 || strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < program_count; ++i)
            puts(programs[i].name);
        return 0;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const bool twins = strcmp(argv[1], "--twins") == 0;
    int ran = 0;
    for (int i = 0; i < program_count; ++i) {
        for (int named = 1; named < argc; ++named) {
            if (!twins && strcmp(argv[named], programs[i].name) != 0)
                continue;
            MPI_Comm_dup(MPI_COMM_WORLD, &comm);
            int all[3];
            MPI_Alltoall((int[3]){0}, 1, MPI_INT, all, 1, MPI_INT, comm); // makes the connections
            programs[i].run(twins);
            meet();
            MPI_Comm_free(&comm);
            ++ran;
        }
    }
    expect(ran > 0);
    return MPI_Finalize();
}
