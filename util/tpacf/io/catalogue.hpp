#pragma once

#include "util/tpacf/io/cut.hpp"
#include "util/tpacf/io/lengths.hpp"
#include "util/tpacf/io/values.hpp"

#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>

namespace softhfi::tpacf {

struct Point {
    double x, y, z;

    // From radians.
    static Point at(double ra, double dec) noexcept {
        return {std::cos(dec) * std::cos(ra), std::cos(dec) * std::sin(ra), std::sin(dec)};
    }

    [[nodiscard]] double squared_chord_to(const Point &other) const noexcept {
        const Point step{x - other.x, y - other.y, z - other.z};
        return step.x * step.x + step.y * step.y + step.z * step.z;
    }
    bool operator==(const Point &) const = default;
};

// Allows for components that are rounded to three decimals.
inline bool is_unit_length(double length) noexcept {
    return std::abs(length - 1) < 2e-3;
}

// Numbers the names of patches as they first appear.
class Labels {
public:
    uint16_t number_of(std::string_view label); // throws past the limit on patches
    [[nodiscard]] const std::vector<std::string> &names() const noexcept { return names_; }

private:
    std::vector<std::string> names_;
    std::unordered_map<std::string, uint16_t> numbers_;
};

struct Catalogue {
    std::vector<Point> points;     // unit vectors, or positions in three dimensions
    std::vector<double> weights;   // or none
    std::vector<uint16_t> patches; // or none
    std::vector<uint64_t> rows;    // or none: from 1, counting the rows that are cut or bad too
    Labels labels;

    std::string columns;     // which were read, in words
    std::string length_unit; // of the positions, if the file or a cosmology states it
    uint64_t rows_cut = 0;
    uint64_t rows_skipped = 0;
    std::vector<bool> cuts_matched; // for each comparison, whether some row has its text
    std::string first_bad_row;      // its place and its fault, with --skip-bad

    [[nodiscard]] double weight(size_t row) const noexcept {
        return weights.empty() ? 1 : weights[row];
    }
    [[nodiscard]] uint16_t patch(size_t row) const noexcept {
        return patches.empty() ? 0 : patches[row];
    }

    [[nodiscard]] uint64_t rows_read() const noexcept {
        return points.size() + rows_cut + rows_skipped;
    }

    void reserve(size_t count);
    void append(const Catalogue &part);
    void clear() noexcept; // keeps the allocated memory
};

// The value of Reading::header_line for --header none.
constexpr uint64_t no_header = 0;

// How to place points in three dimensions. At most one of the first three is given. With none, the
// columns x, y and z are found by name.
struct SpaceReading {
    std::vector<std::string> position; // x, y and z
    std::string distance, redshift;

    // These come from the cosmology, if there is a redshift.
    std::function<double(double redshift)> distance_at;
    double greatest_redshift = 0;
    std::string distance_unit;

    [[nodiscard]] bool needs_direction() const noexcept {
        return !distance.empty() || !redshift.empty();
    }
};

// How to read a catalogue. Columns go by name, or by number from 1.
struct Reading {
    std::string ra, dec; // empty: find them
    std::optional<Unit> unit;
    std::optional<SpaceReading> space; // in three dimensions
    std::vector<std::string> weights;  // to be multiplied
    std::vector<Cut> cuts;
    std::string patches;
    bool skip_bad = false;
    unsigned threads = 1;
    bool unit_overrides_file = false; // otherwise a file that states another unit is refused
    bool any_xyz_length = false;
    bool negative_weights = false;
    bool numbers_rows = false;      // fills Catalogue::rows
    std::string_view role = "data"; // for messages that name options such as --data-where
    size_t files_joined = 1;        // how many of the role's files, in turn, make one catalogue

    // How the files are laid out. What is not given is found from each file.
    std::optional<char> delimiter; // ' ' stands for any run of blanks
    std::optional<char> decimal_mark;
    std::optional<uint64_t> header_line; // from 1
    uint64_t skipped_lines = 0;
    std::string table; // of a FITS file whose path names none

    [[nodiscard]] bool needs_direction() const noexcept {
        return !space || space->needs_direction();
    }
    [[nodiscard]] bool numbers_a_column() const;
};

// "a.fits[2]" and "a.fits[GALAXIES]" name one table of a FITS file, unless a file has that name.
struct TablePath {
    explicit TablePath(const std::string &path);

    std::string file;
    std::string table; // empty if none is named
};

// Text or FITS, gzipped or not, whatever its name. Throws at the first bad row, and if none is
// left.
Catalogue read_catalogue(const std::string &path, const Reading &reading);

// The rows of these files in turn, as one catalogue. Each file has its own format and columns.
Catalogue read_joined(std::span<const std::string> paths, const Reading &reading);

// False if any is a pipe or the standard input.
bool can_be_read_again(std::span<const std::string> paths);

// As in "north.fits + south.fits", for messages.
std::string joined_name(std::span<const std::string> paths);

} // namespace softhfi::tpacf
