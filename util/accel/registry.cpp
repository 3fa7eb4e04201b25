#include "util/accel/registry.hpp"

#include <algorithm>
#include <string_view>

namespace softhfi::accel {
namespace {

std::vector<KernelType> &registered() noexcept {
    static std::vector<KernelType> by_name;
    return by_name;
}

} // namespace

Registration::Registration(const KernelType &type) {
    const auto place = std::ranges::lower_bound(
        registered(), std::string_view(type.name), {},
        [](const KernelType &other) { return std::string_view(other.name); });
    registered().insert(place, type);
}

std::span<const KernelType> kernel_types() noexcept {
    return registered();
}

} // namespace softhfi::accel
