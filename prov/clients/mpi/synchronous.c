// The acknowledgement needs the message's libfabric tag and the sender's address, which Open MPI
// does not show. It passes them to fi_trecvmsg, which it calls only to probe and to claim. So we
// put a function of ours in that slot of its endpoint, and read the tag from the claim, and the
// address from a probe for the sender.

#include "prov/clients/mpi/synchronous.h"

#include <pthread.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming): Open MPI has chosen these names.
int PMPI_Comm_call_errhandler(Handle comm, int error);
int PMPI_Iprobe(int source, int tag, Handle comm, int *found, void *status);
// NOLINTEND(readability-identifier-naming)
void opal_progress(void);

enum { err_other = 16 };

// The parts of Open MPI's structures that we read. They are the same throughout 4.0 and 4.1.
struct Component {
    char versions_and_framework[84];
    char name[64];
};
struct OfiTransport {
    void *generic_part[15];
    void *other_objects[4];
    struct fid_ep *endpoint;
};
struct Class {
    void *other_members[7];
    size_t object_size;
};
struct MessageEnd { // its beginning is longer in a debugging build
    Handle comm;
    void *request;
    int source;
    size_t size;
};

static pthread_once_t tapping = PTHREAD_ONCE_INIT;
static struct fid_ep *endpoint; // null if this Open MPI does not have the fault
static const struct fi_ops_tagged *provider_ops;
static struct fi_ops_tagged tapped_ops;
static size_t message_size;
static Handle no_process; // MPI_MESSAGE_NO_PROC

static _Thread_local struct fi_msg_tagged last_claim, last_probe;

static ssize_t tapped_receive(struct fid_ep *ep, const struct fi_msg_tagged *call, uint64_t flags) {
    *((flags & FI_PEEK) != 0 ? &last_probe : &last_claim) = *call;
    return provider_ops->recvmsg(ep, call, flags);
}

static void tap_endpoint(void) {
    if (!is_open_mpi("Open MPI v4."))
        return;
    struct Component **component = mpi_variable("ompi_mtl_base_selected_component");
    if (strcmp((*component)->name, "ofi") != 0)
        return;
    struct fid_ep *found = (*(struct OfiTransport **)mpi_variable("ompi_mtl"))->endpoint;
    if (found->fid.fclass != FI_CLASS_EP) // the user has asked for a scalable endpoint
        return;
    message_size = ((struct Class *)mpi_variable("ompi_message_t_class"))->object_size;
    no_process = mpi_variable("ompi_message_no_proc");
    provider_ops = found->tagged;
    tapped_ops = *provider_ops;
    tapped_ops.recvmsg = tapped_receive;
    __atomic_store_n(&found->tagged, &tapped_ops, __ATOMIC_RELEASE); // other threads may be sending
    endpoint = found;
}

struct Claim before_matched_receive(Handle mtl, const Handle *message) {
    if (mtl == NULL || message == NULL || *message == NULL)
        return (struct Claim){0};
    pthread_once(&tapping, tap_endpoint);
    if (endpoint == NULL || *message == no_process)
        return (struct Claim){0};
    const struct MessageEnd *end = (struct MessageEnd *)((char *)*message + message_size) - 1;
    last_claim.tag = 0;
    return (struct Claim){end->comm, end->source};
}

int after_matched_receive(struct Claim claim, int error) {
    // With the source in CQ data, as it is over our provider, the two bits follow MPI's tag.
    const uint64_t synchronous = UINT64_C(1) << 32;
    const uint64_t acknowledgement = synchronous << 1;
    if (claim.comm == NULL || (last_claim.tag & synchronous) == 0)
        return error;
    const uint64_t tag = last_claim.tag ^ synchronous ^ acknowledgement;
    int found = 0;
    REAL(PMPI_Iprobe)(claim.source, 0, claim.comm, &found, NULL);
    const fi_addr_t sender = last_probe.addr;
    if (last_probe.ignore != synchronous || sender == FI_ADDR_UNSPEC) // the user's own tag layout
        return error;
    ssize_t result = 0;
    while ((result = fi_tinject(endpoint, NULL, 0, sender, tag)) == -FI_EAGAIN)
        REAL(opal_progress)();
    if (result == 0 || error != 0)
        return error;
    REAL(PMPI_Comm_call_errhandler)(claim.comm, err_other);
    return err_other;
}
