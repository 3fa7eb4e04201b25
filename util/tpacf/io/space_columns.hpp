#pragma once

#include "util/tpacf/io/row.hpp"

namespace softhfi::tpacf {

// The columns that place a point in three dimensions: its x, y and z, or else its distance or
// redshift, which then goes with a direction on the sky.
class SpaceColumns {
public:
    // Throws if the columns are missing or in doubt. Both arguments must outlive it.
    SpaceColumns(const SpaceReading &reading, const Columns &columns);

    [[nodiscard]] const std::vector<size_t> &used() const noexcept { return used_; }

    // `point` comes in as the direction, if the reading needs one.
    Fault read(const Row &row, Point &point) const;

    // After the last row: notes the columns and their unit. Throws if the points are only
    // directions.
    void finish(Catalogue &catalogue) const;

private:
    void find_position();
    Fault to_distance(const Row &row, double &value) const;

    const SpaceReading &reading_;
    const Columns &columns_;
    std::vector<size_t> used_;
    CommonUnit unit_;
};

} // namespace softhfi::tpacf
