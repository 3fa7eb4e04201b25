#pragma once

#include "util/tpacf/io/row_filter.hpp"
#include "util/tpacf/io/space_columns.hpp"

namespace softhfi::tpacf {

// A Reading, applied to one table's columns. This is the one place where rows are checked and
// turned into points.
class Selection {
public:
    // Throws if a column is missing. Both arguments must outlive it.
    Selection(const Reading &reading, const Columns &columns);

    // Whether these names include the coordinates.
    static bool recognises(const Reading &reading, const Columns &columns);

    // The columns that would be RA and declination, if any would.
    struct Places {
        size_t ra, dec;
    };
    static std::optional<Places> places_in(const Reading &reading, const Columns &columns);

    [[nodiscard]] std::vector<size_t> columns_used() const;

    // A damaged number can look sexagesimal, and the reverse. So a column's notation is that of
    // most of the first rows, which are shown here before any is taken.
    static constexpr size_t sample_rows = 100;
    void sample(const Row &row);

    // Adds the row unless it is cut. If it is bad, says why instead.
    Fault take(const Row &row, Catalogue &into) const;

    // After the last row: notes which columns were read. Throws if the rows as a whole suggest a
    // wrong unit.
    void finish(Catalogue &catalogue) const;

private:
    struct Angle {
        size_t column;
        Unit unit;
        bool says_degrees = false;       // even if it is a sexagesimal RA
        int sexagesimal_majority = 0;    // over decimal cells, in the sample
        int hours_majority = 0;          // over degrees, among its sexagesimal cells
        bool unit_is_known = false;      // from the file or an option
        bool has_unmarked_cells = false; // sexagesimal, with neither h nor d

        [[nodiscard]] Unit unit_of(const Sexagesimal &cell, bool is_ra) const noexcept {
            return cell.says_hours || (!cell.says_degrees && counts_hours(is_ra)) ? hours : degrees;
        }
        [[nodiscard]] bool is_sexagesimal() const noexcept { return sexagesimal_majority > 0; }
        [[nodiscard]] bool counts_hours(bool is_ra) const noexcept {
            return is_ra && !says_degrees;
        }
    };

    void choose_coordinates();
    [[nodiscard]] Angle with_unit(size_t column, bool is_ra) const;
    void check_unit(const std::vector<Point> &points) const;
    Fault read_weight(const Row &row, double &weight) const;
    Fault read_angle(const Row &row, const Angle &angle, bool is_ra, double &value) const;
    Fault read_direction(const Row &row, Point &point) const;
    Fault read_finite(const Row &row, size_t column, double &value) const;
    [[nodiscard]] std::string describe(const Angle &angle) const;

    const Reading &reading_;
    const Columns &columns_;
    Angle ra_{}, dec_{};
    std::optional<std::array<size_t, 3>> xyz_;
    int unit_vector_majority_ = 0; // over vectors of other lengths, in the sample
    std::optional<SpaceColumns> space_;
    std::vector<size_t> weights_;
    std::optional<RowFilter> filter_;
    std::optional<size_t> patches_;
};

} // namespace softhfi::tpacf
