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

    // Only one of these has cells.
    [[nodiscard]] uint32_t *counts() noexcept { return counts_.data(); }
    [[nodiscard]] Weighed *weighed() noexcept { return weighed_.data(); }

    // Must be called before up to `pairs` more are added, so that no cell overflows.
    void make_room(uint32_t pairs) noexcept;

    // Adds one pair to a bin. It needs no room.
    void add(size_t bin, double weight) noexcept {
        sums_[bin] += {1, weight};
        touched_ = true;
    }

    [[nodiscard]] bool touched() const noexcept { return touched_; }

    // The sums by bin. They hold until the next addition, and clear() must come before that.
    [[nodiscard]] std::span<const Sum> sums() noexcept;
    void clear() noexcept;

private:
    void empty_cells() noexcept;

    size_t columns_;
    uint32_t first_column_; // a count with one axis has no outer slots on the second
    uint32_t copies_ = 16;
    uint32_t row_stride_;
    uint64_t in_cells_ = 0; // at most
    bool touched_ = false;
    std::vector<uint32_t> counts_;
    std::vector<Weighed> weighed_;
    std::vector<Sum> sums_;
};

} // namespace softhfi::pairs
