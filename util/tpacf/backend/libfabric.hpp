#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

namespace softhfi::tpacf {

// The calls of libfabric that are not inline. The library is loaded on first use, and not with the
// program, because Debian's needs another that spends 0.2 s asleep, timing the CPU, as it loads.
// That can pass while the catalogues are read.
struct Libfabric {
    decltype(&fi_dupinfo) dupinfo;
    decltype(&fi_fabric) fabric;
    decltype(&fi_freeinfo) freeinfo;
    decltype(&fi_freeparams) freeparams;
    decltype(&fi_getinfo) getinfo;
    decltype(&fi_getparams) getparams;
    decltype(&fi_strerror) strerror;
};

const Libfabric &libfabric();

} // namespace softhfi::tpacf
