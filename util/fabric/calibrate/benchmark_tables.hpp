#pragma once

#include "util/fabric/calibrate/measurement.hpp"

#include <string>
#include <vector>

namespace softhfi::fabric {

// What the logs of OSU's and Intel's MPI benchmarks say of two ranks.
struct BenchmarkTables {
    // Throws unless each file has a table that can be used.
    static BenchmarkTables read(const std::vector<std::string> &paths);

    std::vector<Measurement> measurements; // sorted, with the median of rows that were repeated
    std::vector<std::string> warnings;     // about what was left out, with its lines
};

double median(std::vector<double> values); // of one or more

} // namespace softhfi::fabric
