#include "util/tpacf/pairs/order.hpp"

#include "util/tpacf/pairs/halve.hpp"
#include "util/tpacf/pairs/prefault.hpp"

namespace softhfi::pairs {
namespace {

class ColumnStore {
public:
    ColumnStore(size_t size, const ThreadPool &pool) : stride_(size + 272), at_(4 * stride_) {
        prefault(at_, pool);
    }

    [[nodiscard]] Columns columns() const noexcept {
        return {{at_.data(), at_.data() + stride_, at_.data() + 2 * stride_},
                reinterpret_cast<uint32_t *>(at_.data() + 3 * stride_)};
    }

private:
    size_t stride_;   // not a multiple of a page, where the columns would share cache sets
    Array<float> at_; // and then the indices
};

// Each level moves the points from one store to the other.
struct Piece {
    Run run;
    Columns here;
    Columns spare;

    [[nodiscard]] std::pair<Piece, Piece> halves() const noexcept {
        const auto [left, right] = run.halves();
        return {{left, spare, here}, {right, spare.from(left.count), here.from(left.count)}};
    }

    void pivot() const { halve(here, spare, run.count, run.halves().first.count); }

    void divide_to_leaves(uint32_t *indices) const {
        if (run.count <= leaf_size) {
            std::copy_n(here.index, run.count, indices + run.first);
            return;
        }
        pivot();
        const auto [left, right] = halves();
        left.divide_to_leaves(indices);
        right.divide_to_leaves(indices);
    }
};

std::vector<Run> patch_runs(const PointSet &set) {
    if (set.patches.empty())
        return {{0, static_cast<uint32_t>(set.size())}};
    std::vector<Run> runs(std::ranges::max(set.patches.all()) + size_t{1});
    for (const uint16_t patch : set.patches.all())
        ++runs[patch].count;
    for (size_t patch = 1; patch < runs.size(); ++patch)
        runs[patch].first = runs[patch - 1].first + runs[patch - 1].count;
    return runs;
}

void sort_by_patch(const PointSet &set, const Point &origin, std::vector<Run> next, Columns to,
                   const ThreadPool &pool) {
    // Without patches no point moves, and the threads can share the copy.
    const bool in_place = set.patches.empty();
    const size_t block = in_place ? size_t{1} << 16 : set.size();
    pool.for_each((set.size() + block - 1) / block, [&](size_t index, unsigned) {
        for (size_t i = index * block; i < std::min(set.size(), (index + 1) * block); ++i) {
            const size_t place = in_place ? i : next[set.patches[i]].first++;
            to.at[0][place] = static_cast<float>(set.points[i].x - origin.x);
            to.at[1][place] = static_cast<float>(set.points[i].y - origin.y);
            to.at[2][place] = static_cast<float>(set.points[i].z - origin.z);
            to.index[place] = static_cast<uint32_t>(i);
        }
    });
}

} // namespace

Order::Order(const PointSet &set, const ThreadPool &pool, const Point &origin)
    : indices(set.size()), patches(patch_runs(set)) {
    const ColumnStore here(set.size(), pool);
    const ColumnStore spare(set.size(), pool);
    sort_by_patch(set, origin, patches, here.columns(), pool);

    std::vector<Piece> level;
    for (const Run &run : patches)
        if (run.count > 0)
            level.push_back({run, here.columns().from(run.first), spare.columns().from(run.first)});

    // Go level by level until the pieces are small enough to share out evenly.
    const size_t share = std::max<size_t>(set.size() / (4 * size_t{pool.size()}), 2048);
    while (!level.empty()) {
        pool.for_each(level.size(), [&](size_t index, unsigned) {
            if (level[index].run.count > share)
                level[index].pivot();
            else
                level[index].divide_to_leaves(indices.data());
        });
        for (const Piece &piece : std::exchange(level, {})) {
            if (piece.run.count > share) {
                const auto [left, right] = piece.halves();
                level.insert(level.end(), {left, right});
            }
        }
    }
}

} // namespace softhfi::pairs
