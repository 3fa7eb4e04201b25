// usage: point_to_point REPEATS SIZE...
// Measures two ranks' latency and bandwidth as osu_latency and osu_bw do, and prints tables in
// their form, which softhfi calibrate reads. Each size gets REPEATS windows and ten times as many
// round trips, or above 8 KiB a tenth of those.

#include <algorithm>
#include <array>
#include <cstdio>
#include <mpi.h>
#include <string>
#include <vector>

namespace {

constexpr int window = 64;
constexpr int largest_small = 8192;

void round_trip(int rank, char *buffer, int size) {
    if (rank == 0)
        MPI_Send(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(buffer, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

void one_window(int rank, char *buffer, int size) {
    std::array<MPI_Request, window> requests{};
    for (MPI_Request &request : requests) {
        if (rank == 0)
            MPI_Isend(buffer, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        else
            MPI_Irecv(buffer, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    }
    MPI_Waitall(window, requests.data(), MPI_STATUSES_IGNORE);
    int reply = 0;
    if (rank == 0)
        MPI_Recv(&reply, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(&reply, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
}

// The mean seconds of a step, after a tenth as many to warm up.
double mean_time(int repeats, int rank, int size, void (*step)(int, char *, int)) {
    std::vector<char> buffer(size + 1, 'a');
    const int count = std::max(1, size > largest_small ? repeats / 10 : repeats);
    round_trip(rank, buffer.data(), size);
    for (int i = 0; i < count / 10; ++i)
        step(rank, buffer.data(), size);
    const double start = MPI_Wtime();
    for (int i = 0; i < count; ++i)
        step(rank, buffer.data(), size);
    return (MPI_Wtime() - start) / count;
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2 || argc < 3) {
        std::fputs("usage: mpirun -n 2 point_to_point REPEATS SIZE...\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    const int repeats = std::stoi(argv[1]);
    const std::vector<std::string> sizes(argv + 2, argv + argc);

    if (rank == 0)
        std::puts("# OSU MPI Latency Test\n# Size          Latency (us)");
    for (const std::string &text : sizes) {
        const int size = std::stoi(text);
        const double time = mean_time(10 * repeats, rank, size, round_trip) / 2;
        if (rank == 0)
            std::printf("%-10d %17.4f\n", size, time * 1e6);
    }
    if (rank == 0)
        std::puts("# OSU MPI Bandwidth Test\n# Size      Bandwidth (MB/s)");
    for (const std::string &text : sizes) {
        const int size = std::stoi(text);
        const double time = mean_time(repeats, rank, size, one_window) / window;
        if (rank == 0)
            std::printf("%-10d %17.4f\n", size, size / time / 1e6);
    }
    MPI_Finalize();
}
