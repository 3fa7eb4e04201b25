#pragma once

#include "util/tpacf/io/cut.hpp"
#include "util/tpacf/io/values.hpp"

#include <cmath>
#include <cstdint>
#include <unordered_map>

namespace softhfi::tpacf {

struct Point {
    double x, y, z;

    // From radians.
    static Point at(double ra, double dec) noexcept {
        return {std::cos(dec) * std::cos(ra), std::cos(dec) * std::sin(ra), std::sin(dec)};
    }
};

// Numbers the names of patches as they first appear.
class Labels {
public:
    uint16_t number_of(std::string_view label); // throws past the limit on patches
    [[nodiscard]] const std::vector<std::string> &names() const noexcept { return names_; }

private:
    std::vector<std::string> names_;
    std::unordered_map<std::string, uint16_t> numbers_;
};

// What a cut on text found in the rows.
struct CutNote {
    bool matched = false;
    uint64_t empty_cells = 0; // in rows that passed all the cuts
};

struct Catalogue {
    std::vector<Point> points;
    std::vector<double> weights;   // or none
    std::vector<uint16_t> patches; // or none
    Labels labels;

    std::string columns; // which were read, in words
    uint64_t rows_cut = 0;
    uint64_t rows_skipped = 0;
    std::vector<CutNote> cut_notes;   // for each cut
    std::vector<std::string> remarks; // what the user should know about how the file was read

    void reserve(size_t rows);
    void append(const Catalogue &part);
    void clear() noexcept; // keeps the allocated memory
};

// How to read a catalogue. Columns go by name, or by number from 1.
struct Reading {
    std::string ra, dec; // empty: find them
    std::optional<Unit> unit;
    std::vector<std::string> weights; // to be multiplied
    std::vector<Cut> cuts;
    std::string patches;
    bool skip_bad = false;
    unsigned threads = 1;
};

// Text or FITS, gzipped or not, whatever its name. Throws at the first bad row, and if none is
// left.
Catalogue read_catalogue(const std::string &path, const Reading &reading);

} // namespace softhfi::tpacf
