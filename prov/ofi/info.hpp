#pragma once

#include <memory>
#include <rdma/fabric.h>

namespace softhfi::ofi {

struct FreeInfo {
    void operator()(fi_info *info) const noexcept { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

Info duplicate(const fi_info *info); // null gives an empty one

// Gives an entry for each endpoint type that meets the hints: RDM, then MSG, then DGRAM. It gives
// none unless the hints or FI_PROVIDER name this provider.
int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
             const fi_info *hints, fi_info **result) noexcept;

// Throws unless the provider can honour an fi_info from which an object is to be opened.
// Returns it with every attribute filled in.
Info accept_info(const fi_info *info, uint32_t version);

} // namespace softhfi::ofi
