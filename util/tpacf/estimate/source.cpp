#include "util/tpacf/estimate/source.hpp"

namespace softhfi::tpacf {

void Source::sum_weights(const Catalogue &catalogue, size_t patches) {
    const auto count = static_cast<double>(catalogue.points.size());
    moments = catalogue.weights.empty() ? Moments{count, count} : Moments{};
    for (const double weight : catalogue.weights)
        moments.add(weight);
    by_patch.resize(patches);
    for (size_t row = 0; row < catalogue.patches.size(); ++row)
        by_patch[catalogue.patches[row]].add(catalogue.weight(row));
}

} // namespace softhfi::tpacf
