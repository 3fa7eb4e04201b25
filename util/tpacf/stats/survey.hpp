#pragma once

#include "util/tpacf/stats/patches.hpp"
#include "util/tpacf/stats/settings.hpp"

namespace softhfi::tpacf {

// The sums over a set of points from which its pair counts are normalised.
struct Moments {
    double weight = 0;
    double squared_weight = 0;
};

// One input file, and what was learnt from reading it.
struct Source {
    Role role;
    std::string path;
    size_t size = 0;
    std::string summary; // for the comments above the table
    std::string digest;  // of its content, if that is needed
    Moments moments;
    std::vector<Moments> by_patch;
    std::vector<std::string> labels;
    std::optional<Catalogue> held;
};

// All the catalogues of a run. It reads every file at the start, so that a bad one stops the run
// before any counting. Once it holds `budget` points, it frees each further random set after
// reading it, and reads that set again when it is to be counted.
class Survey {
public:
    static constexpr size_t usual_budget = size_t{1} << 23; // points

    explicit Survey(const Settings &settings, size_t budget = usual_budget);

    [[nodiscard]] const std::vector<Source> &sources(Role role) const noexcept {
        return sources_[role];
    }
    // Empty without a jackknife.
    [[nodiscard]] const std::vector<std::string> &patch_names() const noexcept { return names_; }
    [[nodiscard]] bool weighted() const noexcept;

    // Moves a catalogue out, which can be done only once, with its patches numbered as in
    // patch_names().
    Catalogue take(const Source &which);

private:
    Catalogue read(const Source &source);
    void scan(Source &source);
    void unite_labels();

    const Settings &settings_;
    size_t budget_;
    ByRole<std::vector<Source>> sources_;
    std::optional<Patches> patches_;
    std::vector<std::string> names_;
    std::unordered_map<std::string, uint16_t> numbers_; // of the names
};

} // namespace softhfi::tpacf
