#pragma once

#include "util/cxl/model/link_figures.hpp"

namespace softhfi::cxl {

// Measures how fast the emulation runs on this machine, and some baselines to compare it with.
std::vector<Figure> measure(const std::string &accelerator_program, const LinkSettings &link,
                            bool quick);

} // namespace softhfi::cxl
