// usage: listen recv|probe
// Waits for a message from anybody, which never comes. The status is 4 if MPI reports an error.

#include <cstdio>
#include <mpi.h>
#include <string_view>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    std::fputs("listening\n", stderr);
    const int result =
        argc > 1 && std::string_view(argv[1]) == "probe"
            ? MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
            : MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return result == MPI_SUCCESS ? 0 : 4;
}
