#pragma once

#include "prov/cxl/host/trace.hpp"

namespace softhfi::cxl {

struct Figure {
    std::string name; // ends with its unit
    double value;
};

struct ModelSettings {
    LinkSettings link;
    uint64_t lines = 16384; // of each stream
    int trace_fd = -1;
    Trace::Format trace_format = Trace::Format::text;
};

// Latency and bandwidth in modelled time. The same settings always give the same figures.
std::vector<Figure> model(const ModelSettings &settings);

} // namespace softhfi::cxl
