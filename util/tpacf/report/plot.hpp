#pragma once

#include "util/tpacf/report/table.hpp"

namespace softhfi::tpacf {

// w with its error bars, as SVG.
std::string draw_plot(const Result &result);

} // namespace softhfi::tpacf
