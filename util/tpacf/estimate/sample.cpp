#include "util/tpacf/estimate/sample.hpp"

#include <algorithm>

namespace softhfi::tpacf {

Sample sample_of(const Catalogue &catalogue, size_t size) {
    const size_t rows =
        catalogue.points.size() - static_cast<size_t>(std::ranges::count(catalogue.weights, 0.0));
    const uint64_t last_hash = rows <= size ? UINT64_MAX : UINT64_MAX / rows * size;
    Sample sample;
    for (size_t row = 0; row < catalogue.points.size(); ++row)
        if (const uint64_t hash = hash_of(catalogue.points[row]);
            hash <= last_hash && catalogue.weight(row) != 0)
            sample.push_back(
                {hash, catalogue.points[row], catalogue.weight(row), catalogue.patch(row)});
    std::ranges::sort(sample, {}, &SampledPoint::hash);
    return sample;
}

std::vector<Point> points_of(const Sample &sample) {
    std::vector<Point> points(sample.size());
    std::ranges::transform(sample, points.begin(), &SampledPoint::point);
    return points;
}

} // namespace softhfi::tpacf
