#include "util/accel/pairs_kernel.hpp"
#include "util/accel/registry.hpp"

namespace softhfi::accel {
namespace {

const Registration pairs_kernel({"pairs", make_pairs, pairs_engines});
const Registration pairs3d_kernel({"pairs3d", make_pairs3d, pairs_engines});

} // namespace
} // namespace softhfi::accel
