#include "prov/clients/ompi/request.h"

#include <ompi/errhandler/errcode.h>
#include <ompi/errhandler/errhandler.h>
#include <ompi/mca/pml/base/pml_base_bsend.h>
#include <stdlib.h>

opal_free_list_t request_pool;

static int free_request(ompi_request_t **handle) {
    struct Request *request = (struct Request *)*handle;
    *handle = MPI_REQUEST_NULL;
    request->abandoned = true;
    release_request(request);
    return OMPI_SUCCESS;
}

// A send is never cancelled, as MPI allows. Nor is a receive that has been matched, which the
// provider then does not find.
static int cancel_request(ompi_request_t *handle, int complete) {
    (void)complete;
    const struct Request *request = (struct Request *)handle;
    if (request->kind == kind_receive && request->running)
        fi_cancel(&endpoint.ep->fid, handle);
    return OMPI_SUCCESS;
}

static int prepare_request(opal_free_list_item_t *item, void *unused) {
    (void)unused;
    ompi_request_t *request = (ompi_request_t *)item;
    request->req_type = OMPI_REQUEST_PML;
    request->req_start = mca_pml.pml_start;
    request->req_free = free_request;
    request->req_cancel = cancel_request;
    return OPAL_SUCCESS;
}

// The pool starts empty, since mca_pml is not ours yet.
bool open_request_pool(void) {
    enum { cache_line = 64, unlimited = -1, batch = 64 };
    OBJ_CONSTRUCT(&request_pool, opal_free_list_t);
    return opal_free_list_init(&request_pool, sizeof(struct Request), cache_line,
                               OBJ_CLASS(ompi_request_t), 0, 0, 0, unlimited, batch, NULL, 0, NULL,
                               prepare_request, NULL) == OPAL_SUCCESS;
}

void close_request_pool(void) {
    OBJ_DESTRUCT(&request_pool);
}

bool stage_on_heap(struct Request *request) {
    request->bytes = malloc(packed_size(request->layout));
    if (request->bytes == NULL)
        return false;
    request->staging = staged_on_heap;
    hold_type(request);
    return true;
}

void unstage(struct Request *request) {
    if (request->kind == kind_receive)
        unpack(request->bytes, request->base.req_status._ucount, request->layout);
    if (request->staging == staged_attached)
        mca_pml_base_bsend_request_free(request->bytes);
    else
        free(request->bytes);
    request->staging = staged_nowhere;
}

// No call is left to return the error, so the communicator's handler gets it directly.
void report_abandoned(struct Request *request, int error) {
    ompi_communicator_t *comm = request->base.req_mpi_object.comm;
    complain("a buffered send or a freed request has failed: %s",
             ompi_mpi_errnum_get_string(error));
    OMPI_ERRHANDLER_INVOKE(comm, error, "a buffered send or a freed request");
}
