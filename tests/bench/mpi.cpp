// Benchmarks for any MPI.
//
// usage: mpi pair|matching|mixed|crowd|nothing

#include "tests/bench/patterns.hpp"

#include <mpi.h>

#include <string_view>
#include <thread>

namespace softhfi::bench {
namespace {

class MpiPair {
public:
    explicit MpiPair(int rank) : leads(rank == 0), peer_(1 - rank) {}

    void send(const void *bytes, size_t size, int tag) {
        MPI_Isend(bytes, static_cast<int>(size), MPI_BYTE, peer_, tag, MPI_COMM_WORLD,
                  &pending_.emplace_back());
    }
    void receive(void *bytes, size_t size, int tag) {
        MPI_Irecv(bytes, static_cast<int>(size), MPI_BYTE, peer_, tag, MPI_COMM_WORLD,
                  &pending_.emplace_back());
    }
    void finish() {
        MPI_Waitall(static_cast<int>(pending_.size()), pending_.data(), MPI_STATUSES_IGNORE);
        pending_.clear();
    }

    const bool leads;

private:
    int peer_;
    std::vector<MPI_Request> pending_;
};

// What a small stencil code does each step: swap halos round a ring, transpose, and sum.
double crowd_step_seconds(int rank, int ranks) {
    constexpr int halo = 32 << 10, block = 1 << 10;
    std::vector<char> out(static_cast<size_t>(std::max(halo, block * ranks)), 1);
    std::vector<char> in(out.size());
    return seconds_per_step(100, [&] {
        MPI_Sendrecv(out.data(), halo, MPI_BYTE, (rank + 1) % ranks, 0, in.data(), halo, MPI_BYTE,
                     (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Alltoall(out.data(), block, MPI_BYTE, in.data(), block, MPI_BYTE, MPI_COMM_WORLD);
        int total = in.front() == 1 ? 1 : 0;
        MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (total != ranks)
            MPI_Abort(MPI_COMM_WORLD, 1);
    });
}

// Ranks 0 and 1 measure their latency, and then again while each waits for an answer from rank 2.
// That rank sleeps between its looks, so that it leaves the cores to them.
void measure_beside_remote_peer(MpiPair &pair, int rank) {
    constexpr int remote = 2, question = 1, finished = 2;
    if (rank == remote) {
        for (const int tag : {question, finished})
            for (const int peer : {0, 1}) {
                for (int arrived = 0; arrived == 0;) {
                    std::this_thread::sleep_for(std::chrono::milliseconds(5));
                    MPI_Iprobe(peer, tag, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
                }
                MPI_Sendrecv_replace(nullptr, 0, MPI_BYTE, peer, tag, peer, tag, MPI_COMM_WORLD,
                                     MPI_STATUS_IGNORE);
            }
        return;
    }
    const double alone = latency(pair, 8);
    MPI_Sendrecv_replace(nullptr, 0, MPI_BYTE, remote, question, remote, question, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    MPI_Request answer{};
    MPI_Irecv(nullptr, 0, MPI_BYTE, remote, finished, MPI_COMM_WORLD, &answer);
    const double beside = latency(pair, 8);
    MPI_Send(nullptr, 0, MPI_BYTE, remote, finished, MPI_COMM_WORLD);
    MPI_Wait(&answer, MPI_STATUS_IGNORE);
    if (!pair.leads)
        return;
    report("8 B latency, with a remote peer", beside, "us");
    report("cost of a remote peer", beside / alone, "times");
}

bool run_mpi(std::string_view which, int rank, int ranks) {
    MpiPair pair(rank);
    if (which == "nothing")
        return true;
    if (which == "mixed" && ranks == 3) {
        measure_beside_remote_peer(pair, rank);
        return true;
    }
    if (which == "crowd") {
        const double seconds = crowd_step_seconds(rank, ranks);
        if (pair.leads)
            report("step", seconds * 1e6, "us");
        return true;
    }
    if (ranks != 2 || (which != "pair" && which != "matching"))
        return false;
    report_headlines(pair);
    if (which == "matching") {
        const double rate = message_rate(pair, 8, 4096, 1, true);
        if (pair.leads)
            report("4096-deep matching", rate / 1e6, "M/s");
    }
    return true;
}

} // namespace
} // namespace softhfi::bench

int main(int argc, char **argv) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const bool understood = argc == 2 && softhfi::bench::run_mpi(argv[1], rank, ranks);
    if (!understood && rank == 0)
        std::fputs("usage: mpi pair|matching (on 2 ranks), mixed (on 3), crowd or nothing\n",
                   stderr);
    MPI_Finalize();
    return understood ? 0 : 2;
}
