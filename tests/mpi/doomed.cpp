// usage: mpirun --enable-recovery -n 8 doomed
// The first rank tries a different call on each of the next six, which kills itself meanwhile. It
// prints the name of each call that gave an error, and then talks to the last rank, which lives.

#include "tests/mpi/check.hpp"

#include <csignal>
#include <cstdio>
#include <unistd.h>

namespace {

using namespace softhfi::mpi;

struct Call {
    const char *name;
    int (*make)(int victim);
};

constexpr int large_bytes = 1 << 20;
char buffer[large_bytes];

int send_until_error(int victim) {
    int error = MPI_SUCCESS;
    for (; error == MPI_SUCCESS; usleep(1000))
        error = MPI_Send(buffer, 8, MPI_BYTE, victim, 1, MPI_COMM_WORLD);
    return error;
}

int poll_until_error(int victim) {
    int error = MPI_SUCCESS;
    MPI_Message claim = MPI_MESSAGE_NULL;
    for (int found = 0; error == MPI_SUCCESS && found == 0;)
        error = MPI_Improbe(victim, 1, MPI_COMM_WORLD, &found, &claim, MPI_STATUS_IGNORE);
    return error;
}

constexpr Call calls[] = {
    {"receive",
     [](int from) {
         return MPI_Recv(buffer, 8, MPI_BYTE, from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
     }},
    {"small_send", send_until_error},
    {"large_send",
     [](int to) { return MPI_Send(buffer, large_bytes, MPI_BYTE, to, 1, MPI_COMM_WORLD); }},
    {"synchronous_send",
     [](int to) { return MPI_Ssend(buffer, 8, MPI_BYTE, to, 1, MPI_COMM_WORLD); }},
    {"probe", [](int from) { return MPI_Probe(from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }},
    {"improbe", poll_until_error},
};
constexpr int survivor = std::size(calls) + 1;

void outlive_victims() {
    for (int victim = 1; const Call &call : calls) {
        MPI_Send(nullptr, 0, MPI_BYTE, victim, 0, MPI_COMM_WORLD);
        if (class_of(call.make(victim)) == MPI_ERR_OTHER)
            std::puts(call.name);
        for (const Call &later : calls)
            expect(class_of(later.make(victim)) == MPI_ERR_OTHER, "every later call to fail");
        ++victim;
    }
    if (MPI_Sendrecv(nullptr, 0, MPI_BYTE, survivor, 0, nullptr, 0, MPI_BYTE, survivor, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS)
        std::puts("survivor");
    std::fflush(stdout);
}

} // namespace

// Open MPI 4 cannot finalise once a rank has died, so no rank tries.
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        outlive_victims();
        return 0;
    }
    for (int found = 0; found == 0; usleep(1000))
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank != survivor)
        std::raise(SIGKILL);
    MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}
