#include "util/tpacf/pairs/tally.hpp"

#include <algorithm>
#include <utility>

namespace softhfi::pairs {
namespace {

Sum sum_of(uint32_t cell) noexcept {
    return {cell, static_cast<double>(cell)};
}

Sum sum_of(Weighed cell) noexcept {
    return {static_cast<uint32_t>(cell[0]), cell[1]};
}

} // namespace

Tally::Tally(const Binning &binning, bool weighted)
    : columns_(binning.columns()), first_column_(binning.mode() == Mode::s ? 0 : 1) {
    const size_t row_slots = columns_ + 2 * size_t{first_column_};
    const size_t slots = (binning.rows() + 2) * row_slots;
    // Among many slots, two pairs in a row seldom have the same.
    constexpr size_t most = 1024;
    while (copies_ > 1 && slots * copies_ > most)
        copies_ /= 2;
    row_stride_ = static_cast<uint32_t>(row_slots * copies_);
    if (weighted)
        weighed_.resize(slots * copies_);
    else
        counts_.resize(slots * copies_);
}

void Tally::move_to(std::span<Sum> one, std::span<Sum> two) noexcept {
    if (weighted())
        move_cells(weighed_.data(), one, two);
    else
        move_cells(counts_.data(), one, two);
    added_ = 0;
}

// The outer slots are never read, so they may overflow.
template <class Cell>
void Tally::move_cells(Cell *cells, std::span<Sum> one, std::span<Sum> two) noexcept {
    const size_t columns = columns_;
    const size_t copies = copies_;
    for (size_t row = 0, rows = one.size() / columns; row < rows; ++row) {
        const std::span<Cell> own(cells + first_cell(row), columns * copies);
        // Patches that are apart have no pairs in the first rows.
        if (std::ranges::all_of(own, [](Cell cell) { return sum_of(cell).pairs == 0; }))
            continue;
        for (size_t column = 0; column < columns; ++column) {
            Cell cell = own[column * copies];
            for (size_t copy = 1; copy < copies; ++copy)
                cell += own[column * copies + copy];
            const Sum sum = sum_of(cell);
            for (Sum *to : {&one[row * columns + column], &two[row * columns + column]}) {
                to->pairs += sum.pairs;
                to->weight += sum.weight;
            }
        }
        std::ranges::fill(own, Cell{});
    }
}

} // namespace softhfi::pairs
