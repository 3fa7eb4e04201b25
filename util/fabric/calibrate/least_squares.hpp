#pragma once

#include <functional>
#include <vector>

namespace softhfi::fabric {

using Residuals = std::function<std::vector<double>(const std::vector<double> &)>;

struct Minimum {
    std::vector<double> point;
    double sum_of_squares;
};

// Descends from `start` by Levenberg and Marquardt's method. The coordinates should be of order 1.
Minimum least_squares(const Residuals &residuals, std::vector<double> start);

} // namespace softhfi::fabric
