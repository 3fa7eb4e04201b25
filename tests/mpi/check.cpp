#include "tests/mpi/check.hpp"

#include <cstdio>

namespace softhfi::mpi {

void expect(bool condition, const char *what, std::source_location where) {
    if (condition)
        return;
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::fprintf(stderr, "%s:%u: rank %d expected %s\n", where.file_name(), where.line(), rank,
                 what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

Bytes pattern(size_t size, uint64_t seed) {
    Bytes bytes(size);
    uint64_t state = (seed + 1) * 0x9e37'79b9'7f4a'7c15;
    for (unsigned char &byte : bytes) {
        state = state * 6'364'136'223'846'793'005 + 1;
        byte = static_cast<unsigned char>(state >> 56);
    }
    return bytes;
}

int count_of(const MPI_Status &status, MPI_Datatype type) {
    int count = 0;
    MPI_Get_count(&status, type, &count);
    return count;
}

int class_of(int error) {
    int kind = MPI_SUCCESS;
    MPI_Error_class(error, &kind);
    return kind;
}

void wait_for(MPI_Request &request, MPI_Status *status) {
    MPI_Wait(&request, status);
}

void wait_for(std::vector<MPI_Request> &requests) {
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    requests.clear();
}

} // namespace softhfi::mpi
