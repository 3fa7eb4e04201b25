// Faults of Open MPI's `cm` layer over libfabric:
//
// - A matched receive of a datatype with gaps reports success, and never unpacks its data.
// - MPIX_Comm_revoke reports success, and revokes nothing.
// - In version 4, cancelling a send follows a pointer that only receives set.
// - In version 4, a matched receive never ends a synchronous send: see synchronous.h.

#include "prov/clients/mpi/library.h"
#include "prov/clients/mpi/synchronous.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming): MPI has chosen these names.

// Open MPI's ABI.
typedef struct {
    int source, tag, error, cancelled;
    size_t bytes;
} Status;
enum { success = 0, combiner_named = 0, err_no_mem = 39, err_unsupported_operation = 52 };

int PMPI_Comm_call_errhandler(Handle comm, int error);
int PMPI_Grequest_complete(Handle request);
int PMPI_Grequest_start(int (*query)(void *, Status *), int (*release)(void *),
                        int (*cancel)(void *, int), void *state, Handle *request);
int PMPI_Mrecv(void *buffer, int count, Handle type, Handle *message, Status *status);
int PMPI_Type_commit(Handle *type);
int PMPI_Type_contiguous(int count, Handle element, Handle *type);
int PMPI_Type_create_struct(int count, const int *lengths, const ptrdiff_t *offsets,
                            const Handle *types, Handle *type);
int PMPI_Type_free(Handle *type);
int PMPI_Type_get_envelope(Handle type, int *integers, int *addresses, int *types, int *combiner);
int PMPI_Type_get_extent(Handle type, ptrdiff_t *lower, ptrdiff_t *extent);
int PMPI_Type_size_x(Handle type, long long *size);
// Copies between two typed buffers. Unlike MPI_Unpack, it can fill part of an element.
int ompi_datatype_sndrcv(const void *from, int from_count, Handle from_type, void *to, int to_count,
                         Handle to_type);

static pthread_once_t layer_check = PTHREAD_ONCE_INIT;
static Handle *mtl; // the variable that holds the transport under `cm`

static void find_mtl(void) {
    mtl = mpi_abi() == abi_open_mpi ? (Handle *)mpi_variable("ompi_mtl") : NULL;
}

static bool uses_cm(void) {
    pthread_once(&layer_check, find_mtl);
    return mtl != NULL && *mtl != NULL;
}

static int raise_error(Handle comm, int error) {
    REAL(PMPI_Comm_call_errhandler)(comm, error);
    return error;
}

// Any derived type may have gaps or reorder its parts, and so may a pair such as MPI_DOUBLE_INT.
// If a receive of this type may need unpacking, returns its size in bytes, and otherwise 0.
static size_t bytes_to_unpack(int count, Handle type) {
    int unused = 0;
    int combiner = 0;
    long long size = 0;
    ptrdiff_t lower = 0;
    ptrdiff_t extent = 0;
    if (!uses_cm() || count <= 0 || REAL(PMPI_Type_size_x)(type, &size) != success)
        return 0;
    REAL(PMPI_Type_get_envelope)(type, &unused, &unused, &unused, &combiner);
    REAL(PMPI_Type_get_extent)(type, &lower, &extent);
    return combiner == combiner_named && size == extent ? 0 : (size_t)count * (size_t)size;
}

// A type of this many contiguous bytes, which may be more than an int can count.
static Handle type_of_bytes(size_t bytes) {
    const size_t block = 1 << 30;
    Handle parts[] = {NULL, mpi_variable("ompi_mpi_byte")};
    const int lengths[] = {(int)(bytes / block), (int)(bytes % block)};
    const ptrdiff_t offsets[] = {0, (ptrdiff_t)(bytes - bytes % block)};
    Handle type = NULL;
    REAL(PMPI_Type_contiguous)((int)block, parts[1], &parts[0]);
    REAL(PMPI_Type_create_struct)(2, lengths, offsets, parts, &type);
    REAL(PMPI_Type_commit)(&type);
    REAL(PMPI_Type_free)(&parts[0]);
    return type;
}

static int receive_matched(void *buffer, int count, Handle type, Handle *message, Status *status) {
    const struct Claim claim = before_matched_receive(uses_cm() ? *mtl : NULL, message);
    return after_matched_receive(claim, REAL(PMPI_Mrecv)(buffer, count, type, message, status));
}

EXPORTED int PMPI_Mrecv(void *buffer, int count, Handle type, Handle *message, Status *status) {
    const size_t room = bytes_to_unpack(count, type);
    if (room == 0)
        return receive_matched(buffer, count, type, message, status);
    void *packed = malloc(room);
    if (packed == NULL)
        return raise_error(mpi_variable("ompi_mpi_comm_world"), err_no_mem);

    Status own = {0};
    status = status != NULL ? status : &own;
    Handle bytes = type_of_bytes(room);
    int error = receive_matched(packed, 1, bytes, message, status);
    REAL(PMPI_Type_free)(&bytes);
    if (error == success && status->bytes > 0) {
        bytes = type_of_bytes(status->bytes);
        error = REAL(ompi_datatype_sndrcv)(packed, 1, bytes, buffer, count, type);
        REAL(PMPI_Type_free)(&bytes);
    }
    free(packed);
    return error;
}

static int give_status(void *saved, Status *status) {
    *status = *(Status *)saved;
    return success;
}

static int free_status(void *saved) {
    free(saved);
    return success;
}

static int ignore_cancel(void *saved, int complete) {
    (void)saved;
    (void)complete;
    return success;
}

// This receives at once, and returns a request that is complete. That cannot deadlock: the message
// is already matched, and the sender's service thread moves its data if the sender is busy.
EXPORTED int PMPI_Imrecv(void *buffer, int count, Handle type, Handle *message, Handle *request) {
    if (bytes_to_unpack(count, type) == 0) {
        const struct Claim claim = before_matched_receive(uses_cm() ? *mtl : NULL, message);
        return after_matched_receive(claim,
                                     REAL(PMPI_Imrecv)(buffer, count, type, message, request));
    }
    Status *status = calloc(1, sizeof *status);
    if (status == NULL)
        return raise_error(mpi_variable("ompi_mpi_comm_world"), err_no_mem);
    int error = PMPI_Mrecv(buffer, count, type, message, status);
    if (error == success)
        error = REAL(PMPI_Grequest_start)(give_status, free_status, ignore_cancel, status, request);
    if (error == success)
        return REAL(PMPI_Grequest_complete)(*request);
    free(status);
    return error;
}

EXPORTED int PMPIX_Comm_revoke(Handle comm) {
    if (uses_cm())
        return raise_error(comm, err_unsupported_operation);
    int (*revoke)(Handle) = REAL(PMPIX_Comm_revoke);
    return revoke != NULL ? revoke(comm) : err_unsupported_operation;
}

// An object of Open MPI's starts with a pointer to its class, which starts with its name. A
// debugging build has another layout, which the null request reveals.
static bool is_cm_send(Handle request) {
    const Handle *null_request = (const Handle *)mpi_variable("ompi_request_null");
    if (request == NULL || *null_request != mpi_variable("ompi_request_t_class"))
        return false;
    const char *class_name = **(const char ***)request;
    return strstr(class_name, "pml_cm_") != NULL && strstr(class_name, "_send_request") != NULL;
}

// That layer never cancels a send, which MPI allows, so it need not be asked.
EXPORTED int PMPI_Cancel(Handle *request) {
    return uses_cm() && request != NULL && is_cm_send(*request) ? success
                                                                : REAL(PMPI_Cancel)(request);
}

EXPORTED int MPI_Cancel(Handle *request) {
    return PROFILER_OR(PMPI_Cancel, MPI_Cancel)(request);
}

EXPORTED int MPI_Mrecv(void *buffer, int count, Handle type, Handle *message, Status *status) {
    return PROFILER_OR(PMPI_Mrecv, MPI_Mrecv)(buffer, count, type, message, status);
}

EXPORTED int MPI_Imrecv(void *buffer, int count, Handle type, Handle *message, Handle *request) {
    return PROFILER_OR(PMPI_Imrecv, MPI_Imrecv)(buffer, count, type, message, request);
}

EXPORTED int MPIX_Comm_revoke(Handle comm) {
    return PROFILER_OR(PMPIX_Comm_revoke, MPIX_Comm_revoke)(comm);
}

// NOLINTEND(readability-identifier-naming)
