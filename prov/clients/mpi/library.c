#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

#include "prov/clients/mpi/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>

static pthread_once_t search = PTHREAD_ONCE_INIT;
static void *library;
static enum MpiAbi abi;

static void *already_loaded(const char *file) {
    return dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
}

static void *object_at(const void *address) {
    Dl_info found;
    return address != NULL && dladdr(address, &found) != 0 ? already_loaded(found.dli_fname) : NULL;
}

// A search of the global scope would miss a library that was loaded privately, so this asks each
// loaded object in turn. The first is the program itself.
static void find_other_library(void) {
    struct link_map *object = NULL;
    dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, (void *)&object);
    for (object = object->l_next; object != NULL && library == NULL; object = object->l_next) {
        void *handle = already_loaded(object->l_name);
        if (handle == NULL)
            continue;
        library = object_at(dlsym(handle, "PMPI_Initialized"));
        dlclose(handle);
    }
}

// The MPIs that we mend are known by name, since a profiler may define any PMPI function too.
static void find_library(void) {
    if ((library = already_loaded("libmpi.so.40")) != NULL)
        abi = abi_open_mpi;
    else if ((library = already_loaded("libmpi.so.12")) != NULL ||
             (library = already_loaded("libmpich.so.12")) != NULL)
        abi = abi_mpich;
    else
        find_other_library();
}

enum MpiAbi mpi_abi(void) {
    pthread_once(&search, find_library);
    return abi;
}

int PMPI_Get_library_version(char *text, int *length); // NOLINT(readability-identifier-naming)

bool is_open_mpi(const char *version) {
    char text[256] = ""; // Open MPI's MPI_MAX_LIBRARY_VERSION_STRING
    int length = 0;
    return mpi_abi() == abi_open_mpi && REAL(PMPI_Get_library_version)(text, &length) == 0 &&
           strncmp(text, version, strlen(version)) == 0;
}

void *find_in_mpi(void *_Atomic *cache, const char *name) {
    if (*cache == NULL) {
        pthread_once(&search, find_library);
        *cache = dlsym(library != NULL ? library : RTLD_NEXT, name);
    }
    return *cache;
}

// If the program refers to the variable, the linker has moved it into the program.
void *mpi_variable(const char *name) {
    void *_Atomic global = dlsym(RTLD_DEFAULT, name);
    return find_in_mpi(&global, name);
}

void *find_profiler(void *_Atomic *cache, const char *name, void *otherwise) {
    if (*cache == NULL) {
        pthread_once(&search, find_library);
        void *next = dlsym(RTLD_NEXT, name);
        *cache = next != NULL && object_at(next) != library ? next : otherwise;
    }
    return *cache;
}
