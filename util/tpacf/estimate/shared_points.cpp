#include "util/tpacf/estimate/shared_points.hpp"

#include "util/tpacf/estimate/sample.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

struct HashedRow {
    uint64_t hash;
    size_t row;
};

// The rows of `own` that may be in `other`. A bitmap of hashes rules out most that are not, so that
// catalogues with nothing in common need little sorting.
std::vector<HashedRow> candidate_rows(const Catalogue &own, const Catalogue &other) {
    std::vector<bool> present(std::bit_ceil(16 * other.points.size()));
    const size_t mask = present.size() - 1;
    for (const Point &point : other.points)
        present[hash_of(point) & mask] = true;
    std::vector<HashedRow> rows;
    for (size_t row = 0; row < own.points.size(); ++row)
        if (const uint64_t hash = hash_of(own.points[row]); present[hash & mask])
            rows.push_back({hash, row});
    std::ranges::stable_sort(rows, {}, &HashedRow::hash);
    return rows;
}

} // namespace

Counts count_self_pairs(const Catalogue &a, const Catalogue &b, size_t patches) {
    Counts counts(1 + 2 * patches);
    const auto add = [&](size_t row_a, size_t row_b) {
        const auto add_to = [&](size_t row) {
            ++counts[row].pairs;
            counts[row].weight += a.weight(row_a) * b.weight(row_b);
        };
        add_to(0);
        if (patches == 0)
            return;
        const size_t patch_a = a.patch(row_a);
        const size_t patch_b = b.patch(row_b);
        add_to((patch_a == patch_b ? 1 : 2) + 2 * patch_a);
        if (patch_a != patch_b)
            add_to(2 + 2 * patch_b);
    };
    const std::vector<HashedRow> rows_a = candidate_rows(a, b);
    const std::vector<HashedRow> rows_b = candidate_rows(b, a);
    for (auto i = rows_a.begin(), j = rows_b.begin(); i != rows_a.end() && j != rows_b.end();) {
        const auto order = i->hash <=> j->hash;
        if (order == 0 && a.points[i->row] == b.points[j->row])
            add(i->row, j->row);
        i += order <= 0 ? 1 : 0;
        j += order >= 0 ? 1 : 0;
    }
    return counts;
}

} // namespace softhfi::tpacf
