// The libfabric endpoint that carries all of a rank's messages, and how MPI's envelopes map onto
// it.
//
// A libfabric tag has the communicator's context ID in its high half and the MPI tag in its low
// half. The sender's rank travels as CQ data, and a receive selects its source by address.
#pragma once

#include <ompi_config.h>

#include <ompi/communicator/communicator.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

struct Endpoint {
    struct fid_ep *ep;
    struct fid_cq *cq;
    size_t inject_bytes;
    struct fid_av *av;
    struct fid_domain *domain;
    struct fid_fabric *fabric;
};

extern struct Endpoint endpoint;

// Opens the endpoint and publishes its address to the job. If it fails, it has said why.
bool open_endpoint(bool threaded);
void close_endpoint(void);

// Enters the address that a process has published into the address vector. If it fails, it has
// said why.
bool look_up_address(ompi_proc_t *process, fi_addr_t *address);

// Writes a line to standard error.
__attribute__((cold, format(printf, 1, 2))) void complain(const char *format, ...);

// Open MPI's own messages have negative tags, which MPI_ANY_TAG must not match.
static inline uint64_t ignored_bits(int tag) {
    return tag == MPI_ANY_TAG ? INT32_MAX : 0;
}

static inline uint64_t tag_bits(const ompi_communicator_t *comm, int tag) {
    return (uint64_t)comm->c_contextid << 32 | (tag == MPI_ANY_TAG ? 0 : (uint32_t)tag);
}

static inline int mpi_tag_of(uint64_t bits) {
    return (int32_t)(uint32_t)bits;
}
