#pragma once

#include <cmath>
#include <numbers>
#include <random>

namespace softhfi::tpacf {

// Random numbers that are the same with every standard library, as its distributions are not.
class Rng {
public:
    explicit Rng(uint64_t seed) : bits_(seed) {}

    double between(double low, double high) {
        return low + (high - low) * std::ldexp(static_cast<double>(bits_() >> 11), -53);
    }
    size_t below(size_t count) { return bits_() % count; }
    double normal() {
        const double radius = std::sqrt(-2 * std::log(1 - between(0, 1)));
        return radius * std::cos(between(0, 2 * std::numbers::pi));
    }

private:
    std::mt19937_64 bits_;
};

} // namespace softhfi::tpacf
