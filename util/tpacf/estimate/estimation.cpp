#include "util/tpacf/estimate/estimation.hpp"

#include "util/tpacf/estimate/uniform.hpp"
#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {

Estimation::Estimation(const Sources &sources, const std::optional<pairs::Binning> &binning,
                       const std::optional<BoxGrid> &grid, const ArraysOf &arrays_of,
                       const std::function<void()> &throw_if_cancelled) {
    if (has_randoms(sources))
        return;
    if (!grid) {
        uniform_[Pairing::dr] = uniform_pairs(binning.value());
        return;
    }
    const auto second = sources[data2].empty() ? nullptr : arrays_of(sources[data2][0]);
    add_uniform_pairs(uniform_, binning.value(), *grid, *arrays_of(sources[data][0]), second.get(),
                      throw_if_cancelled);
}

Estimate Estimation::of(Totals counted, size_t bins, CrossPairs cross_pairs, bool weighted,
                        const Noise &noise) const {
    counted.insert(uniform_.begin(), uniform_.end());
    const Noise unknown = [](size_t, double, double, double) { return NAN; };
    Estimate xi = estimate(counted, bins, cross_pairs, weighted, noise ? noise : unknown);
    if (!uniform_.empty()) {
        xi.name = "Peebles-Hauser";
        xi.formula =
            fmt::format("(dd{}/dd_norm) / (volume/volume_norm) - 1", weighted ? "_weighted" : "");
    }
    return xi;
}

} // namespace softhfi::tpacf
