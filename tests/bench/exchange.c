// usage: mpirun -n RANKS exchange alltoall|halo COUNT ROUNDS
// Prints the seconds that the rounds took on rank 0. A round is an all-to-all of COUNT bytes a
// pair, or a step of Jacobi's method on a ring of ranks, each with eight rows of COUNT numbers.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { rows = 8 };

static void all_to_all(char *buffers, int count, int ranks) {
    MPI_Alltoall(buffers, count, MPI_BYTE, buffers + (size_t)ranks * count, count, MPI_BYTE,
                 MPI_COMM_WORLD);
}

static void halo_step(double *grid, int count, int rank, int ranks) {
    const int neighbours[] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    MPI_Request requests[4];
    for (int side = 0; side < 2; ++side) {
        MPI_Irecv(grid + (side ? rows + 1 : 0) * count, count, MPI_DOUBLE, neighbours[side], side,
                  MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(grid + (side ? rows : 1) * count, count, MPI_DOUBLE, neighbours[side], !side,
                  MPI_COMM_WORLD, &requests[2 + side]);
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    double *next = grid + (rows + 2) * count;
    for (int at = count; at < (rows + 1) * count; ++at)
        next[at - count] =
            (grid[at - 1] + grid[at + 1] + grid[at - count] + grid[at + count]) / 4 + 1;
    memcpy(grid + count, next, sizeof *grid * rows * count);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int halo = strcmp(argv[1], "halo") == 0;
    const int count = (int)strtol(argv[2], NULL, 10);
    const long rounds = strtol(argv[3], NULL, 10);
    void *memory = calloc(count, halo ? sizeof(double) * (2 * rows + 2) : (size_t)2 * ranks);
    double start = 0;
    for (long round = -1; round < rounds; ++round) { // the first makes the connections
        start = round == 0 ? MPI_Wtime() : start;
        if (halo)
            halo_step(memory, count, rank, ranks);
        else
            all_to_all(memory, count, ranks);
    }
    if (rank == 0)
        printf("%.6f\n", MPI_Wtime() - start);
    free(memory);
    return MPI_Finalize();
}
