#include "prov/clients/ompi/receive.h"

#include "prov/clients/ompi/progress.h"

// The provider's queue of receives has no limit, so it never gives -FI_EAGAIN.
void start_receive(struct Request *request) {
    begin_request(request);
    if (OPAL_UNLIKELY(source_has_failed(request)))
        end_request(request, err_peer_failed);
    else if (OPAL_UNLIKELY(!stage(request)))
        end_request(request, MPI_ERR_NO_MEM);
    else
        end_if_refused(request,
                       fi_trecv(endpoint.ep, request->bytes, packed_size(request->layout), NULL,
                                source_address(request), request->tag, request->ignore, request));
}

int receive_blocking(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                     ompi_communicator_t *comm, ompi_status_public_t *status) {
    struct Request *request =
        new_request(kind_receive, (struct Layout){buffer, count, type}, rank, tag, comm);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    start_receive(request);
    return finish(request, status);
}

int receive_nonblocking(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                        ompi_communicator_t *comm, ompi_request_t **handle) {
    struct Request *request =
        new_request(kind_receive, (struct Layout){buffer, count, type}, rank, tag, comm);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    *handle = &request->base;
    start_receive(request);
    return OMPI_SUCCESS;
}

int receive_persistent(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                       ompi_communicator_t *comm, ompi_request_t **handle) {
    struct Request *request =
        new_request(kind_receive, (struct Layout){buffer, count, type}, rank, tag, comm);
    if (request == NULL)
        return MPI_ERR_NO_MEM;
    make_persistent(request);
    *handle = &request->base;
    return OMPI_SUCCESS;
}
