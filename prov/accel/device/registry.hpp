#pragma once

#include "accel/device/kernel.hpp"

namespace softhfi::accel {

// Makes a kernel known. A new kernel is a file that defines one of these, and that file's line in
// prov/accel/local.mk.
struct Registration {
    explicit Registration(const KernelType &type);
};

// KernelType::make for a kernel that has no use for the settings.
template <class Made> std::unique_ptr<Kernel> make_kernel(const Settings & /*settings*/) {
    return std::make_unique<Made>();
}

} // namespace softhfi::accel
