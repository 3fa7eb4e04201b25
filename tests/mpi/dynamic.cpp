// usage: mpirun -n 2 dynamic
// Spawns two jobs of itself, which then connect to each other through a port. Every pair of jobs
// exchanges messages of every protocol, and the first rank prints "ok" once all have.

#include "tests/mpi/check.hpp"

#include <array>
#include <cstdio>
#include <string_view>

namespace {

using namespace softhfi::mpi;
using Port = std::array<char, MPI_MAX_PORT_NAME>;

// Every rank sends to every rank of the other group, which receives from any source.
void exchange(MPI_Comm bridge) {
    int rank = 0;
    int others = 0;
    MPI_Comm_rank(bridge, &rank);
    MPI_Comm_remote_size(bridge, &others);
    for (const int size : protocol_sizes) {
        const Bytes out = pattern(size, rank);
        std::vector<MPI_Request> sends(others);
        for (int other = 0; other < others; ++other)
            MPI_Isend(out.data(), size, MPI_BYTE, other, size, bridge, &sends[other]);
        for (int other = 0; other < others; ++other) {
            Bytes in(size);
            MPI_Status status;
            MPI_Recv(in.data(), size, MPI_BYTE, MPI_ANY_SOURCE, size, bridge, &status);
            expect(in == pattern(size, status.MPI_SOURCE), "the message of that remote rank");
        }
        wait_for(sends);
    }
}

void be_parent(char *program) {
    std::array<MPI_Comm, 2> children{};
    std::array<const char *, 2> server{"server", nullptr};
    std::array<const char *, 2> client{"client", nullptr};
    MPI_Comm_spawn(program, const_cast<char **>(server.data()), 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                   children.data(), MPI_ERRCODES_IGNORE);
    MPI_Comm_spawn(program, const_cast<char **>(client.data()), 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                   &children[1], MPI_ERRCODES_IGNORE);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        Port port{};
        MPI_Recv(port.data(), port.size(), MPI_CHAR, 0, 0, children[0], MPI_STATUS_IGNORE);
        MPI_Send(port.data(), port.size(), MPI_CHAR, 0, 0, children[1]);
    }
    for (MPI_Comm &child : children) {
        exchange(child);
        MPI_Comm_disconnect(&child);
    }
    if (rank == 0)
        std::puts("ok");
}

void be_child(MPI_Comm parent, bool serves) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Port port{};
    MPI_Comm sibling = MPI_COMM_NULL;
    if (serves) {
        if (rank == 0) {
            MPI_Open_port(MPI_INFO_NULL, port.data());
            MPI_Send(port.data(), port.size(), MPI_CHAR, 0, 0, parent);
        }
        MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &sibling);
    } else {
        MPI_Recv(port.data(), port.size(), MPI_CHAR, 0, 0, parent, MPI_STATUS_IGNORE);
        MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &sibling);
    }
    exchange(sibling);
    MPI_Comm_disconnect(&sibling);
    exchange(parent);
    MPI_Comm_disconnect(&parent);
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL)
        be_parent(argv[0]);
    else
        be_child(parent, std::string_view(argv[1]) == "server");
    MPI_Finalize();
}
