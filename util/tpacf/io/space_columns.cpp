#include "util/tpacf/io/space_columns.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>
#include <set>

namespace softhfi::tpacf {
namespace {

constexpr double greatest_coordinate = 1e30;
constexpr const char *ways_to_place =
    "give --redshift with --cosmology, or --distance, or name x, y and z with --position";

} // namespace

SpaceColumns::SpaceColumns(const SpaceReading &reading, const Columns &columns)
    : reading_(reading), columns_(columns) {
    if (reading.needs_direction())
        used_ = {columns.require(reading.redshift.empty() ? reading.distance : reading.redshift)};
    else
        find_position();
    const bool is_redshift = !reading.redshift.empty();
    for (const size_t column : used_) {
        const std::string &stated = columns[column].unit;
        if (is_angle_unit(stated) || (is_redshift && !length_unit(stated).empty()))
            fail("{} is in {}, so it is not a {}", columns.describe(column), excerpt(stated),
                 is_redshift ? "redshift" : "length");
        unit_.add(is_redshift ? reading.distance_unit : length_unit(stated),
                  columns.describe(column));
    }
}

// Beside RA and declination, z is usually a redshift, and x and y may be pixels.
void SpaceColumns::find_position() {
    for (const std::string &name : reading_.position)
        used_.push_back(columns_.require(name));
    if (std::set(used_.begin(), used_.end()).size() < used_.size())
        fail("--position names one column twice");
    if (!used_.empty())
        return;
    const auto xyz = columns_.find_xyz();
    if (!xyz || (columns_.find_ra() && columns_.find_dec()))
        fail("cannot tell where the points lie in three dimensions: {}; {}", columns_.list(),
             ways_to_place);
    used_.assign(xyz->begin(), xyz->end());
}

Fault SpaceColumns::to_distance(const Row &row, double &value) const {
    const size_t column = used_[0];
    if (value <= 0) [[unlikely]]
        return describe_fault(columns_, row, column,
                              "which is not above 0, and may mark a missing value");
    if (reading_.redshift.empty())
        return {};
    if (value > reading_.greatest_redshift) [[unlikely]]
        return describe_fault(columns_, row, column,
                              fmt::format("a redshift past {}", reading_.greatest_redshift));
    value = reading_.distance_at(value);
    return {};
}

Fault SpaceColumns::read(const Row &row, Point &point) const {
    std::array<double, 3> values{};
    for (size_t i = 0; i < used_.size(); ++i) {
        values[i] = row.number(used_[i]);
        if (!(std::abs(values[i]) <= greatest_coordinate)) [[unlikely]]
            return describe_fault(columns_, row, used_[i],
                                  std::isfinite(values[i]) ? "which is past 1e30"
                                                           : "which is not a finite number");
    }
    if (!reading_.needs_direction()) {
        point = {values[0], values[1], values[2]};
        return {};
    }
    double &distance = values[0];
    if (auto fault = to_distance(row, distance))
        return fault;
    point = {point.x * distance, point.y * distance, point.z * distance};
    return {};
}

void SpaceColumns::finish(Catalogue &catalogue) const {
    catalogue.length_unit = unit_.name();
    if (reading_.needs_direction()) {
        catalogue.columns +=
            fmt::format(", {} {}", reading_.redshift.empty() ? "distance" : "redshift",
                        columns_.describe(used_[0]));
        return;
    }
    catalogue.columns = columns_.describe_xyz(used_);
    const auto is_direction = [](const Point &p) {
        return is_unit_length(std::hypot(p.x, p.y, p.z));
    };
    if (reading_.position.empty() && !catalogue.points.empty() &&
        std::ranges::all_of(catalogue.points, is_direction))
        fail("x, y and z are unit vectors, which have no distance: {}", ways_to_place);
}

} // namespace softhfi::tpacf
