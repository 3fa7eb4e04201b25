// The table of kernels. A new one is a file of its own, and a line here.
#include "accel/device/basic_kernels.hpp"
#include "accel/device/pairs/kernel.hpp"

namespace softhfi::accel {

std::span<const KernelType> kernel_types() noexcept {
    static constexpr auto types = std::to_array<KernelType>({
        {"pairs", make_pairs, pairs_engines},
        {"empty", make_kernel<EmptyKernel>, nullptr},
        {"copy", make_kernel<CopyKernel>, nullptr},
    });
    return types;
}

} // namespace softhfi::accel
