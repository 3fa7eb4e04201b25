#include "util/tpacf/pairs/ruler.hpp"

#include <algorithm>
#include <cmath>

namespace softhfi::pairs {

Ruler::Ruler(std::span<const double> edges, double unit)
    : last_slot(static_cast<float>(edges.size())),
      last_edge(static_cast<float>(edges.back() / unit)) {
    std::vector<double> scaled, logarithms;
    for (const double edge : edges) {
        scaled.push_back(edge / unit);
        logarithms.push_back(std::log2(edge / unit));
    }
    if (fit(scaled, 0)) {
        kind = Kind::linear;
    } else if (scaled[0] > 1e-9 && fit(logarithms, log2_error)) {
        kind = Kind::logarithmic;
        least = std::exp2(-offset / gain);
    } else {
        tabulate(scaled);
    }
}

// Fits a line to the marks, unless it would leave too many values in doubt.
bool Ruler::fit(std::span<const double> marks, double error) {
    const auto bins = static_cast<double>(marks.size() - 1);
    const double slope = bins / (marks.back() - marks.front());
    double misfit = 0;
    for (size_t k = 0; k < marks.size(); ++k)
        misfit = std::max(misfit, std::abs((marks[k] - marks[0]) * slope - static_cast<double>(k)));
    // The gain, the offset, a logarithm, the product and the sum are each rounded once.
    const double largest = std::max(std::abs(marks.front()), std::abs(marks.back()));
    const double margin = misfit + slope * error + 6 * float_roundoff * (slope * largest + 2);
    if (!std::isfinite(slope) || slope > 1e9 || margin > 0.01)
        return false;
    gain = static_cast<float>(slope);
    offset = static_cast<float>(0.5 - marks[0] * slope);
    sure = static_cast<float>(0.5 - margin);
    return true;
}

void Ruler::tabulate(std::span<const double> edges) {
    // The last cell lies beyond every edge, and stands for all greater values too.
    constexpr size_t cells = 1 << 15;
    constexpr double margin = table_error + 4 * float_roundoff;
    gain = static_cast<float>((cells - 2) / (edges.back() + margin));
    table.assign(cells, last_slot);
    const auto cell_of = [&](double value) {
        return table.begin() + static_cast<ptrdiff_t>(std::max(0.0, value * gain));
    };
    auto next = table.begin();
    for (size_t slot = 0; slot < edges.size(); ++slot) {
        const auto near = std::max(next, cell_of(edges[slot] - margin));
        std::fill(next, near, static_cast<float>(slot));
        next = cell_of(edges[slot] + margin) + 1;
        std::fill(near, next, -1);
    }
}

} // namespace softhfi::pairs
