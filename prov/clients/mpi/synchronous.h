// Open MPI 4's OFI layer marks a synchronous send with a bit of its tag, and waits for an empty
// message that has the next bit instead. An ordinary receive sends that acknowledgement. A matched
// receive does not, so the sender hangs. These two calls go round a matched receive, and send it.
#pragma once

#include "prov/clients/mpi/library.h"

struct Claim {
    Handle comm; // null if there is nothing to mend
    int source;
};

// `mtl` is the transport under Open MPI's `cm` layer, or null if another layer is in use.
struct Claim before_matched_receive(Handle mtl, const Handle *message);

// Takes the error of the receive, and returns the error to give for it.
int after_matched_receive(struct Claim claim, int error);
