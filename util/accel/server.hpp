#pragma once

#include "util/accel/kernel.hpp"

#include <softhfi/device.h>

namespace softhfi::accel {

struct Offer {
    Engine engine;
    std::string kernels; // their names, with commas between
};

// Every accelerator that these kernels can make of this machine, "cpu" first.
std::vector<Offer> offers(std::span<const KernelType> types);
// The engine that a name means: itself, or the first of its family. Throws if there is none.
std::string full_engine_name(std::span<const KernelType> types, const std::string &name);

// Runs jobs until the host goes.
void serve(softhfi_device &device, std::span<const KernelType> types, const Settings &settings);

} // namespace softhfi::accel
