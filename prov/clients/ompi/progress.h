// Reading the completion queue, and waiting.
#pragma once

#include "prov/clients/ompi/request.h"

// Ends the requests that have completed, and returns their number. Any thread may call it, but not
// while it holds a lock of ours, since a request's callback may start other operations.
int progress(void);

void wait_for(struct Request *request);

// Ends a blocking call: waits for its request, frees it, and returns its error.
static inline int finish(struct Request *request, ompi_status_public_t *status) {
    wait_for(request);
    const int error = outcome_of(request, status);
    release_request(request);
    return error;
}
