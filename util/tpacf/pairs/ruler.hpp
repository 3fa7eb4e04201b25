#pragma once

#include <span>
#include <vector>

namespace softhfi::pairs {

constexpr float float_roundoff = 0x1p-24F;

// How vector code finds the slot of a value from 0 to about 1 among the edges of one axis, in
// single precision. Slot k lies between edges k - 1 and k, so the first and last are outside the
// bins. The value comes with a bound on its error, and is in doubt if an edge may lie that near.
struct Ruler {
    enum class Kind { linear, logarithmic, table };

    // Values are the edges' quantity divided by `unit`.
    Ruler(std::span<const double> edges, double unit);

    Kind kind = Kind::table;
    float last_slot;
    float last_edge;

    // Where edges are evenly spaced, gain * value + offset, or gain * log2(value) + offset, is k in
    // the middle of slot k. An exact value is surely in that slot if it is within `sure` of k.
    float gain = 0, offset = 0, sure = 0;
    float least = 0; // a logarithm is taken of no less than this, which is in slot 0

    // For other edges, cell gain * value of the table has the slot, or -1 near an edge. It allows
    // for errors up to table_error.
    std::vector<float> table;
    static constexpr float table_error = 2e-5F;

    // The error of the vector code's log2, apart from its last rounding.
    static constexpr double log2_error = 3e-5;

private:
    bool fit(std::span<const double> marks, double error);
    void tabulate(std::span<const double> edges);
};

} // namespace softhfi::pairs
