// Two ranks count up by MPI_Compare_and_swap in the memory of rank 0, first in an int and then in a
// long. For each, rank 0 prints how many swaps succeeded without adding to the count.

#include <mpi.h>
#include <stdio.h>

enum { remote_tries = 20000, polls_between_own_tries = 50 };

static void count_up(MPI_Datatype type, int rank) {
    long count = 0; // on a little-endian host, an int is its start
    long seen = 0;
    long wins = 0;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(&count, sizeof count, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    for (int tries = 0, done = 0; rank == 0 ? !done : tries < remote_tries; ++tries) {
        const long next = seen + 1;
        long found = 0;
        MPI_Compare_and_swap(&next, &seen, &found, type, 0, 0, window);
        MPI_Win_flush(0, window);
        wins += found == seen;
        seen = found == seen ? next : found;
        for (int poll = 0; rank == 0 && poll < polls_between_own_tries; ++poll)
            MPI_Iprobe(1, 0, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    }
    MPI_Win_unlock(0, window);
    long others_wins = 0;
    MPI_Sendrecv(&wins, 1, MPI_LONG, 1 - rank, 0, &others_wins, 1, MPI_LONG, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_free(&window);
    if (rank == 0)
        printf("%ld\n", wins + others_wins - count);
}

int main(int argc, char **argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    count_up(MPI_INT, rank);
    count_up(MPI_LONG, rank);
    return MPI_Finalize();
}
