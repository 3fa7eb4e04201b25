// libsofthfi-mpi.so, which `softhfi run` preloads, mends the few calls that an MPI gets wrong or
// wastes time in under our settings. It is loaded into every process of a job, whatever its MPI, so
// it is plain C, links no MPI, and passes a call on unchanged unless it knows the library
// concerned.
//
// This file finds that library, which may have been loaded privately, as Python loads it.
#pragma once

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

// A communicator, datatype, request or the like. It is a pointer in Open MPI and an int in MPICH.
// Either takes one register or stack slot, so a call can be passed on without knowing which.
typedef void *Handle;

// The beginning of Open MPI's mca_base_framework_t.
struct Framework {
    const char *project;
    const char *name;
};

enum MpiAbi { abi_other, abi_open_mpi, abi_mpich };

enum MpiAbi mpi_abi(void);

// True if the MPI is Open MPI, and MPI_Get_library_version's text begins with this.
bool is_open_mpi(const char *version);

// The address of a variable of the MPI, or null.
void *mpi_variable(const char *name);

void *find_in_mpi(void *_Atomic *cache, const char *name);
void *find_profiler(void *_Atomic *cache, const char *name, void *otherwise);

// The MPI's own function of this name, or null. The caller declares its prototype.
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic real_##name;                                                          \
        (__typeof__(name) *)find_in_mpi(&real_##name, #name);                                      \
    })

// What our MPI_X must call: the MPI_X of a profiling library that we hide, or else `ours`. A
// profiler calls PMPI_X, as Fortran bindings do, so we define that too.
#define PROFILER_OR(ours, name)                                                                    \
    ({                                                                                             \
        static void *_Atomic next_##name;                                                          \
        (__typeof__(ours) *)find_profiler(&next_##name, #name, (void *)(ours));                    \
    })
