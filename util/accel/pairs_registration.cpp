#include "util/accel/pairs_kernel.hpp"
#include "util/accel/registry.hpp"

namespace softhfi::accel {
namespace {

const Registration pairs_kernel({"pairs", make_pairs, pairs_engines});

} // namespace
} // namespace softhfi::accel
