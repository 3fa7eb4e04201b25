#include "prov/clients/ompi/peer.h"

#include <ompi/proc/proc.h>
#include <stdlib.h>

static opal_mutex_t peers_lock = OPAL_MUTEX_STATIC_INIT;
static struct Peer *all_peers;

int add_communicator(ompi_communicator_t *comm) {
    comm->c_pml_comm = calloc(comm->c_remote_group->grp_proc_count, sizeof *peers_of(comm));
    return comm->c_pml_comm != NULL ? OMPI_SUCCESS : OMPI_ERR_OUT_OF_RESOURCE;
}

int remove_communicator(ompi_communicator_t *comm) {
    free(comm->c_pml_comm);
    comm->c_pml_comm = NULL;
    return OMPI_SUCCESS;
}

void free_peers(void) {
    while (all_peers != NULL) {
        struct Peer *peer = all_peers;
        all_peers = peer->next;
        free(peer);
    }
}

static struct Peer *new_peer(ompi_proc_t *process) {
    struct Peer *peer = calloc(1, sizeof *peer);
    if (peer == NULL)
        return NULL;
    peer->name = process->super.proc_name;
    peer->failed = !look_up_address(process, &peer->address);
    peer->next = all_peers;
    all_peers = peer;
    return peer;
}

struct Peer *peer_of(ompi_proc_t *process) {
    OPAL_THREAD_LOCK(&peers_lock);
    void **slot = &process->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_PML];
    if (*slot == NULL)
        *slot = new_peer(process);
    struct Peer *peer = *slot;
    OPAL_THREAD_UNLOCK(&peers_lock);
    return peer;
}

struct Peer *look_up_peer(ompi_communicator_t *comm, int rank) {
    ompi_proc_t *process = ompi_comm_peer_lookup(comm, rank);
    return peers_of(comm)[rank] = process != NULL ? peer_of(process) : NULL;
}

// Nobody sends untagged messages, so this receive can end only with the peer's failure.
void watch_peer(struct Peer *peer) {
    if (!peer->watched && !atomic_exchange(&peer->watched, true) &&
        fi_recv(endpoint.ep, NULL, 0, NULL, peer->address, peer) != 0)
        peer->watched = false;
}

int note_error(struct Peer *peer, int error, const char *text) {
    if (error == FI_ETRUNC)
        return MPI_ERR_TRUNCATE;
    if (error == FI_ENOMEM && text == NULL) // the call was refused, and nothing was lost
        return MPI_ERR_NO_MEM;
    if (error == FI_EMSGSIZE)
        return MPI_ERR_COUNT;
    if (error == FI_EINVAL)
        return MPI_ERR_BUFFER;
    text = text != NULL ? text : fi_strerror(error);
    if (peer == NULL)
        complain("a receive from any source has failed: %s", text);
    else if (!atomic_exchange(&peer->failed, true))
        complain("process %s has failed: %s", OPAL_NAME_PRINT(peer->name), text);
    return err_peer_failed;
}
