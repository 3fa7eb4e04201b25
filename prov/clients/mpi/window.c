// In a window within one host, Open MPI 4's `rdma` component has no registration for the caller's
// own memory, and yet gives an 8-byte MPI_Compare_and_swap on it to the btl, which crashes. So we
// swap it here. The provider's atomics, which other ranks use, are atomic with respect to the
// CPU's. Other sizes stay with Open MPI, which swaps them under a lock that we cannot take.

#include "prov/clients/mpi/library.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming): MPI has chosen these names.

// Open MPI's ABI.
enum { success = 0, win_base = 7, win_size, win_disp_unit, win_flavor, flavor_create = 1 };

int PMPI_Group_free(Handle *group);
int PMPI_Group_rank(Handle group, int *rank);
int PMPI_Type_size(Handle type, int *size);
int PMPI_Win_get_attr(Handle window, int key, void *value, int *found);
int PMPI_Win_get_group(Handle window, Handle *group);

static pthread_once_t version_check = PTHREAD_ONCE_INIT;
static bool has_fault;

static void check_version(void) {
    has_fault = is_open_mpi("Open MPI v4.");
}

static void *attribute(Handle window, int key) {
    void *value = NULL;
    int found = 0;
    REAL(PMPI_Win_get_attr)(window, key, &value, &found);
    return value;
}

static bool is_own_rank(Handle window, int rank) {
    Handle group = NULL;
    int own = 0;
    if (REAL(PMPI_Win_get_group)(window, &group) != success)
        return false;
    REAL(PMPI_Group_rank)(group, &own);
    REAL(PMPI_Group_free)(&group);
    return own == rank;
}

// Null if the call is Open MPI's to carry out, or to refuse.
static char *own_target(Handle window, ptrdiff_t displacement, Handle type) {
    int size = 0;
    if (*(int *)attribute(window, win_flavor) != flavor_create ||
        REAL(PMPI_Type_size)(type, &size) != success || size != sizeof(uint64_t))
        return NULL;
    const ptrdiff_t room = *(ptrdiff_t *)attribute(window, win_size) - size;
    const int unit = *(int *)attribute(window, win_disp_unit);
    if (displacement < 0 || room < 0 || displacement > room / unit)
        return NULL;
    return (char *)attribute(window, win_base) + displacement * unit;
}

EXPORTED int PMPI_Compare_and_swap(const void *origin, const void *compare, void *result,
                                   Handle type, int rank, ptrdiff_t displacement, Handle window) {
    pthread_once(&version_check, check_version);
    char *target =
        has_fault && is_own_rank(window, rank) ? own_target(window, displacement, type) : NULL;
    if (target == NULL)
        return REAL(PMPI_Compare_and_swap)(origin, compare, result, type, rank, displacement,
                                           window);
    uint64_t seen = 0;
    uint64_t wanted = 0;
    memcpy(&seen, compare, sizeof seen);
    memcpy(&wanted, origin, sizeof wanted);
    atomic_compare_exchange_strong((_Atomic uint64_t *)target, &seen, wanted);
    memcpy(result, &seen, sizeof seen);
    return success;
}

EXPORTED int MPI_Compare_and_swap(const void *origin, const void *compare, void *result,
                                  Handle type, int rank, ptrdiff_t displacement, Handle window) {
    return PROFILER_OR(PMPI_Compare_and_swap, MPI_Compare_and_swap)(origin, compare, result, type,
                                                                    rank, displacement, window);
}

// NOLINTEND(readability-identifier-naming)
