// Three ways in which a call can reach MPI, chosen by a macro.

#include <stdio.h>

#if defined(LOADER)
// A program without MPI that loads a plugin privately and runs its main(), as Python would.
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (plugin == NULL)
        return puts(dlerror());
    return ((int (*)(int, char **))dlsym(plugin, "main"))(argc, argv);
}

#elif defined(PROFILER)
#include <mpi.h>

int MPI_Mrecv(void *buffer, int count, MPI_Datatype type, MPI_Message *message,
              MPI_Status *status) {
    puts("profiled");
    return PMPI_Mrecv(buffer, count, type, message, status);
}

// Some profilers define the PMPI names too, which must not make them pass for the MPI.
int PMPI_Init(int *argc, char ***argv) {
    int provided = 0;
    return PMPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

#else
// Receives two numbers into every other place, and prints the places.
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    const int out[] = {1, 2};
    int in[3] = {0};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Isend(out, 2, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, strided, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("%d %d %d\n", in[0], in[1], in[2]);
    return MPI_Finalize();
}
#endif
