// A circle on the sphere is what a plane cuts off it. With the origin at the walls' mean, a plane
// that cuts off no wall is a vector n with n.wall <= 1 for all of them. The one that cuts a probe
// off most deeply has the greatest n.probe, which is a linear program in three variables.

#include "util/tpacf/estimate/voids.hpp"

#include "util/tpacf/estimate/neighbours.hpp"
#include "util/tpacf/estimate/patches.hpp"
#include "util/tpacf/estimate/sky.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace softhfi::tpacf {
namespace {

class EmptyCircles {
public:
    explicit EmptyCircles(std::span<const SampledPoint> walls) {
        for (const SampledPoint &wall : walls)
            mean_ = plus(mean_, 1 / static_cast<double>(walls.size()), wall.point);
        for (const SampledPoint &wall : walls)
            walls_.push_back(plus(wall.point, -1, mean_));
    }

    // The simplex method. The plane stays clear of the walls throughout, so it may stop anywhere.
    [[nodiscard]] Point plane_around(const Point &probe) const {
        const Point goal = plus(probe, -1, mean_);
        Point plane{};
        std::vector<Point> touched;
        for (int step = 0; step < 60; ++step) {
            if (touched.size() == 3 && !release_one(touched, goal))
                break;
            const Point *const wall = advance(plane, direction(touched, goal));
            if (wall == nullptr)
                break;
            touched.push_back(*wall);
        }
        return plane;
    }

    [[nodiscard]] bool cuts_off(const Point &plane, const Point &point) const noexcept {
        return dot(plane, plus(point, -1, mean_)) > 1 + 1e-7;
    }

private:
    // The part of the goal that keeps the plane on the walls that it touches.
    static Point direction(const std::vector<Point> &touched, const Point &goal) noexcept {
        if (touched.empty())
            return goal;
        if (touched.size() == 1)
            return cross(cross(touched[0], goal), touched[0]);
        const Point edge = cross(touched[0], touched[1]);
        return plus({}, dot(edge, goal), edge);
    }

    // Lets go of the wall that holds the plane back most. If none does, the plane is the best.
    static bool release_one(std::vector<Point> &touched, const Point &goal) {
        std::array<double, 3> multipliers{};
        for (size_t i = 0; i < 3; ++i) {
            const Point edge = cross(touched[(i + 1) % 3], touched[(i + 2) % 3]);
            multipliers[i] = dot(edge, goal) / dot(edge, touched[i]);
        }
        const auto *const least = std::ranges::min_element(multipliers);
        touched.erase(touched.begin() + (least - multipliers.data()));
        return *least < 0;
    }

    // Moves the plane until it meets a wall, and returns that wall.
    const Point *advance(Point &plane, const Point &towards) const noexcept {
        const double rounding = 1e-13 * std::sqrt(dot(towards, towards));
        const Point *first = nullptr;
        double distance = INFINITY;
        for (const Point &wall : walls_) {
            const double speed = dot(towards, wall);
            const double room = 1 - dot(plane, wall);
            if (room < distance * speed && speed > rounding) {
                distance = room / speed;
                first = &wall;
            }
        }
        if (first != nullptr)
            plane = plus(plane, distance, towards);
        return first;
    }

    std::vector<Point> walls_;
    Point mean_{};
};

double weight_of(std::span<const SampledPoint> points) noexcept {
    double sum = 0;
    for (const SampledPoint &point : points)
        sum += std::abs(point.weight);
    return sum;
}

class VoidFinder {
public:
    VoidFinder(std::span<const SampledPoint> walls, std::span<const SampledPoint> probes)
        : walls_(walls), tree_({walls.begin(), walls.end()}), circles_(walls),
          left_(probes.begin(), probes.end()), probes_weight_(weight_of(probes)) {}

    std::vector<Void> find() {
        std::vector<Void> voids;
        std::vector<Point> planes;
        for (const Point &seed : farthest_first()) {
            const auto holds_seed = [&](const Point &plane) {
                return circles_.cuts_off(plane, seed);
            };
            if (std::ranges::any_of(planes, holds_seed))
                continue;
            const Point &plane = planes.emplace_back(best_plane(seed));
            const Sample inside = cut_off_by(plane);
            std::erase_if(left_,
                          [&](const auto &one) { return circles_.cuts_off(plane, one.point); });
            if (is_sharp(plane, inside.size()))
                voids.push_back({seed, weight_of(inside) / probes_weight_, rim_of(inside)});
            if (planes.size() == most_voids)
                break;
        }
        return voids;
    }

private:
    static constexpr size_t most_voids = 6;
    static constexpr size_t band_cells = 32;

    // Some of the probes, by their distance from the nearest wall. Each is over twice as far as
    // most are, which no probe is within a regular grid of walls, or in the half cell around it.
    [[nodiscard]] std::vector<Point> farthest_first() const {
        std::multimap<double, Point, std::greater<>> by_distance;
        for (const SampledPoint &probe :
             std::span(left_).first(std::min<size_t>(left_.size(), 2000)))
            by_distance.emplace(tree_.nearest(probe.point, false)[0].squared_chord, probe.point);
        const double median = std::next(by_distance.begin(), std::ssize(by_distance) / 2)->first;
        std::vector<Point> seeds;
        for (const auto &[squared_chord, point] : by_distance)
            if (squared_chord > 5 * median)
                seeds.push_back(point);
        return seeds;
    }

    [[nodiscard]] Sample cut_off_by(const Point &plane) const {
        Sample inside;
        std::ranges::copy_if(left_, std::back_inserter(inside),
                             [&](const auto &one) { return circles_.cuts_off(plane, one.point); });
        return inside;
    }

    // A seed at one end of a margin tilts the plane, so a second is tried around what that cut off.
    [[nodiscard]] Point best_plane(const Point &seed) const {
        const Point first = circles_.plane_around(seed);
        const Sample inside = cut_off_by(first);
        if (inside.size() < band_cells / 2)
            return first;
        Point middle{};
        for (const SampledPoint &probe : inside)
            middle = plus(middle, 1 / static_cast<double>(inside.size()), probe.point);
        const Point second = circles_.plane_around(middle);
        return circles_.cuts_off(second, seed) && cut_off_by(second).size() > inside.size() ? second
                                                                                            : first;
    }

    // Cuts that many probes, the nearest to the circle, into cells. It is true if three quarters of
    // the cells have a fifth of their share of the walls.
    [[nodiscard]] bool is_filled_around(const Point &plane, size_t probes, size_t count) const {
        const auto depth = [&](const SampledPoint &one) { return dot(plane, one.point); };
        Sample band(probes);
        std::ranges::partial_sort_copy(left_, band, std::greater{}, depth, depth);
        const Patches cells(points_of(band), static_cast<unsigned>(count));
        std::vector<double> surplus(count);
        for (const SampledPoint &probe : band)
            surplus[cells.of(probe.point)] -= std::abs(probe.weight) / probes_weight_ / 5;
        const double walls_weight = weight_of(walls_);
        for (const SampledPoint &wall : walls_)
            if (depth(wall) >= depth(band.back()))
                surplus[cells.of(wall.point)] += std::abs(wall.weight) / walls_weight;
        return 4 * std::ranges::count_if(surplus, [](double sum) { return sum > 0; }) >=
               3 * std::ssize(surplus);
    }

    // A void between clumps may chance to have a filled band, but then the rest of the sky is not.
    [[nodiscard]] bool is_sharp(const Point &plane, size_t probes) const {
        return probes >= band_cells && probes <= left_.size() &&
               is_filled_around(plane, probes, band_cells) &&
               is_filled_around(plane, left_.size(), band_cells * left_.size() / probes);
    }

    [[nodiscard]] size_t rim_of(const Sample &inside) const {
        std::set<const SampledPoint *> rim;
        for (const SampledPoint &probe :
             std::span(inside).first(std::min<size_t>(inside.size(), 500)))
            rim.insert(tree_.nearest(probe.point, false)[0].point);
        return rim.size();
    }

    std::span<const SampledPoint> walls_;
    NeighbourTree tree_;
    EmptyCircles circles_;
    Sample left_; // the probes that are in no void yet
    double probes_weight_;
};

} // namespace

std::vector<Void> find_sharp_voids(std::span<const SampledPoint> walls,
                                   std::span<const SampledPoint> probes) {
    return VoidFinder(walls, probes).find();
}

} // namespace softhfi::tpacf
