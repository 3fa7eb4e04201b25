#pragma once

#include "util/tpacf/io/catalogue.hpp"
#include "util/tpacf/pairs/binning.hpp"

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

// These are in the order of their enumerations.
constexpr std::array<std::string_view, 3> mode_names{"s", "smu", "rppi"};
constexpr std::array<std::string_view, 4> line_of_sight_names{"x", "y", "z", "midpoint"};

// What is measured in three dimensions. Mode smu is summed up by its multipoles, and rppi by wp.
struct SpaceSettings {
    pairs::Mode mode = pairs::Mode::s;
    pairs::LineOfSight los = pairs::LineOfSight::midpoint;
    std::optional<pairs::Vector> box;
    std::string cosmology; // in words; empty without one

    // The second axis has even bins from 0 to `max2`, unless a file gives its edges.
    double max2 = 1;
    unsigned bins2 = 100;
    std::string edges2_file;

    std::vector<unsigned> ells{0, 2, 4};
    std::string summary, summary_covariance; // the files
};

// What the command line asks to have measured.
struct Settings {
    ByRole<std::vector<std::string>> files;
    ByRole<Reading> readings;
    std::optional<SpaceSettings> space; // none in mode theta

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
    // True if the random pairs are known from the bins' volumes.
    [[nodiscard]] bool has_uniform_randoms() const noexcept {
        return space && space->box && !has_randoms();
    }
    [[nodiscard]] bool can_estimate() const noexcept {
        return has_randoms() || has_uniform_randoms();
    }
    [[nodiscard]] bool estimates() const noexcept { return can_estimate() && !counts_only; }
    [[nodiscard]] bool has_two_axes() const noexcept {
        return space && space->mode != pairs::Mode::s;
    }
    [[nodiscard]] bool wants_summary() const noexcept {
        return has_two_axes() &&
               !(space->summary.empty() && space->summary_covariance.empty() && plot.empty());
    }
    // True if the points are seen from the origin, so that regions and footprints are on the sky.
    [[nodiscard]] bool on_sky() const noexcept {
        return !space || space->los == pairs::LineOfSight::midpoint;
    }
    // True if a point's position gives its region, and not a column.
    [[nodiscard]] bool finds_regions() const noexcept {
        return jackknife > 0 || !load_regions.empty();
    }
    [[nodiscard]] bool resamples() const noexcept {
        return finds_regions() || !readings[data].patches.empty();
    }
    // Only w(theta) has Poisson errors.
    [[nodiscard]] bool gives_errors() const noexcept { return !space || resamples(); }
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
