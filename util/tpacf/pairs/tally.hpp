#pragma once

#include "util/tpacf/pairs/binning.hpp"
#include "util/tpacf/pairs/histograms.hpp"

#include <span>

namespace softhfi::pairs {

// A number of pairs and their weight, which one instruction adds to another.
using Weighed [[gnu::vector_size(16)]] = double;

// One thread's running counts, laid out for speed. Each axis has the slots of its Ruler. Each slot
// has several cells, which the vector lanes take in turn, because an addition to a cell must wait
// for the one before.
class Tally {
public:
    Tally(const Binning &binning, bool weighted);

    [[nodiscard]] bool weighted() const noexcept { return !weighed_.empty(); }
    [[nodiscard]] uint32_t copies() const noexcept { return copies_; }
    [[nodiscard]] uint32_t row_stride() const noexcept { return row_stride_; }

    // Only one of these has cells. Whoever adds to them says how many pairs it has added.
    [[nodiscard]] uint32_t *counts() noexcept { return counts_.data(); }
    [[nodiscard]] Weighed *weighed() noexcept { return weighed_.data(); }
    void note_added(size_t pairs) noexcept { added_ += pairs; }

    void add(size_t bin, double weight) noexcept {
        const size_t cell = first_cell(bin / columns_) + bin % columns_ * copies_;
        if (weighted())
            weighed_[cell] += Weighed{1, weight};
        else
            ++counts_[cell];
        ++added_;
    }

    [[nodiscard]] bool empty() const noexcept { return added_ == 0; }
    // Until this is true, there is room for 2^31 more pairs.
    [[nodiscard]] bool full() const noexcept { return added_ >= size_t{1} << 31; }

    // Adds the sums by bin to both of these, and starts again from nothing.
    void move_to(std::span<Sum> one, std::span<Sum> two) noexcept;

private:
    [[nodiscard]] size_t first_cell(size_t row) const noexcept {
        return (row + 1) * row_stride_ + size_t{first_column_} * copies_;
    }
    template <class Cell>
    void move_cells(Cell *cells, std::span<Sum> one, std::span<Sum> two) noexcept;

    size_t columns_;
    uint32_t first_column_; // a count with one axis has no outer slots on the second
    uint32_t copies_ = 16;
    uint32_t row_stride_;
    size_t added_ = 0;
    std::vector<uint32_t> counts_;
    std::vector<Weighed> weighed_;
};

} // namespace softhfi::pairs
