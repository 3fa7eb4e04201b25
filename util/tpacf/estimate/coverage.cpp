#include "util/tpacf/estimate/coverage.hpp"

#include "util/tpacf/estimate/extent.hpp"
#include "util/tpacf/estimate/footprint.hpp"

namespace softhfi::tpacf {

void check_coverage(const Sources &sources, const std::vector<std::string> &patch_names,
                    const std::optional<pairs::Binning> &binning, bool on_sky,
                    const ArraysOf &arrays_of) {
    if (on_sky)
        check_footprints(sources, patch_names);
    if (!binning)
        return;
    for (const Role role : {data, data2}) {
        for (const Source &source : sources[role]) {
            const std::shared_ptr<const Arrays> galaxies = arrays_of(source);
            if (!has_randoms(sources))
                check_fills_box(*galaxies, source.path, binning->box().value());
            for (const Source &set : sources[randoms_for(role)])
                check_extents(*galaxies, source.path, *arrays_of(set), set.path, on_sky);
        }
    }
}

} // namespace softhfi::tpacf
