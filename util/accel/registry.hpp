#pragma once

#include "util/accel/kernel.hpp"

namespace softhfi::accel {

// Makes a kernel known. A new kernel is a file in this folder that defines one of these.
struct Registration {
    explicit Registration(const KernelType &type);
};

// KernelType::make for a kernel that has no use for the settings.
template <class Made> std::unique_ptr<Kernel> make_kernel(const Settings & /*settings*/) {
    return std::make_unique<Made>();
}

} // namespace softhfi::accel
