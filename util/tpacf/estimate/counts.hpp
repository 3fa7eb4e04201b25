#pragma once

#include <bitset>
#include <softhfi/pairs.h>
#include <vector>

namespace softhfi::tpacf {

// Rows of bins, as the kernel writes them: all pairs, then two rows for each patch.
using Counts = std::vector<softhfi_pairs_bin>;

inline void add_counts(Counts &total, const Counts &part) {
    total.resize(std::max(total.size(), part.size()));
    for (size_t i = 0; i < part.size(); ++i) {
        total[i].pairs += part[i].pairs;
        total[i].weight += part[i].weight;
        total[i].angle += part[i].angle;
    }
}

constexpr unsigned slice_count = SOFTHFI_PAIRS_SLICES;

// A count in progress: the slices that are finished, and the sum of their pairs.
struct PartialCounts {
    std::bitset<slice_count> done;
    Counts counts;
};

} // namespace softhfi::tpacf
