// The functions in which librdmacm would take our ids for its own, or look for an rsocket that
// cannot exist. None looks at its arguments, so they are defined by name alone, and those of a
// librdmacm that is newer than our headers are covered too.
#include "prov/clients/verbs/failure.hpp"

#include <sys/types.h>

// An int's -1 is the low half of an ssize_t's, in the same register.
#define UNSUPPORTED(name)                                                                          \
    __attribute__((visibility("default"))) ssize_t name##_refused() noexcept __asm__(#name);       \
    ssize_t name##_refused() noexcept {                                                            \
        verbs::explain(#name " is not supported");                                                 \
        errno = EOPNOTSUPP;                                                                        \
        return -1;                                                                                 \
    }

namespace softhfi::rdmacm {

UNSUPPORTED(rdma_join_multicast)
UNSUPPORTED(rdma_join_multicast_ex)
UNSUPPORTED(rdma_leave_multicast)
UNSUPPORTED(rdma_get_remote_ece)
UNSUPPORTED(rdma_reject_ece)
UNSUPPORTED(rdma_set_local_ece)
UNSUPPORTED(rdma_query_addrinfo)
UNSUPPORTED(rdma_resolve_addrinfo)
UNSUPPORTED(rdma_write_cm_event)

UNSUPPORTED(raccept)
UNSUPPORTED(rbind)
UNSUPPORTED(rclose)
UNSUPPORTED(rconnect)
UNSUPPORTED(rfcntl)
UNSUPPORTED(rgetpeername)
UNSUPPORTED(rgetsockname)
UNSUPPORTED(rgetsockopt)
UNSUPPORTED(riomap)
UNSUPPORTED(riounmap)
UNSUPPORTED(riowrite)
UNSUPPORTED(rlisten)
UNSUPPORTED(rread)
UNSUPPORTED(rreadv)
UNSUPPORTED(rrecv)
UNSUPPORTED(rrecvfrom)
UNSUPPORTED(rrecvmsg)
UNSUPPORTED(rsend)
UNSUPPORTED(rsendmsg)
UNSUPPORTED(rsendto)
UNSUPPORTED(rsetsockopt)
UNSUPPORTED(rshutdown)
UNSUPPORTED(rsocket)
UNSUPPORTED(rwrite)
UNSUPPORTED(rwritev)

} // namespace softhfi::rdmacm
