// Probes, matched probes and matched receives.
//
// A probe is a receive with FI_PEEK. A matched probe adds FI_CLAIM, and the provider then keeps the
// message under the probe's request, which later becomes the request of the matched receive.
#pragma once

#include "prov/clients/ompi/request.h"

int probe_blocking(int rank, int tag, ompi_communicator_t *comm, ompi_status_public_t *status);
int probe_nonblocking(int rank, int tag, ompi_communicator_t *comm, int *found,
                      ompi_status_public_t *status);
int claim_blocking(int rank, int tag, ompi_communicator_t *comm, struct ompi_message_t **message,
                   ompi_status_public_t *status);
int claim_nonblocking(int rank, int tag, ompi_communicator_t *comm, int *found,
                      struct ompi_message_t **message, ompi_status_public_t *status);
int receive_claimed_blocking(void *buffer, size_t count, ompi_datatype_t *type,
                             struct ompi_message_t **message, ompi_status_public_t *status);
int receive_claimed_nonblocking(void *buffer, size_t count, ompi_datatype_t *type,
                                struct ompi_message_t **message, ompi_request_t **handle);
