// mca_pml_softhfi.so is a point-to-point layer (PML) for Open MPI 4, which takes the place of its
// generic `cm` layer over libfabric. It calls only libfabric's public API. It reads Open MPI's
// internal structures, so it serves only the build whose headers it was compiled with:
// prov/clients/mpi/pml_choice.c selects it there and nowhere else.
//
// This file is what Open MPI sees of it.

#include "prov/clients/ompi/probe.h"
#include "prov/clients/ompi/progress.h"
#include "prov/clients/ompi/receive.h"
#include "prov/clients/ompi/send.h"

#include <limits.h>
#include <ompi/mca/pml/base/base.h>
#include <ompi/message/message.h>
#include <opal/datatype/opal_convertor.h>
#include <opal/runtime/opal_progress.h>

// Open MPI names this host's ranks here, in order, so `softhfi info --pid` shows a small job's
// peers under their ranks.
static int add_processes(ompi_proc_t **processes, size_t count) {
    int error = mca_pml_base_pml_check_selected("softhfi", processes, count);
    for (size_t i = 0; i < count && error == OMPI_SUCCESS; ++i)
        if (peer_of(processes[i]) == NULL)
            error = OMPI_ERR_OUT_OF_RESOURCE;
    return error;
}

static int remove_processes(ompi_proc_t **processes, size_t count) {
    for (size_t i = 0; i < count; ++i)
        processes[i]->proc_endpoints[OMPI_PROC_ENDPOINT_TAG_PML] = NULL;
    return OMPI_SUCCESS;
}

static int enable(bool enabled) {
    (void)enabled;
    return OMPI_SUCCESS;
}

// MPI_Startall drops what this returns, so an operation's own errors go in its status.
static int start(size_t count, ompi_request_t **handles) {
    for (size_t i = 0; i < count; ++i) {
        if (handles[i] == NULL || handles[i]->req_type != OMPI_REQUEST_PML)
            continue;
        struct Request *request = (struct Request *)handles[i];
        if (request->running)
            return MPI_ERR_REQUEST;
        if (request->kind == kind_send)
            start_send(request);
        else
            start_receive(request);
    }
    return OMPI_SUCCESS;
}

static mca_pml_base_module_t module = {
    .pml_add_procs = add_processes,
    .pml_del_procs = remove_processes,
    .pml_enable = enable,
    .pml_progress = progress,
    .pml_add_comm = add_communicator,
    .pml_del_comm = remove_communicator,
    .pml_irecv_init = receive_persistent,
    .pml_irecv = receive_nonblocking,
    .pml_recv = receive_blocking,
    .pml_isend_init = send_persistent,
    .pml_isend = send_nonblocking,
    .pml_send = send_blocking,
    .pml_iprobe = probe_nonblocking,
    .pml_probe = probe_blocking,
    .pml_start = start,
    .pml_improbe = claim_nonblocking,
    .pml_mprobe = claim_blocking,
    .pml_imrecv = receive_claimed_nonblocking,
    .pml_mrecv = receive_claimed_blocking,
    .pml_max_contextid = INT_MAX,
    .pml_max_tag = INT_MAX,
};

#define HAS_OUR_SIZE(type) (OBJ_CLASS(type)->cls_sizeof == sizeof(type))

// A build with other options, such as debugging, may have the same version and other structures.
static bool structures_agree(void) {
    return HAS_OUR_SIZE(ompi_request_t) && HAS_OUR_SIZE(ompi_communicator_t) &&
           HAS_OUR_SIZE(ompi_datatype_t) && HAS_OUR_SIZE(ompi_message_t) &&
           HAS_OUR_SIZE(ompi_proc_t) && HAS_OUR_SIZE(opal_convertor_t);
}

static mca_pml_base_module_t *initialise(int *priority, bool progress_threads, bool mpi_threads) {
    if (!structures_agree()) {
        complain("this is not the Open MPI that SoftHFI was built with: use --mca pml cm");
        return NULL;
    }
    if (!open_endpoint(progress_threads || mpi_threads))
        return NULL;
    if (!open_request_pool()) {
        close_endpoint();
        return NULL;
    }
    *priority = 100;
    return &module;
}

static int finalise(void) {
    opal_progress_unregister(progress);
    close_endpoint();
    close_request_pool();
    free_peers();
    return OMPI_SUCCESS;
}

__attribute__((visibility("default"))) mca_pml_base_component_t mca_pml_softhfi_component = {
    .pmlm_version = {MCA_PML_BASE_VERSION_2_0_0, .mca_component_name = "softhfi",
                     MCA_BASE_MAKE_VERSION(component, OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                                           OMPI_RELEASE_VERSION)},
    .pmlm_init = initialise,
    .pmlm_finalize = finalise,
};
