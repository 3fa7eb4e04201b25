#include "util/tpacf/io/selection.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {

namespace {

// Rounding keeps the order of numbers, so only a tie needs a look at their digits.
std::partial_ordering compare_cell(const Row &row, size_t column, double value, const Cut &cut) {
    const std::partial_ordering order = value <=> row.as_stored(column, *cut.number);
    if (order != 0 || std::abs(value) < first_long_integer)
        return order;
    const auto cell = long_integer(row.text(column));
    const auto limit = long_integer(cut.text);
    if (!cell || !limit)
        return order;
    const auto magnitudes = std::pair(cell->size(), *cell) <=> std::pair(limit->size(), *limit);
    return value > 0 ? magnitudes : 0 <=> magnitudes;
}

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

} // namespace

Selection::Selection(const Reading &reading, Columns columns, Catalogue &catalogue)
    : columns_(std::move(columns)) {
    choose_coordinates(reading, catalogue);
    for (const std::string &name : reading.weights)
        weights_.push_back(columns_.require(
            name,
            "; an option such as --randoms-weight none overrides --weight for one catalogue"));
    for (const Cut &cut : reading.cuts)
        cuts_.emplace_back(
            columns_.require(cut.column, "; an option such as --data-where cuts one catalogue"),
            cut);
    if (!reading.patches.empty())
        patches_ = columns_.require(reading.patches);
}

bool Selection::recognises(const Reading &reading, const Columns &columns) {
    const auto by_name = [&](const std::string &wanted) {
        return !wanted.empty() && !parse_number(wanted) && columns.find(wanted);
    };
    try {
        return by_name(reading.ra) || by_name(reading.dec) ||
               (columns.find_ra() && columns.find_dec()) || columns.find_xyz();
    } catch (const Failure &) {
        return true; // two columns have the name
    }
}

std::optional<Selection::Places> Selection::places_in(const Reading &reading,
                                                      const Columns &columns) {
    try {
        Catalogue scratch;
        const Selection trial({.ra = reading.ra, .dec = reading.dec, .unit = degrees}, columns,
                              scratch);
        if (trial.xyz_)
            return {};
        return Places{trial.ra_.column, trial.dec_.column};
    } catch (const Failure &) {
        return {};
    }
}

void Selection::choose_coordinates(const Reading &reading, Catalogue &catalogue) {
    auto ra = reading.ra.empty() ? columns_.find_ra() : columns_.require(reading.ra);
    auto dec = reading.dec.empty() ? columns_.find_dec() : columns_.require(reading.dec);
    if (!ra && !dec && (xyz_ = columns_.find_xyz()))
        return;
    if (columns_.size() < 2)
        fail("there are fewer than two columns");
    if (!columns_.named()) {
        ra = ra.value_or(0);
        dec = dec.value_or(1);
    } else if (!ra && !dec && columns_.size() == 2) {
        ra = 0;
        dec = 1;
        catalogue.remarks.push_back(fmt::format("taking {} as RA and {} as declination",
                                                columns_.describe(0), columns_.describe(1)));
    }
    if (!ra || !dec)
        fail("cannot tell which column is the {}: {}; give --ra and --dec a name or a number each",
             ra ? "declination" : "RA", columns_.list());
    if (ra == dec)
        fail("RA and declination would both be {}: give --ra and --dec", columns_.describe(*ra));
    ra_ = with_unit(*ra, true, reading, catalogue);
    dec_ = with_unit(*dec, false, reading, catalogue);
}

Selection::Angle Selection::with_unit(size_t column, bool is_ra, const Reading &reading,
                                      Catalogue &catalogue) const {
    const std::string &stated = columns_[column].unit;
    const std::optional<Unit> own = parse_unit(stated);
    if (reading.unit) {
        const Unit unit = reading.unit == hours && !is_ra ? degrees : *reading.unit;
        if (own && own != unit)
            catalogue.remarks.push_back(fmt::format("{} says it is in {}, but --coord-unit says {}",
                                                    columns_.describe(column), own->name,
                                                    unit.name));
        return {column, unit, unit == degrees};
    }
    const std::string lower = lower_case(stated);
    const bool sexagesimal = lower == "hms" || lower == "dms" || lower.find(':') < lower.size();
    if (!own && !stated.empty() && !sexagesimal)
        fail("{} has the unknown unit {}: give --coord-unit", columns_.describe(column),
             excerpt(stated));
    return {column, own.value_or(degrees),
            own == degrees || (sexagesimal && lower.starts_with('d'))};
}

std::vector<size_t> Selection::columns_used() const {
    std::vector<size_t> used = weights_;
    if (xyz_)
        used.insert(used.end(), xyz_->begin(), xyz_->end());
    else
        used.insert(used.end(), {ra_.column, dec_.column});
    for (const auto &[column, cut] : cuts_)
        used.push_back(column);
    if (patches_)
        used.push_back(*patches_);
    return used;
}

void Selection::sample(const Row &row) {
    if (xyz_)
        return;
    for (Angle *angle : {&ra_, &dec_}) {
        if (std::isfinite(row.number(angle->column))) {
            --angle->sexagesimal_majority;
        } else if (const auto cell = parse_sexagesimal(row.text(angle->column), row.decimal_mark)) {
            ++angle->sexagesimal_majority;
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
    catalogue.columns =
        xyz_ ? fmt::format("x {}, y {}, z {}", columns_.describe((*xyz_)[0]),
                           columns_.describe((*xyz_)[1]), columns_.describe((*xyz_)[2]))
             : fmt::format("ra {}, dec {}", describe(ra_), describe(dec_));
    for (size_t i = 0; i < weights_.size(); ++i)
        catalogue.columns += (i == 0 ? ", weight " : " * ") + columns_.describe(weights_[i]);

    for (size_t i = 0; i < catalogue.cut_notes.size(); ++i) {
        const auto &[column, cut] = cuts_[i];
        const CutNote &note = catalogue.cut_notes[i];
        if (!cut.number && !note.matched && !cut.text.empty())
            catalogue.remarks.push_back(
                fmt::format("{} is never the text {}, so that cut drops nothing",
                            columns_.describe(column), excerpt(cut.text)));
        if (note.empty_cells > 0)
            catalogue.remarks.push_back(
                fmt::format("{} is empty in {} of the rows kept; a cut with != '' drops them",
                            columns_.describe(column), note.empty_cells));
    }
}

[[gnu::cold]] std::string Selection::describe_fault(const Row &row, size_t column,
                                                    std::string_view what) const {
    const std::string text = row.text(column);
    if (text.empty())
        return fmt::format("{} is empty", columns_.describe(column));
    return fmt::format("{} is {}, {}", columns_.describe(column), excerpt(text), what);
}

Selection::Fault Selection::read_finite(const Row &row, size_t column, double &value) const {
    value = row.number(column);
    return std::isfinite(value) ? Fault()
                                : describe_fault(row, column, "which is not a finite number");
}

Selection::Fault Selection::read_angle(const Row &row, const Angle &angle, bool is_ra,
                                       double &value) const {
    Unit unit = angle.unit;
    value = row.number(angle.column);
    if (!std::isfinite(value)) [[unlikely]] {
        const auto parts = parse_sexagesimal(row.text(angle.column), row.decimal_mark);
        if (!parts)
            return describe_fault(row, angle.column, "which is not an angle");
        if (!angle.is_sexagesimal() && !parts->unmistakable)
            return describe_fault(row, angle.column,
                                  "which is not decimal, as the column's first rows are");
        value = parts->value;
        unit = angle.unit_of(*parts, is_ra);
    } else if (angle.is_sexagesimal() && angle.counts_hours(is_ra) && unit != hours &&
               std::abs(value) <= 24) [[unlikely]] {
        return describe_fault(row, angle.column,
                              "which among sexagesimal angles may be hours or degrees");
    }
    // In radians, the limits themselves can only be written rounded.
    const double limit = unit.half_turn * (is_ra ? 2 : 0.5) + (unit.half_turn < 4 ? 5e-6 : 0);
    if (std::abs(value) > limit) [[unlikely]]
        return describe_fault(row, angle.column,
                              !is_ra          ? "a declination past 90 degrees"
                              : unit == hours ? "an RA past 24 hours"
                                              : "an RA past 360 degrees");
    value = (is_ra && value < 0 ? value + 2 * unit.half_turn : value) * unit.radians();
    return {};
}

Selection::Fault Selection::read_point(const Row &row, Point &point) const {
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
    point = {at[0] / length, at[1] / length, at[2] / length};
    return {};
}

// A row that one cut drops cannot be bad, whatever its other cells hold. The remaining cuts still
// look at it, to learn whether their text occurs in the file.
Selection::Fault Selection::apply_cuts(const Row &row, bool &kept, Catalogue &into) const {
    into.cut_notes.resize(cuts_.size());
    Fault fault;
    bool any_empty = false;
    for (size_t i = 0; i < cuts_.size(); ++i) {
        const auto &[column, cut] = cuts_[i];
        bool &matched = into.cut_notes[i].matched;
        if (!kept && (cut.number || matched))
            continue;
        if (!cut.number) {
            const std::string cell = row.text(column);
            const auto order = cell <=> row.as_spelt(column, cut.text);
            matched = matched || order == 0;
            any_empty = any_empty || cell.empty();
            kept = kept && cut.keeps(order);
        } else if (const double value = row.number(column); !std::isnan(value)) {
            kept = cut.keeps(compare_cell(row, column, value, cut));
        } else {
            fault = describe_fault(row, column, "which is not a number");
        }
    }
    if (!kept)
        return {};
    for (size_t i = 0; any_empty && !fault && i < cuts_.size(); ++i)
        if (const auto &[column, cut] = cuts_[i]; !cut.text.empty() && row.text(column).empty())
            ++into.cut_notes[i].empty_cells;
    return fault;
}

Selection::Fault Selection::take(const Row &row, Catalogue &into) const {
    if (!cuts_.empty()) {
        bool kept = true;
        if (auto fault = apply_cuts(row, kept, into); fault || !kept) {
            into.rows_cut += kept ? 0 : 1;
            return fault;
        }
    }
    Point point{};
    if (auto fault = read_point(row, point))
        return fault;
    double weight = 1;
    for (const size_t column : weights_) {
        double factor = 0;
        if (auto fault = read_finite(row, column, factor))
            return fault;
        weight *= factor;
    }
    if (!(std::abs(weight) <= 1e100)) // sums of products must stay finite
        return "the weight is past 1e100";
    if (patches_) {
        const std::string label = patch_label(row, *patches_);
        if (label.empty())
            return describe_fault(row, *patches_, "which names no region");
        into.patches.push_back(into.labels.number_of(label));
    }
    into.points.push_back(point);
    if (!weights_.empty())
        into.weights.push_back(weight);
    return {};
}

void report_bad_row(const Reading &reading, std::string_view place, std::string_view fault,
                    Catalogue &catalogue) {
    if (!reading.skip_bad)
        fail("{}: {} (--skip-bad leaves such rows out)", place, fault);
    catalogue.remarks.push_back(fmt::format("the first bad row is {}: {}", place, fault));
}

} // namespace softhfi::tpacf
