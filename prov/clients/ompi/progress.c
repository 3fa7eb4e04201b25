#include "prov/clients/ompi/progress.h"

#include "prov/clients/ompi/send.h"

#include <opal/runtime/opal_progress.h>

enum {
    batch_entries = 64,
    // A blocking call reads our queue directly, and at this interval serves the rest of Open MPI.
    polls_per_opal_progress = 16,
};

static void describe_message(struct Request *request, uint64_t tag, uint64_t source, size_t size) {
    if (request->kind == kind_send)
        return;
    request->base.req_status.MPI_SOURCE = (int)source;
    request->base.req_status.MPI_TAG = mpi_tag_of(tag);
    request->base.req_status._ucount = size;
}

__attribute__((noinline)) static int take_error(void) {
    char text[256] = "";
    struct fi_cq_err_entry entry = {.err_data = text, .err_data_size = sizeof text};
    if (fi_cq_readerr(endpoint.cq, &entry, 0) != 1) // another thread has taken it
        return 0;
    if ((entry.flags & FI_TAGGED) == 0) { // see watch_peer()
        note_error(entry.op_context, entry.err, text);
        return 1;
    }
    struct Request *request = entry.op_context;
    if (entry.err == FI_ETRUNC)
        describe_message(request, entry.tag, entry.data, entry.len);
    // A probe that finds nothing is marked as a receive that was cancelled is.
    const bool unmatched =
        request->kind != kind_send && (entry.err == FI_ECANCELED || entry.err == FI_ENOMSG);
    request->base.req_status._cancelled = unmatched;
    end_request(request, unmatched ? MPI_SUCCESS : note_error(request->peer, entry.err, text));
    return 1;
}

int progress(void) {
    struct fi_cq_tagged_entry entries[batch_entries];
    const ssize_t count = fi_cq_read(endpoint.cq, entries, batch_entries);
    for (ssize_t i = 0; i < count; ++i) {
        describe_message(entries[i].op_context, entries[i].tag, entries[i].data, entries[i].len);
        end_request(entries[i].op_context, MPI_SUCCESS);
    }
    if (OPAL_UNLIKELY(any_sends_held()))
        post_held_sends();
    return count > 0 ? (int)count : count == -FI_EAVAIL ? take_error() : 0;
}

void wait_for(struct Request *request) {
    if (opal_using_threads()) { // Open MPI lets one thread poll, and puts the others to sleep
        progress();
        ompi_request_wait_completion(&request->base);
        return;
    }
    for (unsigned polls = 0; !REQUEST_COMPLETE(&request->base); ++polls) {
        if (polls > 0 && (opal_progress_yield_when_idle || polls % polls_per_opal_progress == 0))
            opal_progress();
        else
            progress();
    }
}
