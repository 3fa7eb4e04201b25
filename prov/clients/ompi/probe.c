#include "prov/clients/ompi/probe.h"

#include "prov/clients/ompi/progress.h"
#include "prov/clients/ompi/receive.h"

#include <ompi/message/message.h>
#include <opal/runtime/opal_progress.h>

static void peek(struct Request *request, uint64_t flags) {
    const struct fi_msg_tagged wanted = {.addr = source_address(request),
                                         .tag = request->tag,
                                         .ignore = request->ignore,
                                         .context = request};
    begin_request(request);
    if (source_has_failed(request))
        end_request(request, err_peer_failed);
    else
        end_if_refused(request, fi_trecvmsg(endpoint.ep, &wanted, FI_PEEK | flags));
    wait_for(request);
}

// Looks once. If `message` is not null, it claims what it finds and describes it there.
static int probe(int rank, int tag, ompi_communicator_t *comm, int *found, ompi_message_t *message,
                 ompi_status_public_t *status) {
    *found = false;
    struct Request *request = new_request(kind_probe, (struct Layout){0}, rank, tag, comm);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    peek(request, message != NULL ? FI_CLAIM : 0);
    const ompi_status_public_t *result = &request->base.req_status;
    const int error = result->MPI_ERROR;
    *found = error == MPI_SUCCESS && !result->_cancelled;
    if (*found) {
        outcome_of(request, status);
    } else if (error == MPI_SUCCESS) {
        // The caller may wait for nothing else, and a peek leaves nothing for a death to fail.
        if (request->peer != NULL)
            watch_peer(request->peer);
        opal_progress();
    }
    if (*found && message != NULL) {
        message->comm = comm;
        message->req_ptr = request;
        message->peer = result->MPI_SOURCE;
        message->count = result->_ucount;
    } else {
        release_request(request);
    }
    return error;
}

int probe_nonblocking(int rank, int tag, ompi_communicator_t *comm, int *found,
                      ompi_status_public_t *status) {
    return probe(rank, tag, comm, found, NULL, status);
}

int probe_blocking(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status) {
    int error = MPI_SUCCESS;
    for (int found = false; !found && error == MPI_SUCCESS;)
        error = probe_nonblocking(rank, tag, comm, &found, status);
    return error;
}

int claim_nonblocking(int rank, int tag, ompi_communicator_t *comm, int *found,
                      ompi_message_t **message, ompi_status_public_t *status) {
    *found = false;
    *message = MPI_MESSAGE_NULL;
    ompi_message_t *claimed = ompi_message_alloc();
    if (claimed == NULL)
        return MPI_ERR_NO_MEM;
    const int error = probe(rank, tag, comm, found, claimed, status);
    if (*found)
        *message = claimed;
    else
        ompi_message_return(claimed);
    return error;
}

int claim_blocking(int rank, int tag, ompi_communicator_t *comm, ompi_message_t **message,
                   ompi_status_public_t *status) {
    int error = MPI_SUCCESS;
    for (int found = false; !found && error == MPI_SUCCESS;)
        error = claim_nonblocking(rank, tag, comm, &found, message, status);
    return error;
}

// If it returns null, the message is still claimed.
static struct Request *start_claimed(struct Layout layout, ompi_message_t **message) {
    struct Request *request = (*message)->req_ptr;
    request->kind = kind_receive;
    request->layout = layout;
    request->rank = (*message)->peer;
    request->peer = peer_at((*message)->comm, request->rank);
    if (!stage(request))
        return NULL;
    const struct iovec piece = {request->bytes, packed_size(layout)};
    const struct fi_msg_tagged claimed = {.msg_iov = &piece, .iov_count = 1, .context = request};
    ompi_message_return(*message);
    *message = MPI_MESSAGE_NULL;
    begin_request(request);
    end_if_refused(request, fi_trecvmsg(endpoint.ep, &claimed, FI_CLAIM));
    return request;
}

int receive_claimed_blocking(void *buffer, size_t count, ompi_datatype_t *type,
                             ompi_message_t **message, ompi_status_public_t *status) {
    struct Request *request = start_claimed((struct Layout){buffer, count, type}, message);
    return request != NULL ? finish(request, status) : MPI_ERR_NO_MEM;
}

int receive_claimed_nonblocking(void *buffer, size_t count, ompi_datatype_t *type,
                                ompi_message_t **message, ompi_request_t **handle) {
    enum { short_bytes = 4096, most_polls = 8 };
    const bool is_short = (*message)->count <= short_bytes;
    struct Request *request = start_claimed((struct Layout){buffer, count, type}, message);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    // Open MPI's own PML has a short message's bytes by now, and programs rely on that: mpi4py's
    // tests free the buffer after one MPI_Test. Our synchronous sends leave the bytes with the
    // sender, so this takes the few polls that fetch them from this process.
    for (int polls = 0; is_short && polls < most_polls && !REQUEST_COMPLETE(&request->base);
         ++polls)
        progress();
    *handle = &request->base;
    return OMPI_SUCCESS;
}
