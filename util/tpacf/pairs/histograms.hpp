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

// The counts by separation. Slot k holds the pairs between edges k - 1 and k, so the first and last
// slots are outside the bins. Row 0 has all pairs; rows 1 + 2r and 2 + 2r have those with both
// ends, and with just one, in patch r.
class Histograms {
public:
    Histograms(size_t edges, size_t patches)
        : slots_(edges + 1), sums_(slots_ * (1 + 2 * patches)), by_patch_(patches > 0) {}

    void add(size_t patch_a, size_t patch_b, size_t slot, const Sum &sum) noexcept {
        sums_[slot] += sum;
        if (!by_patch_)
            return;
        if (patch_a == patch_b) {
            sums_[(1 + 2 * patch_a) * slots_ + slot] += sum;
        } else {
            sums_[(2 + 2 * patch_a) * slots_ + slot] += sum;
            sums_[(2 + 2 * patch_b) * slots_ + slot] += sum;
        }
    }

    Histograms &operator+=(const Histograms &other) noexcept {
        for (size_t i = 0; i < sums_.size(); ++i)
            sums_[i] += other.sums_[i];
        return *this;
    }

    // A slot may be the difference of the sums below two edges. If its pairs have no weight, only
    // the rounding error of those sums is left. This sets it to zero, so that it cannot pass for a
    // small weight.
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
        bins.reserve(sums_.size());
        for (size_t row = 0; row < sums_.size(); row += slots_)
            for (size_t slot = row + 1; slot < row + slots_ - 1; ++slot)
                bins.push_back(sums_[slot].pairs == 0 ? Sum{} : sums_[slot]); // no rounding left
        return bins;
    }

private:
    size_t slots_;
    std::vector<Sum> sums_;
    bool by_patch_;
};

} // namespace softhfi::pairs
