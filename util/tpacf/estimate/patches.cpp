#include "util/tpacf/estimate/patches.hpp"

#include "util/tpacf/estimate/sky.hpp"
#include "util/tpacf/failure.hpp"

#include <algorithm>
#include <bit>

namespace softhfi::tpacf {
namespace {

// The principal axis, by power iteration.
Point longest_direction(std::span<const Point> points) noexcept {
    Point mean{};
    for (const Point &point : points)
        mean = plus(mean, 1.0 / static_cast<double>(points.size()), point);
    Point xs{}, ys{}, zs{};
    for (const Point &point : points) {
        const Point away = plus(point, -1, mean);
        xs = plus(xs, away.x, away);
        ys = plus(ys, away.y, away);
        zs = plus(zs, away.z, away);
    }
    Point axis{0.48, 0.6, 0.64};
    for (int round = 0; round < 50; ++round) {
        const Point next{dot(xs, axis), dot(ys, axis), dot(zs, axis)};
        if (dot(next, next) > 0)
            axis = plus({}, 1 / std::sqrt(dot(next, next)), next);
    }
    return axis;
}

} // namespace

Patches::Patches(std::span<const Point> randoms, unsigned count) : planes_(count - 1) {
    // The sample is chosen by a hash of each point and then sorted, so the order of the rows does
    // not affect it.
    const size_t one_in = 1 + randoms.size() / (20'000 + 400 * size_t{count});
    std::vector<Point> sample;
    for (const Point &point : randoms)
        if ((std::bit_cast<uint64_t>(point.x + point.z) * 0x9e3779b97f4a7c15 >> 32) % one_in == 0)
            sample.push_back(point);
    if (sample.size() < count)
        fail("{} randoms are too few to make {} regions", randoms.size(), count);
    std::ranges::sort(sample, {}, [](const Point &p) { return std::tuple(p.x, p.y, p.z); });
    cut(sample, 0, count);
}

void Patches::cut(std::span<Point> points, unsigned first, unsigned end) {
    if (end - first == 1)
        return;
    const unsigned middle = (first + end) / 2;
    const size_t rank = points.size() * (middle - first) / (end - first);
    const Point normal = longest_direction(points);
    std::ranges::nth_element(points, points.begin() + static_cast<ptrdiff_t>(rank), {},
                             [&](const Point &point) { return dot(point, normal); });
    planes_[middle - 1] = {normal, dot(points[rank], normal)};
    cut(points.first(rank), first, middle);
    cut(points.subspan(rank), middle, end);
}

uint16_t Patches::of(const Point &point) const noexcept {
    size_t first = 0;
    for (size_t end = planes_.size() + 1; end - first > 1;) {
        const size_t middle = (first + end) / 2;
        const Plane &plane = planes_[middle - 1];
        const size_t below = dot(point, plane.normal) < plane.offset ? ~size_t{0} : 0;
        end -= below & (end - middle);
        first += ~below & (middle - first);
    }
    return static_cast<uint16_t>(first);
}

} // namespace softhfi::tpacf
