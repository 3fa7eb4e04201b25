#pragma once

namespace softhfi::ofi {

// The table of calls that fi_open_ops() gives for this name, or null. See <rdma/fi_ext_softhfi.h>.
void *extension_named(const char *name) noexcept;

} // namespace softhfi::ofi
