#pragma once

#include "util/accel/kernel.hpp"

namespace softhfi::accel {

// Pair counting, for jobs laid out as <softhfi/pairs.h> says.
std::unique_ptr<Kernel> make_pairs(const Settings &settings);
std::unique_ptr<Kernel> make_pairs3d(const Settings &settings);
std::vector<Engine> pairs_engines();

} // namespace softhfi::accel
