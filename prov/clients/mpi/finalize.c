// Open MPI's `ofi` btl, which carries windows, sleeps for a second as it closes, for the sake of
// libfabric's sockets provider. That would be most of the time of a short job.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/mpi/library.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static _Thread_local bool closing_btls;

EXPORTED int mca_base_framework_close(struct Framework *framework) {
    const bool outer = closing_btls;
    closing_btls = outer || strcmp(framework->name, "btl") == 0;
    const int error = REAL(mca_base_framework_close)(framework);
    closing_btls = outer;
    return error;
}

// A signal handler may call sleep(), so the next definition is found in advance.
static unsigned (*next_sleep)(unsigned);

__attribute__((constructor)) static void find_next_sleep(void) {
    next_sleep = (unsigned (*)(unsigned))dlsym(RTLD_NEXT, "sleep");
}

EXPORTED unsigned sleep(unsigned seconds) {
    if (next_sleep == NULL) // another library's constructor is calling
        find_next_sleep();
    return closing_btls ? 0 : next_sleep(seconds);
}
