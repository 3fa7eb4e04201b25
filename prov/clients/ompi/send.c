#include "prov/clients/ompi/send.h"

#include "prov/clients/ompi/progress.h"

#include <ompi/mca/pml/base/pml_base_bsend.h>
#include <opal/runtime/opal_progress.h>

// It guards this list, and each peer's list of held sends.
static opal_mutex_t held_lock = OPAL_MUTEX_STATIC_INIT;
struct Peer *_Atomic peers_with_held;

// A send leaves the list only once the provider has it, so a new one cannot overtake it.
static inline bool may_post_to(const struct Peer *peer) {
    return peer->first_held == NULL && !peer->failed;
}

// What inject() returns, beside MPI's codes.
enum { no_room_yet = -1, needs_request = -2 };

static inline int inject(struct Layout layout, int rank, int tag, mca_pml_base_send_mode_t mode,
                         ompi_communicator_t *comm) {
    struct Peer *peer = peer_at(comm, rank);
    const size_t size = packed_size(layout);
    if (size > endpoint.inject_bytes || mode == MCA_PML_BASE_SEND_SYNCHRONOUS ||
        !is_contiguous(layout) || peer == NULL || !may_post_to(peer))
        return needs_request;
    const ssize_t result = fi_tinjectdata(endpoint.ep, first_byte(layout), size, comm->c_my_rank,
                                          peer->address, tag_bits(comm, tag));
    if (OPAL_LIKELY(result == 0))
        return MPI_SUCCESS;
    return result == -FI_EAGAIN ? no_room_yet : note_error(peer, (int)-result, NULL);
}

static ssize_t post_send(struct Request *request) {
    const int source = request->base.req_mpi_object.comm->c_my_rank;
    const struct iovec piece = {request->bytes, request->base.req_status._ucount};
    if (request->mode != MCA_PML_BASE_SEND_SYNCHRONOUS)
        return fi_tsenddata(endpoint.ep, piece.iov_base, piece.iov_len, NULL, source,
                            request->peer->address, request->tag, request);
    const struct fi_msg_tagged message = {.msg_iov = &piece,
                                          .iov_count = 1,
                                          .addr = request->peer->address,
                                          .tag = request->tag,
                                          .context = request,
                                          .data = source};
    return fi_tsendmsg(endpoint.ep, &message, FI_REMOTE_CQ_DATA | FI_MATCH_COMPLETE);
}

static void hold(struct Request *request) {
    struct Peer *peer = request->peer;
    request->next_held = NULL;
    OPAL_THREAD_LOCK(&held_lock);
    if (peer->first_held != NULL) {
        peer->last_held->next_held = request;
    } else {
        peer->first_held = request;
        peer->next_with_held = peers_with_held;
        peers_with_held = peer;
    }
    peer->last_held = request;
    OPAL_THREAD_UNLOCK(&held_lock);
}

// Posts a peer's held sends until there is no room. Those that fail join `failed`, with their error
// in their status.
static void post_held_to(struct Peer *peer, struct Request **failed) {
    for (struct Request *request = NULL; (request = peer->first_held) != NULL;) {
        struct Request *next = request->next_held; // once posted, another thread may end it
        const ssize_t result = peer->failed ? -FI_ECONNRESET : post_send(request);
        if (result == -FI_EAGAIN)
            return;
        peer->first_held = next;
        if (result != 0) {
            request->base.req_status.MPI_ERROR = note_error(peer, (int)-result, NULL);
            request->next_held = *failed;
            *failed = request;
        }
    }
}

void post_held_sends(void) {
    struct Request *failed = NULL;
    struct Peer *remaining = NULL;
    OPAL_THREAD_LOCK(&held_lock);
    for (struct Peer *peer = peers_with_held, *next = NULL; peer != NULL; peer = next) {
        next = peer->next_with_held;
        post_held_to(peer, &failed);
        if (peer->first_held != NULL) {
            peer->next_with_held = remaining;
            remaining = peer;
        }
    }
    peers_with_held = remaining;
    OPAL_THREAD_UNLOCK(&held_lock);
    while (failed != NULL) {
        struct Request *request = failed;
        failed = request->next_held;
        end_request(request, request->base.req_status.MPI_ERROR);
    }
}

// The request has begun, and its bytes are ready.
static void submit(struct Request *request) {
    request->base.req_status._ucount = packed_size(request->layout);
    const ssize_t result = may_post_to(request->peer) ? post_send(request) : -FI_EAGAIN;
    if (OPAL_UNLIKELY(result == -FI_EAGAIN))
        hold(request);
    else
        end_if_refused(request, result);
}

// Sends that have completed keep their room until their completions have been read.
static void *take_attached_room(size_t size) {
    void *room = mca_pml_base_bsend_request_alloc_buf(size);
    if (room != NULL)
        return room;
    while (progress() > 0) {
    }
    return mca_pml_base_bsend_request_alloc_buf(size);
}

// Starts a send of a copy of the request's message, which nobody waits for. Returns MPI's error.
static int send_copy(const struct Request *request) {
    struct Request *copy = new_request(kind_send, request->layout, request->rank,
                                       mpi_tag_of(request->tag), request->base.req_mpi_object.comm);
    if (copy == NULL)
        return MPI_ERR_NO_MEM;
    const size_t size = packed_size(copy->layout);
    copy->bytes = size > 0 ? take_attached_room(size) : NULL;
    if (copy->bytes != NULL) {
        copy->staging = staged_attached;
        pack(copy->layout, copy->bytes);
    }
    const bool fits = copy->bytes != NULL || size == 0;
    if (fits) {
        copy->mode = MCA_PML_BASE_SEND_STANDARD;
        copy->abandoned = true;
        begin_request(copy);
        submit(copy);
    }
    release_request(copy);
    return fits ? MPI_SUCCESS : MPI_ERR_BUFFER;
}

void start_send(struct Request *request) {
    begin_request(request);
    if (OPAL_UNLIKELY(request->peer->failed)) {
        end_request(request, err_peer_failed);
    } else if (OPAL_UNLIKELY(request->mode == MCA_PML_BASE_SEND_BUFFERED)) {
        end_request(request, send_copy(request));
    } else if (OPAL_UNLIKELY(!stage(request))) {
        end_request(request, MPI_ERR_NO_MEM);
    } else {
        if (request->staging != staged_nowhere)
            pack(request->layout, request->bytes);
        submit(request);
    }
}

static inline struct Request *new_send(struct Layout layout, int rank, int tag,
                                       mca_pml_base_send_mode_t mode, ompi_communicator_t *comm) {
    struct Request *request = new_request(kind_send, layout, rank, tag, comm);
    if (request != NULL)
        request->mode = mode;
    return request;
}

int send_blocking(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                  mca_pml_base_send_mode_t mode, ompi_communicator_t *comm) {
    const struct Layout layout = {(void *)buffer, count, type};
    int result = MPI_SUCCESS;
    while ((result = inject(layout, rank, tag, mode, comm)) == no_room_yet &&
           mode != MCA_PML_BASE_SEND_BUFFERED)
        opal_progress();
    if (result >= MPI_SUCCESS)
        return result;
    struct Request *request = new_send(layout, rank, tag, mode, comm);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    start_send(request);
    return finish(request, MPI_STATUS_IGNORE);
}

int send_nonblocking(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                     mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                     ompi_request_t **handle) {
    const struct Layout layout = {(void *)buffer, count, type};
    const int result = inject(layout, rank, tag, mode, comm);
    if (result >= MPI_SUCCESS) {
        *handle = &ompi_request_empty; // it is always complete, and freeing it does nothing
        return result;
    }
    struct Request *request = new_send(layout, rank, tag, mode, comm);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    *handle = &request->base;
    start_send(request);
    // Programs count on a short send to their own rank being complete at once, as in other layers.
    if (rank == comm->c_my_rank && !OMPI_COMM_IS_INTER(comm))
        progress();
    return OMPI_SUCCESS;
}

int send_persistent(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                    mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                    ompi_request_t **handle) {
    struct Request *request =
        new_send((struct Layout){(void *)buffer, count, type}, rank, tag, mode, comm);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    make_persistent(request);
    *handle = &request->base;
    return OMPI_SUCCESS;
}
