// The processes that this rank talks to. Those on other hosts are looked up when they are first
// named, so a rank of a large job pays only for the peers that it uses.
#pragma once

#include "prov/clients/ompi/endpoint.h"

#include <stdatomic.h>

struct Request;

// It lasts until MPI_Finalize, and all communicators share it.
struct Peer {
    fi_addr_t address;
    // Once a peer has failed, every operation that names it fails. Messages may have been lost, so
    // later ones could otherwise be matched out of order.
    atomic_bool failed;
    atomic_bool watched;
    // Sends that the provider has no room for yet, oldest first. They belong to send.c.
    struct Request *_Atomic first_held;
    struct Request *last_held;
    struct Peer *next_with_held;

    opal_process_name_t name;
    struct Peer *next;
};

// A communicator's table of peers, by rank.
static inline struct Peer *_Atomic *peers_of(const ompi_communicator_t *comm) {
    return (struct Peer * _Atomic *)comm->c_pml_comm;
}

int add_communicator(ompi_communicator_t *comm);
int remove_communicator(ompi_communicator_t *comm);
void free_peers(void);

// These give null if memory has run out. A process that has no address is a peer that has failed.
struct Peer *peer_of(ompi_proc_t *process);
struct Peer *look_up_peer(ompi_communicator_t *comm, int rank);

static inline struct Peer *peer_at(ompi_communicator_t *comm, int rank) {
    // Acquire pairs with the store in look_up_peer().
    struct Peer *peer = atomic_load_explicit(&peers_of(comm)[rank], memory_order_acquire);
    return OPAL_LIKELY(peer != NULL) ? peer : look_up_peer(comm, rank);
}

// Has the peer fail if it dies, even while no operation waits for it.
void watch_peer(struct Peer *peer);

// Takes note of an FI_E* error in an operation with a peer, or with any source if `peer` is null.
// Returns MPI's code for it. `text` may be null.
int note_error(struct Peer *peer, int error, const char *text);

// MPI 3 has no class of error for a peer that has failed.
enum { err_peer_failed = MPI_ERR_OTHER };
