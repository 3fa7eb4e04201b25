// The demo's program: latency and bandwidth between two ranks, with the data checked.

#include "tests/mpi/check.hpp"

#include <algorithm>
#include <cstdio>

namespace {

using namespace softhfi::mpi;

// The median time of several batches, which a busy machine disturbs less than their mean.
double seconds_each(const World &world, int repeats, auto step) {
    std::vector<double> batches;
    for (int batch = 0; batch < 7; ++batch) {
        MPI_Barrier(world.comm);
        const double start = MPI_Wtime();
        for (int i = 0; i < repeats; ++i)
            step();
        batches.push_back((MPI_Wtime() - start) / repeats);
    }
    std::ranges::sort(batches);
    return batches[batches.size() / 2];
}

// Enough repeats to move about 32 MB.
int repeats_for(int bytes) {
    return std::clamp(32'000'000 / bytes, 1, 2000);
}

double latency_seconds(const World &world, int size) {
    const Bytes out = pattern(size, world.rank);
    Bytes in(size);
    const double round_trip = seconds_each(world, repeats_for(2 * size), [&] {
        if (world.rank == 0)
            MPI_Send(out.data(), size, MPI_BYTE, 1, 0, world.comm);
        MPI_Recv(in.data(), size, MPI_BYTE, world.next(), 0, world.comm, MPI_STATUS_IGNORE);
        if (world.rank == 1)
            MPI_Send(out.data(), size, MPI_BYTE, 0, 0, world.comm);
    });
    expect(in == pattern(size, world.next()), "the other rank's message");
    return round_trip / 2;
}

double bytes_per_second(const World &world, int size) {
    constexpr int in_flight = 16;
    std::vector<Bytes> buffers;
    for (int i = 0; i < in_flight; ++i)
        buffers.push_back(world.rank == 0 ? pattern(size, i) : Bytes(size));
    std::vector<MPI_Request> requests;
    const double burst = seconds_each(world, repeats_for(in_flight * size), [&] {
        for (Bytes &buffer : buffers) {
            if (world.rank == 0)
                MPI_Isend(buffer.data(), size, MPI_BYTE, 1, 0, world.comm,
                          &requests.emplace_back());
            else
                MPI_Irecv(buffer.data(), size, MPI_BYTE, 0, 0, world.comm,
                          &requests.emplace_back());
        }
        wait_for(requests);
        MPI_Bcast(&size, 1, MPI_INT, 1, world.comm); // the burst has arrived
    });
    for (int i = 0; i < in_flight; ++i)
        expect(buffers[i] == pattern(size, i), "each message in its own buffer");
    return 1.0 * in_flight * size / burst;
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    World world{.comm = MPI_COMM_WORLD};
    MPI_Comm_rank(world.comm, &world.rank);
    MPI_Comm_size(world.comm, &world.size);
    expect(world.size == 2, "two ranks");

    if (world.rank == 0)
        std::printf("%10s %14s %18s\n", "bytes", "latency (us)", "bandwidth (MB/s)");
    for (const int size : {8, 512, 4096, 16'384, 65'536, 1 << 20, 4 << 20}) {
        const double latency = latency_seconds(world, size);
        const double bandwidth = bytes_per_second(world, size);
        if (world.rank == 0)
            std::printf("%10d %14.2f %18.0f\n", size, latency * 1e6, bandwidth / 1e6);
    }
    MPI_Barrier(world.comm);
    if (world.rank == 0)
        std::puts("The data arrived intact at every size.");
    MPI_Finalize();
}
