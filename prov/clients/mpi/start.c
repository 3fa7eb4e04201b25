// As libfabric starts, its verbs provider reads all of the kernel's symbols to learn whether GPU
// memory can be registered. That is most of the CPU time of a rank's start, and of no use when only
// SoftHFI is asked for. So libfabric is then refused the file, which it takes to mean no.

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/mpi/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool equals(const char *text, const char *expected) {
    return text != NULL && strcmp(text, expected) == 0;
}

static bool is_in_libfabric(const void *code) {
    Dl_info object;
    return dladdr(code, &object) != 0 && equals(basename(object.dli_fname), "libfabric.so.1");
}

// It has a name of its own here, since stdio.h may let the compiler assume that a path is not null.
EXPORTED void *open_stream(const char *path, const char *mode) __asm__("fopen");

void *open_stream(const char *path, const char *mode) {
    if (equals(path, "/proc/kallsyms") && equals(getenv("FI_PROVIDER"), "softhfi") &&
        is_in_libfabric(__builtin_return_address(0))) {
        errno = EACCES;
        return NULL;
    }
    static void *_Atomic next;
    if (next == NULL)
        next = dlsym(RTLD_NEXT, "fopen");
    return ((__typeof__(open_stream) *)next)(path, mode);
}
