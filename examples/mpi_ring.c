/* Passes a count once round all the ranks of an MPI job. Nothing in it is particular to SoftHFI.
 *
 *     mpicc mpi_ring.c -o ring && softhfi run -- mpirun -n 2 ./ring */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank = 0;
    int ranks = 0;
    int count = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const int next = (rank + 1) % ranks;
    const int previous = (rank + ranks - 1) % ranks;

    if (rank == 0) {
        const int first = 1;
        MPI_Sendrecv(&first, 1, MPI_INT, next, 0, &count, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        printf("the message visited %d ranks\n", count);
    } else {
        MPI_Recv(&count, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        ++count;
        MPI_Send(&count, 1, MPI_INT, next, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
