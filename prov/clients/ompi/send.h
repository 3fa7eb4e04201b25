// Sends, in every mode.
//
//   standard, ready  A small message is injected, and needs no request. Others go by fi_tsenddata.
//   synchronous      FI_MATCH_COMPLETE has the provider wait for the receive.
//   buffered         A standard send goes from a copy in the attached buffer.
//
// A send that the provider has no room for is held here, with all later ones to that peer, so that
// a nonblocking call never waits.
#pragma once

#include "prov/clients/ompi/request.h"

int send_blocking(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                  mca_pml_base_send_mode_t mode, ompi_communicator_t *comm);
int send_nonblocking(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                     mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                     ompi_request_t **handle);
int send_persistent(const void *buffer, size_t count, ompi_datatype_t *type, int rank, int tag,
                    mca_pml_base_send_mode_t mode, ompi_communicator_t *comm,
                    ompi_request_t **handle);
void start_send(struct Request *request);

extern struct Peer *_Atomic peers_with_held;

static inline bool any_sends_held(void) {
    return atomic_load_explicit(&peers_with_held, memory_order_relaxed) != NULL;
}

void post_held_sends(void);
