// Prints what MPIX_Comm_revoke returns.

#include <mpi.h>
#include <stdio.h>

int MPIX_Comm_revoke(MPI_Comm comm); // NOLINT(readability-identifier-naming): Open MPI 5's

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(MPIX_Comm_revoke(MPI_COMM_WORLD), text, &length);
    puts(text);
    return MPI_Finalize();
}
