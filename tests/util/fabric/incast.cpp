// usage: incast [FILE]
// Every other rank sends to rank 0, which checks each byte: a few times, or until FILE exists.
// The status is 3 for a wrong byte, and 4 if MPI reports an error.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mpi.h>
#include <unistd.h>
#include <vector>

namespace {

constexpr int words = 128 << 10;
constexpr int rounds = 3;

void give_up(MPI_Comm * /*world*/, int * /*error*/, ...) {
    std::fputs("incast: a call to MPI failed\n", stderr);
    std::_Exit(4);
}

bool gather_round(int round, int size) {
    std::vector<std::vector<int>> buffers(size - 1, std::vector<int>(words));
    std::vector<MPI_Request> requests(size - 1);
    for (int from = 1; from < size; ++from)
        MPI_Irecv(buffers[from - 1].data(), words, MPI_INT, from, 0, MPI_COMM_WORLD,
                  &requests[from - 1]);
    MPI_Waitall(size - 1, requests.data(), MPI_STATUSES_IGNORE);
    for (int from = 1; from < size; ++from)
        if (std::ranges::count(buffers[from - 1], round * size + from) != words)
            return false;
    return true;
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Errhandler handler{};
    MPI_Comm_create_errhandler(give_up, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 1, more = 1; more != 0; ++round) {
        if (rank != 0)
            MPI_Send(std::vector(words, round * size + rank).data(), words, MPI_INT, 0, 0,
                     MPI_COMM_WORLD);
        else if (!gather_round(round, size))
            MPI_Abort(MPI_COMM_WORLD, 3);
        more = (argc > 1 ? access(argv[1], F_OK) != 0 : round < rounds) ? 1 : 0;
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    if (rank == 0)
        std::puts("incast verified");
    MPI_Finalize();
}
