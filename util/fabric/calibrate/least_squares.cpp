#include "util/fabric/calibrate/least_squares.hpp"

#include <numeric>

namespace softhfi::fabric {
namespace {

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

double dot(const Vector &one, const Vector &other) {
    return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

// Solves (matrix + damping) x = right. That sum is positive definite, so it needs no pivoting.
Vector solve_damped(Matrix matrix, double damping, Vector right) {
    const size_t size = right.size();
    for (size_t pivot = 0; pivot < size; ++pivot) {
        matrix[pivot][pivot] += damping;
        for (size_t row = pivot + 1; row < size; ++row) {
            const double factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (size_t column = pivot; column < size; ++column)
                matrix[row][column] -= factor * matrix[pivot][column];
            right[row] -= factor * right[pivot];
        }
    }
    for (size_t row = size; row-- > 0;) {
        for (size_t column = row + 1; column < size; ++column)
            right[row] -= matrix[row][column] * right[column];
        right[row] /= matrix[row][row];
    }
    return right;
}

// For each coordinate, how the residuals change with it.
Matrix slopes_at(const Residuals &residuals, const Vector &point, const Vector &values) {
    constexpr double step = 0.005;
    Matrix slopes;
    for (size_t i = 0; i < point.size(); ++i) {
        Vector moved = point;
        moved[i] += step;
        Vector &slope = slopes.emplace_back(residuals(moved));
        for (size_t k = 0; k < values.size(); ++k)
            slope[k] = (slope[k] - values[k]) / step;
    }
    return slopes;
}

} // namespace

Minimum least_squares(const Residuals &residuals, std::vector<double> start) {
    constexpr int most_steps = 50;
    constexpr double most_damping = 1e3;
    constexpr double least_gain = 1e-4;
    Vector values = residuals(start);
    Minimum best{std::move(start), dot(values, values)};
    double damping = 0.1;
    for (int step = 0; step < most_steps; ++step) {
        const Matrix slopes = slopes_at(residuals, best.point, values);
        Matrix normal;
        Vector gradient;
        for (const Vector &slope : slopes) {
            gradient.push_back(dot(slope, values));
            Vector &row = normal.emplace_back();
            for (const Vector &other : slopes)
                row.push_back(dot(slope, other));
        }
        const double before = best.sum_of_squares;
        while (best.sum_of_squares == before && damping < most_damping) {
            Vector point = solve_damped(normal, damping, gradient);
            for (size_t i = 0; i < point.size(); ++i)
                point[i] = best.point[i] - point[i];
            Vector tried = residuals(point);
            const bool better = dot(tried, tried) < before;
            damping *= better ? 0.3 : 4;
            if (better) {
                values = std::move(tried);
                best = {std::move(point), dot(values, values)};
            }
        }
        if (best.sum_of_squares >= before * (1 - least_gain))
            break;
    }
    return best;
}

} // namespace softhfi::fabric
