#include "util/tpacf/pairs/tally.hpp"

#include <algorithm>
#include <utility>

namespace softhfi::pairs {

Tally::Tally(const Binning &binning, bool weighted)
    : columns_(binning.columns()), first_column_(binning.mode() == Mode::s ? 0 : 1),
      sums_(binning.size()) {
    constexpr size_t cached_bytes = 16 << 10;
    const size_t row_slots = columns_ + 2 * first_column_;
    const size_t slots = (binning.rows() + 2) * row_slots;
    const size_t cell_bytes = weighted ? sizeof(Weighed) : sizeof(uint32_t);
    while (copies_ > 1 && slots * copies_ * cell_bytes > cached_bytes)
        copies_ /= 2;
    row_stride_ = static_cast<uint32_t>(row_slots * copies_);
    if (weighted)
        weighed_.resize(slots * copies_);
    else
        counts_.resize(slots * copies_);
}

void Tally::make_room(uint32_t pairs) noexcept {
    if (in_cells_ + pairs > UINT32_MAX)
        empty_cells();
    in_cells_ += pairs;
    touched_ = true;
}

std::span<const Sum> Tally::sums() noexcept {
    empty_cells();
    return sums_;
}

void Tally::clear() noexcept {
    std::ranges::fill(sums_, Sum{});
    touched_ = false;
}

// The outer slots are never read, so they may overflow.
void Tally::empty_cells() noexcept {
    for (size_t row = 0; row < sums_.size() / columns_; ++row) {
        size_t cell = (row + 1) * row_stride_ + first_column_ * copies_;
        for (Sum &sum : std::span(sums_).subspan(row * columns_, columns_)) {
            for (const size_t end = cell + copies_; cell < end; ++cell) {
                if (weighted()) {
                    sum += {static_cast<uint64_t>(weighed_[cell][0]), weighed_[cell][1]};
                    weighed_[cell] = Weighed{};
                } else {
                    const uint32_t pairs = std::exchange(counts_[cell], 0);
                    sum += {pairs, static_cast<double>(pairs)};
                }
            }
        }
    }
    in_cells_ = 0;
}

} // namespace softhfi::pairs
