// Receives. The provider does the matching, and places a contiguous message directly.
#pragma once

#include "prov/clients/ompi/request.h"

int receive_blocking(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                     ompi_communicator_t *comm, ompi_status_public_t *status);
int receive_nonblocking(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                        ompi_communicator_t *comm, ompi_request_t **handle);
int receive_persistent(void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                       ompi_communicator_t *comm, ompi_request_t **handle);
void start_receive(struct Request *request);

static inline fi_addr_t source_address(const struct Request *request) {
    return request->peer != NULL ? request->peer->address : FI_ADDR_UNSPEC;
}

static inline bool source_has_failed(const struct Request *request) {
    return request->peer != NULL && request->peer->failed;
}
