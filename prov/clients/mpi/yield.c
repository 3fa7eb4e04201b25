// MPICH calls sched_yield after every poll of a wait, even the one that ends it. The call takes
// several times as long as a message within a host. So while no other thread wants the CPU, this
// lets only a few of MPICH's calls reach the kernel. The program's own calls always do.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/mpi/library.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    quick_yields_if_alone = 16, // in a row, since a scheduler may pass others over for a while
    skipped_if_alone = 63,
    switch_ns = 2000, // a yield that takes longer than this has run another thread
};

// Spin locks call sched_yield, so it must not call the dynamic linker. These are found in advance,
// which misses an MPICH that is loaded later.
static int (*next_yield)(void);
static uintptr_t mpich_code;
static size_t mpich_code_bytes;

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    unsigned quick_yields;
    unsigned left_to_skip;
} thread;

static int note_mpich_code(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *name = basename(object->dlpi_name);
    if (strcmp(name, "libmpi.so.12") != 0 && strcmp(name, "libmpich.so.12") != 0)
        return 0;
    for (int i = 0; i < object->dlpi_phnum; ++i) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD && (object->dlpi_phdr[i].p_flags & PF_X) != 0) {
            mpich_code = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            mpich_code_bytes = object->dlpi_phdr[i].p_memsz;
        }
    }
    return 1;
}

__attribute__((constructor)) static void prepare_to_yield(void) {
    next_yield = (int (*)(void))dlsym(RTLD_NEXT, "sched_yield");
    dl_iterate_phdr(note_mpich_code, NULL);
}

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

EXPORTED int sched_yield(void) {
    if (next_yield == NULL) // another library's constructor is calling
        return (int)syscall(SYS_sched_yield);
    if ((uintptr_t)__builtin_return_address(0) - mpich_code >= mpich_code_bytes)
        return next_yield();
    if (thread.left_to_skip > 0) {
        --thread.left_to_skip;
        return 0;
    }
    const int64_t start = now_ns();
    const int result = next_yield();
    if (now_ns() - start > switch_ns)
        thread.quick_yields = 0;
    else if (thread.quick_yields < quick_yields_if_alone)
        ++thread.quick_yields;
    else
        thread.left_to_skip = skipped_if_alone;
    return result;
}
