#pragma once

#include <cstddef>
#include <cstdint>
#include <mpi.h>
#include <source_location>
#include <vector>

// What the checked MPI programs share. They need nothing but MPI, so that any MPI can build them.
namespace softhfi::mpi {

using Bytes = std::vector<unsigned char>;

struct World {
    int rank;
    int size;
    MPI_Comm comm; // a case's own, so that no message strays into the next

    [[nodiscard]] int next() const { return (rank + 1) % size; }
    [[nodiscard]] int previous() const { return (rank + size - 1) % size; }
};

// Aborts the job, saying where, unless the condition holds.
void expect(bool condition, const char *what,
            std::source_location = std::source_location::current());

// Bytes that differ from seed to seed and from place to place, so that none can be misplaced.
Bytes pattern(size_t size, uint64_t seed);

int count_of(const MPI_Status &status, MPI_Datatype type = MPI_BYTE);
int class_of(int error);
void wait_for(MPI_Request &request, MPI_Status *status = MPI_STATUS_IGNORE);
void wait_for(std::vector<MPI_Request> &requests);

// One size for each protocol: tiny, short, eager and rendezvous.
inline constexpr int protocol_sizes[] = {8, 1000, 12'000, 300'000};

struct Case {
    const char *name;
    void (*run)(const World &);
    bool threaded = false;
};
using Cases = std::vector<Case>;

Cases send_cases();
Cases matching_cases();
Cases datatype_cases();
Cases collective_cases();
Cases corner_cases();
Cases thread_cases();
Cases window_cases();

} // namespace softhfi::mpi
