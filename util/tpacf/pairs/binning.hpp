#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

namespace softhfi::pairs {

using Vector = std::array<double, 3>;

// What pairs in three dimensions are binned by: their separation s; s and the cosine mu of its
// angle to the line of sight; or its parts across (rp) and along (pi) that line.
enum class Mode { s, smu, rppi };

// An axis, or the direction from the origin to the middle of each pair.
enum class LineOfSight { x, y, z, midpoint };

// Fourth powers of lengths within these limits neither overflow nor vanish.
constexpr double least_edge = 1e-30; // apart from 0
constexpr double greatest_length = 1e30;

constexpr size_t most_bins_on_axis = 10'000;
constexpr size_t most_bins = 1'000'000;

// The bins of a count in three dimensions, and the space in which separations are measured.
class Binning {
public:
    // `edges2` are those of mu or pi, and `box` has the sides of a periodic box. This throws
    // std::invalid_argument with a message for the user.
    Binning(Mode mode, std::vector<double> edges, std::vector<double> edges2, LineOfSight los,
            std::optional<Vector> box);

    [[nodiscard]] Mode mode() const noexcept { return mode_; }
    [[nodiscard]] LineOfSight los() const noexcept { return los_; }
    [[nodiscard]] const std::optional<Vector> &box() const noexcept { return box_; }
    [[nodiscard]] const std::vector<double> &edges() const noexcept { return edges_; }
    [[nodiscard]] const std::vector<double> &edges2() const noexcept { return edges2_; }

    // Bins are numbered row after row, with a row for each bin of s or rp.
    [[nodiscard]] size_t rows() const noexcept { return edges_.size() - 1; }
    [[nodiscard]] size_t columns() const noexcept {
        return mode_ == Mode::s ? 1 : edges2_.size() - 1;
    }
    [[nodiscard]] size_t size() const noexcept { return rows() * columns(); }

    // No pair in a bin is further apart than this, but for rounding.
    [[nodiscard]] double reach() const noexcept { return reach_; }

    // No pair in a bin has a greater square, however it is rounded.
    [[nodiscard]] double squared_reach() const noexcept { return reach_ * reach_ * (1 + 1e-12); }

    // False if no pair is in a bin whose separation is at least `gap` along each axis.
    [[nodiscard]] bool within_reach(const Vector &gap) const noexcept {
        const Vector squares{gap[0] * gap[0], gap[1] * gap[1], gap[2] * gap[2]};
        if (mode_ != Mode::rppi || los_ == LineOfSight::midpoint)
            return squares[0] + squares[1] + squares[2] <= squared_reach();
        return across(squares) < squared_.back() && along(squares) < squared2_.back();
    }

    // The bin of `a` and the image of `b` that lies `shift` away from it. This is the definition of
    // a count: faster code must agree with it on a pair that lies one ulp from an edge. At most one
    // image of a pair is in a bin, since no edge lies past half the box.
    [[nodiscard]] std::optional<size_t> bin_of(const Vector &a, const Vector &b,
                                               const Vector &shift) const noexcept;

private:
    [[nodiscard]] double along(const Vector &squares) const noexcept {
        return squares[static_cast<size_t>(los_)];
    }
    [[nodiscard]] double across(const Vector &squares) const noexcept {
        return squares[los_ == LineOfSight::x ? 1 : 0] + squares[los_ == LineOfSight::z ? 1 : 2];
    }
    void check_box() const;

    Mode mode_;
    LineOfSight los_; // z in mode s, which needs none
    std::optional<Vector> box_;
    std::vector<double> edges_, edges2_;
    std::vector<double> squared_, squared2_;
    double reach_;
};

} // namespace softhfi::pairs
