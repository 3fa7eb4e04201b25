// In some releases of Open MPI 4, the `rdma` component hangs at the first access to a dynamic
// window on another host: it waits to share a lock that it holds alone. Such a window goes to the
// `pt2pt` component instead, whose messages SoftHFI carries too.

#include "prov/clients/mpi/library.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming): MPI has chosen these names.

int PMPI_Comm_group(Handle comm, Handle *group);
int PMPI_Group_free(Handle *group);
int mca_base_var_find_by_name(const char *name, int *index);
int mca_base_var_get_value(int index, void *storage, void *source, const char **file);
bool ompi_group_have_remote_peers(Handle group);

static bool hangs(void) {
    static const char *const releases[] = {"Open MPI v4.0.6,", "Open MPI v4.0.7,",
                                           "Open MPI v4.1.1,", "Open MPI v4.1.2,",
                                           "Open MPI v4.1.3,", "Open MPI v4.1.4,"};
    for (size_t i = 0; i < sizeof releases / sizeof *releases; ++i)
        if (is_open_mpi(releases[i]))
            return true;
    return false;
}

// `softhfi run` cannot name the component, since Open MPI 5 would fail for want of it.
EXPORTED int mca_base_framework_open(struct Framework *framework, int flags) {
    const char *choice = getenv("OMPI_MCA_osc");
    if (strcmp(framework->name, "osc") == 0 && choice != NULL && strcmp(choice, "sm,rdma") == 0 &&
        hangs())
        setenv("OMPI_MCA_osc", "sm,rdma,pt2pt", 1);
    return REAL(mca_base_framework_open)(framework, flags);
}

static bool spans_hosts(Handle comm) {
    Handle group = NULL;
    if (REAL(PMPI_Comm_group)(comm, &group) != 0)
        return false;
    const bool spans = REAL(ompi_group_have_remote_peers)(group);
    REAL(PMPI_Group_free)(&group);
    return spans;
}

EXPORTED int PMPI_Win_create_dynamic(Handle info, Handle comm, Handle *window) {
    int index = 0;
    unsigned *priority = NULL;
    if (!hangs() || !spans_hosts(comm) ||
        REAL(mca_base_var_find_by_name)("osc_rdma_priority", &index) != 0 ||
        REAL(mca_base_var_get_value)(index, (void *)&priority, NULL, NULL) != 0)
        return REAL(PMPI_Win_create_dynamic)(info, comm, window);
    const unsigned usual = *priority;
    *priority = 0;
    const int error = REAL(PMPI_Win_create_dynamic)(info, comm, window);
    *priority = usual;
    return error;
}

EXPORTED int MPI_Win_create_dynamic(Handle info, Handle comm, Handle *window) {
    return PROFILER_OR(PMPI_Win_create_dynamic, MPI_Win_create_dynamic)(info, comm, window);
}

// NOLINTEND(readability-identifier-naming)
