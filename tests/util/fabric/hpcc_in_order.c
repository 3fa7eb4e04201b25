// Preloaded into hpcc, this takes the luck out of its RandomAccess.
//
// On more than 4 ranks, RandomAccess keeps a ring of receives posted, takes whichever has ended,
// and cancels the rest once it has every rank's last message. It so loses any updates that it had
// passed over. Here it gets its receives in the order posted, and must lose none.
//
// No rank gets past its first round of RandomAccess until the file "proceed" exists.

#include <mpi.h>
#include <unistd.h>

static int oldest;

static int take_oldest(int count) {
    const int index = oldest;
    oldest = (oldest + 1) % count;
    return index;
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status) {
    const int result = PMPI_Test(&requests[oldest], flag, status);
    *index = *flag ? take_oldest(count) : MPI_UNDEFINED;
    return result;
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status) {
    *index = take_oldest(count);
    return PMPI_Wait(&requests[*index], status);
}

int MPI_Cancel(MPI_Request *request) {
    while (access("proceed", F_OK) != 0)
        usleep(10000);
    oldest = 0;
    return PMPI_Cancel(request);
}
