#include "util/tpacf/pairs/binning.hpp"

#include "util/tpacf/pairs/refuse.hpp"

#include <algorithm>
#include <cmath>

namespace softhfi::pairs {
namespace {

std::vector<double> checked_squares(const std::vector<double> &edges, const char *name,
                                    double greatest) {
    if (edges.size() < 2)
        refuse("{} needs at least 2 edges, and has {}", name, edges.size());
    if (edges.size() - 1 > most_bins_on_axis)
        refuse("{} has {} bins, and the limit is {}", name, edges.size() - 1, most_bins_on_axis);
    std::vector<double> squares;
    for (const double edge : edges) {
        if (!(edge >= 0 && edge <= greatest))
            refuse("the edges of {} must be from 0 to {}, and one is {}", name, greatest, edge);
        if (edge > 0 && edge < least_edge)
            refuse("an edge of {} is {}, and the least above 0 is {}", name, edge, least_edge);
        if (!squares.empty() && edge * edge <= squares.back())
            refuse("the edges of {} must rise, but {} follows {}", name, edge,
                   edges[squares.size() - 1]);
        squares.push_back(edge * edge);
    }
    return squares;
}

double inner_product(const Vector &a, const Vector &b) noexcept {
    return (a[0] * b[0] + a[1] * b[1]) + a[2] * b[2];
}

std::optional<size_t> bin_among(const std::vector<double> &edges, double value) noexcept {
    if (value < edges.front() || value >= edges.back())
        return {};
    // A binary search without branches, as a value near an edge would mispredict half of them.
    size_t bin = 0;
    for (size_t left = edges.size() - 1; left > 1; left -= left / 2)
        bin += value >= edges[bin + left / 2] ? left / 2 : 0;
    return bin;
}

} // namespace

Binning::Binning(Mode mode, std::vector<double> edges, std::vector<double> edges2, LineOfSight los,
                 std::optional<Vector> box)
    : mode_(mode), los_(mode == Mode::s ? LineOfSight::z : los), box_(box),
      edges_(std::move(edges)), edges2_(std::move(edges2)),
      squared_(checked_squares(edges_, mode == Mode::rppi ? "rp" : "s", greatest_length)) {
    if (mode == Mode::smu)
        squared2_ = checked_squares(edges2_, "mu", 1);
    else if (mode == Mode::rppi)
        squared2_ = checked_squares(edges2_, "pi", greatest_length);
    else if (!edges2_.empty())
        refuse("mode s has one axis, and takes no second edges");
    if (size() > most_bins)
        refuse("there are {} by {} bins, and the limit is {} in all", rows(), columns(), most_bins);
    reach_ = mode == Mode::rppi ? std::hypot(edges_.back(), edges2_.back()) : edges_.back();
    if (box_)
        check_box();
}

void Binning::check_box() const {
    if (los_ == LineOfSight::midpoint)
        refuse("in a periodic box the line of sight must be x, y or z, and not the midpoint");
    for (size_t axis = 0; axis < 3; ++axis) {
        const double side = (*box_)[axis];
        if (!(side > 0 && side <= greatest_length))
            refuse("the box's sides must be above 0 and at most {}, and one is {}", greatest_length,
                   side);
        const bool is_pi = mode_ == Mode::rppi && axis == static_cast<size_t>(los_);
        const char *const name = mode_ == Mode::rppi ? "rp" : "s";
        const double last = is_pi ? edges2_.back() : edges_.back();
        if (last > side / 2)
            refuse("{} reaches {}, which is past half the box: its side along {} is {}",
                   is_pi ? "pi" : name, last, "xyz"[axis], side);
    }
}

std::optional<size_t> Binning::bin_of(const Vector &a, const Vector &b,
                                      const Vector &shift) const noexcept {
    const Vector s{(a[0] - b[0]) - shift[0], (a[1] - b[1]) - shift[1], (a[2] - b[2]) - shift[2]};
    const double s2 = inner_product(s, s);
    if (mode_ == Mode::s)
        return bin_among(squared_, s2);

    double pi2 = 0;
    double rp2 = 0;
    if (los_ == LineOfSight::midpoint) {
        const Vector l{a[0] + b[0], a[1] + b[1], a[2] + b[2]};
        const double l2 = inner_product(l, l);
        const double product = inner_product(s, l);
        pi2 = l2 > 0 ? std::min(product * product / l2, s2) : 0;
        rp2 = s2 - pi2;
    } else {
        const Vector squares{s[0] * s[0], s[1] * s[1], s[2] * s[2]};
        pi2 = along(squares);
        rp2 = across(squares);
    }

    const std::optional<size_t> row = bin_among(squared_, mode_ == Mode::smu ? s2 : rp2);
    if (!row)
        return {};
    double second = pi2;
    if (mode_ == Mode::smu) {
        second = s2 > 0 ? pi2 / s2 : 0;
        if (second == 1 && squared2_.back() == 1)
            return *row * columns() + columns() - 1;
    }
    const std::optional<size_t> column = bin_among(squared2_, second);
    if (!column)
        return {};
    return *row * columns() + *column;
}

} // namespace softhfi::pairs
