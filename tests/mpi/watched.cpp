// usage: watched small|large|flood|trickle|stuck|asleep
// Two ranks that do one thing until they are killed, for the tests of `softhfi top`. They first
// print their pids. A flood or a trickle starts once there is a file named "go".

#include <array>
#include <cstdio>
#include <mpi.h>
#include <string_view>
#include <unistd.h>
#include <vector>

namespace {

constexpr int large_bytes = 1 << 20;

// More than a wire holds, but too few to reach a cap on unexpected messages, past which the sender
// would wait for something else.
constexpr int one_way_messages = 20000;

void announce(int rank) {
    MPI_Barrier(MPI_COMM_WORLD); // connects the two
    const int pid = getpid();
    std::array<int, 2> pids{};
    MPI_Gather(&pid, 1, MPI_INT, pids.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0)
        std::printf("%d %d\n", pids[0], pids[1]);
    std::fflush(stdout);
}

void send_one_way(int rank, int size) {
    std::vector<char> message(size);
    while (access("go", F_OK) != 0)
        usleep(1000);
    for (int i = 0; i < one_way_messages; ++i) {
        if (rank == 0)
            MPI_Send(message.data(), size, MPI_BYTE, 1, 0xCCC, MPI_COMM_WORLD);
        else
            MPI_Recv(message.data(), size, MPI_BYTE, 0, 0xCCC, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const std::string_view mode = argc > 1 ? argv[1] : "";
    std::vector<char> out(large_bytes);
    std::vector<char> in(large_bytes);
    std::vector<MPI_Request> requests(mode == "asleep" ? 5000 : 0);
    for (MPI_Request &request : requests)
        MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request);
    announce(rank);

    const bool one_way = mode == "flood" || mode == "trickle";
    if (one_way)
        send_one_way(rank, mode == "flood" ? 1000 : 8);
    for (const int size = mode == "large" ? large_bytes : 8;;) {
        if (one_way || mode == "asleep")
            pause();
        else if (mode != "stuck")
            MPI_Sendrecv(out.data(), size, MPI_BYTE, 1 - rank, 0, in.data(), size, MPI_BYTE,
                         1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else if (rank == 0)
            MPI_Recv(in.data(), 40, MPI_BYTE, 1, 0xAAA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Send(out.data(), large_bytes, MPI_BYTE, 0, 0xBBB, MPI_COMM_WORLD);
    }
}
