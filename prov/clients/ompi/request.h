// A send, receive or probe, from its creation until both its caller and the provider are done with
// it. Its address is the context of its libfabric operation.
#pragma once

#include "prov/clients/ompi/layout.h"
#include "prov/clients/ompi/peer.h"

#include <ompi/mca/pml/pml.h>
#include <ompi/request/request.h>

enum Kind { kind_send, kind_receive, kind_probe };

// Where the bytes on the wire lie.
enum Staging {
    staged_nowhere,  // in the caller's buffer
    staged_on_heap,  // in a packed copy
    staged_attached, // in the buffer of MPI_Buffer_attach
};

struct Request {
    ompi_request_t base;
    int32_t holders; // the caller until it frees the request, and each run until it has ended
    uint8_t kind;
    uint8_t staging;
    uint8_t mode; // of a send
    bool running;
    bool holds_type;
    bool abandoned; // it was freed while running, so nobody will read its status
    int rank;
    struct Peer *peer; // null for any source
    uint64_t tag;
    uint64_t ignore;
    struct Layout layout;
    void *bytes;
    struct Request *next_held;
};

extern opal_free_list_t request_pool;

bool open_request_pool(void);
void close_request_pool(void);

// An inactive request, or null if memory has run out.
static inline struct Request *new_request(enum Kind kind, struct Layout layout, int rank, int tag,
                                          ompi_communicator_t *comm) {
    struct Peer *peer = NULL;
    if (rank != MPI_ANY_SOURCE && (peer = peer_at(comm, rank)) == NULL)
        return NULL;
    struct Request *request = (struct Request *)opal_free_list_get(&request_pool);
    if (OPAL_UNLIKELY(request == NULL))
        return NULL;
    OMPI_REQUEST_INIT(&request->base, false);
    OBJ_RETAIN(comm);
    request->base.req_mpi_object.comm = comm;
    request->holders = 1;
    request->kind = kind;
    request->staging = staged_nowhere;
    request->running = request->holds_type = request->abandoned = false;
    request->rank = rank;
    request->peer = peer;
    request->tag = tag_bits(comm, tag);
    request->ignore = ignored_bits(tag);
    request->layout = layout;
    return request;
}

// The caller may free a datatype as soon as the call that named it has returned.
static inline void hold_type(struct Request *request) {
    if (!request->holds_type)
        OBJ_RETAIN(request->layout.type);
    request->holds_type = true;
}

static inline void make_persistent(struct Request *request) {
    OMPI_REQUEST_INIT(&request->base, true);
    request->base.req_status = ompi_status_empty;
    hold_type(request);
}

static inline void release_request(struct Request *request) {
    if (OPAL_THREAD_ADD_FETCH32(&request->holders, -1) != 0)
        return;
    OMPI_REQUEST_FINI(&request->base);
    if (OPAL_UNLIKELY(request->holds_type))
        OBJ_RELEASE(request->layout.type);
    ompi_communicator_t *comm = request->base.req_mpi_object.comm;
    opal_free_list_return(&request_pool, &request->base.super);
    OBJ_RELEASE(comm);
}

// Every begin_request() is followed by one end_request(), now or from progress().
static inline void begin_request(struct Request *request) {
    OPAL_THREAD_ADD_FETCH32(&request->holders, 1);
    request->running = true;
    request->base.req_complete = REQUEST_PENDING;
    request->base.req_state = OMPI_REQUEST_ACTIVE;
    request->base.req_status =
        (ompi_status_public_t){.MPI_SOURCE = request->rank, .MPI_TAG = mpi_tag_of(request->tag)};
}

// Points `bytes` at the caller's buffer, or else at room for a packed copy. False if memory has run
// out.
bool stage_on_heap(struct Request *request);
static inline bool stage(struct Request *request) {
    request->bytes = first_byte(request->layout);
    return is_contiguous(request->layout) || stage_on_heap(request);
}

// Unpacks what a receive has staged, and frees the staging.
void unstage(struct Request *request);
void report_abandoned(struct Request *request, int error);

// `error` is MPI's.
static inline void end_request(struct Request *request, int error) {
    if (OPAL_UNLIKELY(request->staging != staged_nowhere))
        unstage(request);
    if (OPAL_UNLIKELY(error != MPI_SUCCESS) && request->abandoned)
        report_abandoned(request, error);
    request->base.req_status.MPI_ERROR = error;
    request->running = false;
    ompi_request_complete(&request->base, true); // its callback may free it, or start it again
    release_request(request);
}

// Ends a request whose libfabric call has returned `result`, unless the provider has taken it.
static inline void end_if_refused(struct Request *request, ssize_t result) {
    if (OPAL_UNLIKELY(result != 0))
        end_request(request, note_error(request->peer, (int)-result, NULL));
}

// Gives a blocking call the outcome of a request that has ended.
static inline int outcome_of(const struct Request *request, ompi_status_public_t *status) {
    if (status != MPI_STATUS_IGNORE)
        OMPI_COPY_STATUS(status, request->base.req_status, false);
    return request->base.req_status.MPI_ERROR;
}
