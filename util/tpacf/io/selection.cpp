#include "util/tpacf/io/selection.hpp"

#include "util/tpacf/failure.hpp"

#include <algorithm>

namespace softhfi::tpacf {

namespace {

// Numbers are spelt one way, so that 7 and 7.0 are one patch. Empty if the cell names none.
std::string patch_label(const Row &row, size_t column) {
    const double number = row.number(column);
    if (std::isnan(number)) {
        const std::string text = row.text(column);
        return parse_number(text) || is_missing_value(text) ? "" : text;
    }
    if (std::abs(number) >= first_long_integer)
        if (auto digits = long_integer(row.text(column)))
            return *digits;
    return fmt::format("{}", number + 0.0);
}

// In degrees, from -180 to 180.
double ra_of(const Point &point) noexcept {
    return std::atan2(point.y, point.x) / degrees.radians();
}

double dec_of(const Point &point) noexcept {
    return std::atan2(point.z, std::hypot(point.x, point.y)) / degrees.radians();
}

// True if the numbers that were read as degrees could all be radians. Nobody writes those as whole
// numbers.
bool may_be_radians(const std::vector<Point> &points) {
    const auto in_range = [](const Point &point) {
        return std::abs(ra_of(point)) < 6.284 && std::abs(dec_of(point)) < 1.571;
    };
    const auto is_whole = [](const Point &point) {
        return std::abs(std::remainder(ra_of(point), 1)) < 1e-9 &&
               std::abs(std::remainder(dec_of(point), 1)) < 1e-9;
    };
    return std::ranges::all_of(points, in_range) && !std::ranges::all_of(points, is_whole);
}

bool has_ra_within_24(const std::vector<Point> &points) {
    const double slope = std::tan(24.000001 * degrees.radians());
    return std::ranges::all_of(points,
                               [&](const Point &p) { return p.y >= 0 && p.y <= slope * p.x; });
}

// True if the RAs run from 0 to 24 and no further, as those of the whole sky do in hours.
bool may_be_hours(const std::vector<Point> &points) {
    if (points.size() < 50 || !has_ra_within_24(points))
        return false;
    const auto [west, east] = std::ranges::minmax(points, {}, ra_of);
    return ra_of(west) < 1 && ra_of(east) > 23;
}

} // namespace

Selection::Selection(const Reading &reading, const Columns &columns)
    : reading_(reading), columns_(columns) {
    if (reading.space)
        space_.emplace(*reading.space, columns_);
    if (reading.needs_direction())
        choose_coordinates();
    for (const std::string &name : reading.weights)
        weights_.push_back(columns_.require(
            name,
            "; an option such as --randoms-weight none overrides --weight for one catalogue"));
    if (!reading.cuts.empty())
        filter_.emplace(reading.cuts, columns_);
    if (!reading.patches.empty())
        patches_ = columns_.require(reading.patches);
}

bool Selection::recognises(const Reading &reading, const Columns &columns) {
    const auto by_name = [&](const std::string &wanted) {
        return !wanted.empty() && !parse_number(wanted) && columns.find(wanted);
    };
    try {
        return (reading.space && std::ranges::any_of(reading.space->position, by_name)) ||
               by_name(reading.ra) || by_name(reading.dec) ||
               (columns.find_ra() && columns.find_dec()) || columns.find_xyz() ||
               (columns.size() == 2 && columns.find_longitude() && columns.find_latitude());
    } catch (const Failure &) {
        return true; // two columns have the name
    }
}

std::optional<Selection::Places> Selection::places_in(const Reading &reading,
                                                      const Columns &columns) {
    if (!reading.needs_direction())
        return {};
    try {
        const Reading coordinates{
            .ra = reading.ra, .dec = reading.dec, .unit = degrees, .unit_overrides_file = true};
        const Selection trial(coordinates, columns);
        if (trial.xyz_)
            return {};
        return Places{trial.ra_.column, trial.dec_.column};
    } catch (const Failure &) {
        return {};
    }
}

void Selection::choose_coordinates() {
    auto ra = reading_.ra.empty() ? columns_.find_ra() : columns_.require(reading_.ra);
    auto dec = reading_.dec.empty() ? columns_.find_dec() : columns_.require(reading_.dec);
    if (!ra && !dec && (xyz_ = columns_.find_xyz()))
        return;
    if (columns_.size() < 2)
        fail("there are fewer than two columns");
    if (!columns_.named()) {
        ra = ra.value_or(0);
        dec = dec.value_or(1);
    } else if (!ra && !dec && columns_.size() == 2) {
        ra = columns_.find_longitude();
        dec = columns_.find_latitude();
    }
    if (!ra || !dec)
        fail("cannot tell which column is the {}: {}; give --ra and --dec a name or a number each, "
             "or --header none if those are not names",
             ra ? "declination" : "RA", columns_.list());
    if (ra == dec)
        fail("RA and declination would both be {}: give --ra and --dec", columns_.describe(*ra));
    if (space_ && (ra == space_->used()[0] || dec == space_->used()[0]))
        fail("{} would be an angle too: give --ra and --dec", columns_.describe(space_->used()[0]));
    ra_ = with_unit(*ra, true);
    dec_ = with_unit(*dec, false);
}

Selection::Angle Selection::with_unit(size_t column, bool is_ra) const {
    const std::string &stated = columns_[column].unit;
    const std::optional<Unit> own = parse_unit(stated);
    if (reading_.unit) {
        const Unit unit = reading_.unit == hours && !is_ra ? degrees : *reading_.unit;
        if (own && own != unit && !reading_.unit_overrides_file)
            fail("{} says it is in {}, but --coord-unit says {}: --{}-coord-unit gives this "
                 "catalogue's unit, whatever the file says",
                 columns_.describe(column), own->name, unit.name, reading_.role);
        return {
            .column = column, .unit = unit, .says_degrees = unit == degrees, .unit_is_known = true};
    }
    const std::string lower = lower_case(stated);
    const bool sexagesimal = lower == "hms" || lower == "dms" || lower.find(':') < lower.size();
    if (!own && !stated.empty() && !sexagesimal)
        fail("{} has the unknown unit {}: give --coord-unit", columns_.describe(column),
             excerpt(stated));
    return {.column = column,
            .unit = own.value_or(degrees),
            .says_degrees = own == degrees || (sexagesimal && lower.starts_with('d')),
            .unit_is_known = !stated.empty()};
}

std::vector<size_t> Selection::columns_used() const {
    std::vector<size_t> used = weights_;
    if (xyz_)
        used.insert(used.end(), xyz_->begin(), xyz_->end());
    else if (reading_.needs_direction())
        used.insert(used.end(), {ra_.column, dec_.column});
    if (space_)
        std::ranges::copy(space_->used(), std::back_inserter(used));
    if (filter_)
        std::ranges::copy(filter_->columns_used(), std::back_inserter(used));
    if (patches_)
        used.push_back(*patches_);
    return used;
}

void Selection::sample(const Row &row) {
    if (!reading_.needs_direction())
        return;
    if (xyz_) {
        const auto [x, y, z] = *xyz_;
        unit_vector_majority_ +=
            is_unit_length(std::hypot(row.number(x), row.number(y), row.number(z))) ? 1 : -1;
        return;
    }
    for (Angle *angle : {&ra_, &dec_}) {
        if (std::isfinite(row.number(angle->column))) {
            --angle->sexagesimal_majority;
        } else if (const auto cell = parse_sexagesimal(row.text(angle->column), row.decimal_mark)) {
            ++angle->sexagesimal_majority;
            angle->has_unmarked_cells |= !cell->says_hours && !cell->says_degrees;
            angle->hours_majority += angle->unit_of(*cell, angle == &ra_) == hours ? 1 : -1;
        }
    }
}

std::string Selection::describe(const Angle &angle) const {
    const Unit unit = !angle.is_sexagesimal()    ? angle.unit
                      : angle.hours_majority > 0 ? hours
                                                 : degrees;
    return fmt::format("{} in {}", columns_.describe(angle.column), unit.name);
}

void Selection::finish(Catalogue &catalogue) const {
    if (xyz_) {
        catalogue.columns = columns_.describe_xyz(*xyz_);
    } else if (reading_.needs_direction()) {
        catalogue.columns = fmt::format("ra {}, dec {}", describe(ra_), describe(dec_));
        if (!catalogue.points.empty())
            check_unit(catalogue.points);
    }
    if (space_)
        space_->finish(catalogue);
    for (size_t i = 0; i < weights_.size(); ++i)
        catalogue.columns += (i == 0 ? ", weight " : " * ") + columns_.describe(weights_[i]);
}

void Selection::check_unit(const std::vector<Point> &points) const {
    const auto refuse = [&](const char *cause, const char *other_unit) {
        fail("{0}: give --{1}-coord-unit {2} or --{1}-coord-unit deg", cause, reading_.role,
             other_unit);
    };
    if (ra_.is_sexagesimal()) {
        if (ra_.says_degrees && ra_.has_unmarked_cells && !reading_.unit_overrides_file &&
            has_ra_within_24(points))
            refuse("RA is said to be in degrees, but it is sexagesimal and never past 24, as hours "
                   "are",
                   "hour");
    } else if (!ra_.unit_is_known && !dec_.unit_is_known && !dec_.is_sexagesimal() &&
               may_be_radians(points)) {
        refuse("the coordinates have no unit, and are all small enough to be radians", "rad");
    } else if (!ra_.unit_is_known && may_be_hours(points)) {
        refuse("RA has no unit, and runs from 0 to 24 as hours do", "hour");
    } else if (!ra_.unit_is_known && columns_.hours_are_mentioned && has_ra_within_24(points)) {
        refuse("RA has no unit and is never past 24, and a line above the rows speaks of hours",
               "hour");
    }
}

Fault Selection::read_finite(const Row &row, size_t column, double &value) const {
    value = row.number(column);
    return std::isfinite(value)
               ? Fault()
               : describe_fault(columns_, row, column, "which is not a finite number");
}

Fault Selection::read_angle(const Row &row, const Angle &angle, bool is_ra, double &value) const {
    Unit unit = angle.unit;
    value = row.number(angle.column);
    if (!std::isfinite(value)) [[unlikely]] {
        const auto parts = parse_sexagesimal(row.text(angle.column), row.decimal_mark);
        if (!parts)
            return describe_fault(columns_, row, angle.column, "which is not an angle");
        if (!angle.is_sexagesimal() && !parts->unmistakable)
            return describe_fault(columns_, row, angle.column,
                                  "which is not decimal, as the column's first rows are");
        value = parts->value;
        unit = angle.unit_of(*parts, is_ra);
    } else if (angle.is_sexagesimal() && angle.counts_hours(is_ra) && unit != hours &&
               std::abs(value) <= 24) [[unlikely]] {
        return describe_fault(columns_, row, angle.column,
                              "which among sexagesimal angles may be hours or degrees");
    }
    // In radians, the limits themselves can only be written rounded.
    const double limit = unit.half_turn * (is_ra ? 2 : 0.5) + (unit.half_turn < 4 ? 5e-6 : 0);
    if (std::abs(value) > limit) [[unlikely]]
        return describe_fault(columns_, row, angle.column,
                              !is_ra          ? "a declination past 90 degrees"
                              : unit == hours ? "an RA past 24 hours"
                                              : "an RA past 360 degrees");
    value = (is_ra && value < 0 ? value + 2 * unit.half_turn : value) * unit.radians();
    return {};
}

Fault Selection::read_direction(const Row &row, Point &point) const {
    if (!xyz_) {
        double ra = 0;
        double dec = 0;
        if (auto fault = read_angle(row, ra_, true, ra))
            return fault;
        if (auto fault = read_angle(row, dec_, false, dec))
            return fault;
        point = Point::at(ra, dec);
        return {};
    }
    std::array<double, 3> at{};
    for (size_t axis = 0; axis < 3; ++axis)
        if (auto fault = read_finite(row, (*xyz_)[axis], at[axis]))
            return fault;
    const double length = std::hypot(at[0], at[1], at[2]);
    if (!std::isnormal(length))
        return "x, y and z give no direction";
    if (!reading_.any_xyz_length && !is_unit_length(length)) [[unlikely]] {
        if (unit_vector_majority_ > 0)
            return "x, y and z are not a unit vector, as in most rows they are";
        fail("x, y and z are not unit vectors, so they may be pixels or places in a box: name the "
             "sky's columns with --ra and --dec, or give --xyz if the observer is at their origin");
    }
    point = {at[0] / length, at[1] / length, at[2] / length};
    return {};
}

Fault Selection::read_weight(const Row &row, double &weight) const {
    for (const size_t column : weights_) {
        double factor = 0;
        if (auto fault = read_finite(row, column, factor))
            return fault;
        if (factor < 0 && !reading_.negative_weights) [[unlikely]]
            return describe_fault(columns_, row, column,
                                  "a negative weight, which may mark a missing one; "
                                  "--negative-weights uses it as it is");
        weight *= factor;
    }
    if (!(std::abs(weight) <= 1e100)) // sums of products must stay finite
        return "the weight is past 1e100";
    return {};
}

Fault Selection::take(const Row &row, Catalogue &into) const {
    if (filter_) {
        auto [kept, fault] = filter_->judge(row, into.cuts_matched);
        into.rows_cut += kept || fault ? 0 : 1;
        if (!kept)
            return std::move(fault);
    }
    Point point{};
    if (reading_.needs_direction())
        if (auto fault = read_direction(row, point))
            return fault;
    if (space_)
        if (auto fault = space_->read(row, point))
            return fault;
    double weight = 1;
    if (!weights_.empty())
        if (auto fault = read_weight(row, weight))
            return fault;
    if (patches_) {
        const std::string label = patch_label(row, *patches_);
        if (label.empty())
            return describe_fault(columns_, row, *patches_, "which names no region");
        into.patches.push_back(into.labels.number_of(label));
    }
    into.points.push_back(point);
    if (reading_.numbers_rows)
        into.rows.push_back(into.rows_read());
    if (!weights_.empty())
        into.weights.push_back(weight);
    return {};
}

} // namespace softhfi::tpacf
