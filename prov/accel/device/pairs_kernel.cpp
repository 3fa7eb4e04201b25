#include "accel/device/pairs/kernel.hpp"
#include "accel/device/registry.hpp"

namespace softhfi::accel {
namespace {

const Registration pairs_kernel({"pairs", make_pairs, pairs_engines});

} // namespace
} // namespace softhfi::accel
