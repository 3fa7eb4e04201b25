#pragma once

#include "util/tpacf/io/catalogue.hpp"

#include <array>

namespace softhfi::tpacf {

// The part that a catalogue plays. Each has a place of its own in an accelerator's memory.
enum Role : uint8_t { data, randoms, data2, randoms2 };
constexpr std::array roles{data, randoms, data2, randoms2};
constexpr std::array<const char *, 4> role_names{"data", "randoms", "data2", "randoms2"};
template <class T> using ByRole = std::array<T, roles.size()>;

// The random sets that belong with a catalogue.
constexpr Role randoms_for(Role role) noexcept {
    return role == data || role == randoms ? randoms : randoms2;
}

enum class CrossPairs : uint8_t { match, simple };

struct AcceleratorChoice {
    std::string engine;
    unsigned threads = 0; // 0: an equal share of the rank's
};

// What the command line asks to have measured.
struct Settings {
    ByRole<std::vector<std::string>> files;
    ByRole<Reading> readings;

    Unit unit = arcminutes;
    std::optional<double> min, max;
    std::optional<unsigned> bins;
    bool linear = false;
    std::string edges_file;
    std::optional<char> edges_decimal_mark;
    bool mean_angle = false;
    bool counts_only = false;

    unsigned jackknife = 0;
    std::string load_regions, save_regions;
    ByRole<std::vector<std::string>> save_object_regions; // one for each catalogue, or none
    bool regions_only = false;
    CrossPairs cross_pairs = CrossPairs::match;

    unsigned threads = 0; // 0: this rank's share of the CPUs
    std::vector<AcceleratorChoice> accelerators{{"cpu"}};
    bool verbose = false;

    std::string output = "-";
    std::string plot, covariance, checkpoint;

    [[nodiscard]] bool has(Role role) const noexcept { return !files[role].empty(); }
    [[nodiscard]] bool has_randoms() const noexcept { return has(randoms) || has(randoms2); }
    [[nodiscard]] bool estimates_w() const noexcept { return has_randoms() && !counts_only; }
    // True if a point's position gives its region, and not a column.
    [[nodiscard]] bool divides_sky() const noexcept {
        return jackknife > 0 || !load_regions.empty();
    }
    [[nodiscard]] bool resamples() const noexcept {
        return divides_sky() || !readings[data].patches.empty();
    }
};

struct MockSettings {
    std::string directory = ".";
    size_t points = 100'000;
    std::optional<size_t> randoms;
    uint64_t seed = 1;
    std::string format = "csv"; // the files' extension
};

struct StepsSettings {
    size_t points = 20'000;
    unsigned threads = 0;
};

} // namespace softhfi::tpacf
