#pragma once

// Skies to count, a job that lives in plain memory, and a brute force that shares no code with the
// kernel.

#include "prov/base/error.hpp"
#include "util/accel/pairs_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <criterion/criterion.h>
#include <cstring>
#include <hwy/targets.h>
#include <numbers>
#include <random>
#include <softhfi/pairs.h>

namespace softhfi::pairs_test {

using Vector = std::array<double, 3>;
using Bins = std::vector<softhfi_pairs_bin>;
constexpr double degree = std::numbers::pi / 180;
constexpr double arcmin = degree / 60;

struct Sky {
    std::vector<Vector> points;
    std::vector<double> weights;
    std::vector<uint16_t> patches;

    void add(double ra, double dec) {
        points.push_back(
            {std::cos(dec) * std::cos(ra), std::cos(dec) * std::sin(ra), std::sin(dec)});
    }
};

class Rng {
public:
    explicit Rng(unsigned seed) : bits_(seed) {}
    double between(double low, double high) {
        return low + (high - low) * std::ldexp(static_cast<double>(bits_() >> 11), -53);
    }
    size_t below(size_t count) { return bits_() % count; }

private:
    std::mt19937_64 bits_;
};

inline unsigned seed_count(unsigned usual) {
    const char *text = std::getenv("PAIRS_SEEDS");
    return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : usual;
}

// Each mask leaves Highway one instruction set fewer to choose from.
inline std::vector<int64_t> every_target() {
    std::vector<int64_t> masks;
    for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1)
        masks.push_back(left);
    return masks;
}

inline void need_opencl() {
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("OpenCL drivers leak");
#endif
    if (accel::pairs_engines().size() < 2)
        cr_skip_test("no OpenCL device has double precision");
}

inline double edge_at(double angle) {
    return std::pow(2 * std::sin(angle / 2), 2);
}

inline std::vector<double> log_edges(double low, double high, int bins) {
    std::vector<double> edges;
    for (int i = 0; i <= bins; ++i)
        edges.push_back(edge_at(low * std::pow(high / low, 1.0 * i / bins)));
    return edges;
}

inline double separation(const Vector &a, const Vector &b) {
    const Vector d{a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    return (d[0] * d[0] + d[1] * d[1]) + d[2] * d[2];
}

struct PairsJob final : accel::Job { // NOLINT(cppcoreguidelines-virtual-class-destructor)
    Sky a, b;
    std::vector<double> edges;
    bool in_space = false; // laid out for "pairs3d", which has these two as well
    std::vector<double> edges2, box;
    std::array<uint64_t, SOFTHFI_PAIRS3D_PARAMETERS> values{};
    Bins result;
    size_t point_bytes_read = 0;
    bool cancel = false;

    [[nodiscard]] bool has(uint64_t flag) const {
        return (values[SOFTHFI_PAIRS_FLAGS] & flag) != 0;
    }
    [[nodiscard]] size_t cells() const {
        return (1 + 2 * values[SOFTHFI_PAIRS_REGION_COUNT]) * (edges.size() - 1) *
               (std::max<size_t>(edges2.size(), 2) - 1);
    }

    Bins run_on(accel::Kernel &kernel) {
        result.assign(cells(), {99, 99, 99});
        kernel.run(*this);
        return result;
    }

    [[nodiscard]] Bins brute_force() const {
        Bins bins(cells());
        const bool cross = has(SOFTHFI_PAIRS_CROSS);
        for (size_t i = 0; i < a.points.size(); ++i)
            for (size_t j = cross ? 0 : i + 1; j < (cross ? b : a).points.size(); ++j)
                add_pair(bins, i, cross ? b : a, j);
        return bins;
    }

    [[nodiscard]] std::span<const uint64_t> parameters() const noexcept override {
        return std::span(values).first(in_space ? values.size() : size_t{SOFTHFI_PAIRS_PARAMETERS});
    }
    [[nodiscard]] size_t buffer_count() const noexcept override {
        return in_space ? size_t{SOFTHFI_PAIRS3D_BUFFERS} : size_t{SOFTHFI_PAIRS_BUFFERS};
    }
    [[nodiscard]] size_t buffer_size(size_t index) const override { return buffer(index).size(); }
    [[nodiscard]] bool cancelled() const noexcept override { return cancel; }

    void read(size_t index, size_t offset, MutableBytes into) override {
        std::memcpy(into.data(), buffer(index).subspan(offset, into.size()).data(), into.size());
        point_bytes_read += index == SOFTHFI_PAIRS_POINTS_A ? into.size() : 0;
    }

    void write(size_t index, size_t offset, Bytes from) override {
        if (index != SOFTHFI_PAIRS_RESULT || offset + from.size() > buffer_size(index))
            throw Error(EFAULT, "a write outside the result");
        std::ranges::copy(from, std::as_writable_bytes(std::span(result)).subspan(offset).begin());
    }

private:
    [[nodiscard]] Bytes buffer(size_t index) const {
        const auto bytes = [](const auto &list) { return std::as_bytes(std::span(list)); };
        return std::array{bytes(edges),     bytes(result),   bytes(a.points),  bytes(a.weights),
                          bytes(a.patches), bytes(b.points), bytes(b.weights), bytes(b.patches),
                          bytes(edges2),    bytes(box)}
            .at(index);
    }

    void add_pair(Bins &bins, size_t i, const Sky &other, size_t j) const {
        const double squared = separation(a.points[i], other.points[j]);
        if (squared < edges.front() || squared >= edges.back())
            return;
        const auto bin =
            static_cast<size_t>(std::ranges::upper_bound(edges, squared) - edges.begin());
        const auto add = [&](size_t row) {
            softhfi_pairs_bin &cell = bins[row * (edges.size() - 1) + bin - 1];
            ++cell.pairs;
            cell.weight += (a.weights.empty() ? 1 : a.weights[i]) *
                           (other.weights.empty() ? 1 : other.weights[j]);
            if (has(SOFTHFI_PAIRS_ANGLES))
                cell.angle += 2 * std::asin(std::min(1.0, std::sqrt(squared) / 2));
        };
        add(0);
        if (values[SOFTHFI_PAIRS_REGION_COUNT] == 0)
            return;
        if (a.patches[i] == other.patches[j]) {
            add(1 + 2 * size_t{a.patches[i]});
        } else {
            add(2 + 2 * size_t{a.patches[i]});
            add(2 + 2 * size_t{other.patches[j]});
        }
    }
};

// Empty if they agree: counts and sums of nothing exactly, and other sums within rounding.
inline std::string difference(const Bins &found, const Bins &expected) {
    const auto near = [](double a, double b) {
        return std::abs(a - b) <= 1e-9 * (1 + std::abs(b));
    };
    for (size_t i = 0; i < expected.size(); ++i) {
        const auto text = [&](const Bins &bins) {
            return std::to_string(bins[i].pairs) + " pairs, weight " +
                   std::to_string(bins[i].weight) + ", angle " + std::to_string(bins[i].angle);
        };
        if (found.at(i).pairs != expected[i].pairs || !near(found[i].weight, expected[i].weight) ||
            !near(found[i].angle, expected[i].angle) ||
            (expected[i].weight == 0 && found[i].weight != 0))
            return "cell " + std::to_string(i) + " has " + text(found) + ", not " + text(expected);
    }
    return {};
}

} // namespace softhfi::pairs_test
