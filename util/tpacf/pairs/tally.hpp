#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace softhfi::pairs {

// Some pairs: how many, the sum of the products of their weights, and the sum of their angles.
struct Sum {
    uint64_t pairs = 0; // may wrap below zero on the way to its total
    double weight = 0;
    double angle = 0;

    Sum &operator+=(const Sum &other) noexcept {
        pairs += other.pairs;
        weight += other.weight;
        angle += other.angle;
        return *this;
    }
    Sum operator-() const noexcept { return {-pairs, -weight, -angle}; }
};

// Histograms. Slot k holds the pairs between edges k - 1 and k, so the first and last slots are
// outside the bins. Row 0 has all pairs; rows 1 + 2r and 2 + 2r have those with both ends, and with
// just one, in region r.
class Tally {
public:
    Tally(size_t edges, size_t regions)
        : slots_(edges + 1), sums_(slots_ * (1 + 2 * regions)), by_region_(regions > 0) {}

    void add(size_t region_a, size_t region_b, size_t slot, const Sum &sum) noexcept {
        sums_[slot] += sum;
        if (!by_region_)
            return;
        if (region_a == region_b) {
            sums_[(1 + 2 * region_a) * slots_ + slot] += sum;
        } else {
            sums_[(2 + 2 * region_a) * slots_ + slot] += sum;
            sums_[(2 + 2 * region_b) * slots_ + slot] += sum;
        }
    }

    Tally &operator+=(const Tally &other) noexcept {
        for (size_t i = 0; i < sums_.size(); ++i)
            sums_[i] += other.sums_[i];
        return *this;
    }

    // For slots that are differences of the sums below two edges. Where the pairs between have no
    // weight, what is left is the rounding of those sums, and would pass for a small weight.
    void clear_rounding() noexcept {
        for (size_t row = 0; row < sums_.size(); row += slots_) {
            double below = 0;
            for (size_t slot = row; slot < row + slots_; ++slot) {
                double &weight = sums_[slot].weight;
                below += std::abs(weight);
                weight = std::abs(weight) <= 0x1p-45 * below ? 0 : weight;
            }
        }
    }

    // Row after row, without the outer slots.
    [[nodiscard]] std::vector<Sum> bins() const {
        std::vector<Sum> bins;
        for (size_t row = 0; row < sums_.size(); row += slots_)
            for (size_t slot = row + 1; slot < row + slots_ - 1; ++slot)
                bins.push_back(sums_[slot].pairs == 0 ? Sum{} : sums_[slot]); // no rounding left
        return bins;
    }

private:
    size_t slots_;
    std::vector<Sum> sums_;
    bool by_region_;
};

} // namespace softhfi::pairs
