#pragma once

#include "tpacf/table.hpp"

namespace softhfi::tpacf {

// w with its error bars, as SVG.
std::string draw_plot(const Result &result);

} // namespace softhfi::tpacf
