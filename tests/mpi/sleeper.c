// Starts and ends MPI, and then sleeps for a second.

#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Finalize();
    return (int)sleep(1);
}
