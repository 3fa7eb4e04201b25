#pragma once

#include "util/tpacf/stats/regions.hpp"
#include "util/tpacf/stats/settings.hpp"

namespace softhfi::tpacf {

// What normalisations need to know of some points.
struct Moments {
    double weight = 0;
    double squared_weight = 0;
};

// One file.
struct Source {
    Role role;
    std::string path;
    size_t size = 0;
    std::string summary; // for the output's head
    std::string digest;  // of its content, if that is needed
    Moments moments;
    std::vector<Moments> by_region;
    std::vector<std::string> labels;
    std::optional<Catalogue> held;
};

// All the catalogues of a run. It reads every file at the start, so that a bad one stops the run
// before any counting. Past a budget it then lets random sets go, to read them again in their turn.
class Survey {
public:
    static constexpr size_t usual_budget = size_t{1} << 23; // points

    explicit Survey(const Settings &settings, size_t budget = usual_budget);

    [[nodiscard]] const std::vector<Source> &sources(Role role) const noexcept {
        return sources_[role];
    }
    // Empty without a jackknife.
    [[nodiscard]] const std::vector<std::string> &region_names() const noexcept { return names_; }
    [[nodiscard]] bool weighted() const noexcept;

    // Hands a catalogue over, once, with its regions numbered as in region_names().
    Catalogue take(const Source &which);

private:
    Catalogue read(const Source &source);
    void scan(Source &source);
    void unite_labels();

    const Settings &settings_;
    size_t budget_;
    ByRole<std::vector<Source>> sources_;
    std::optional<Regions> regions_;
    std::vector<std::string> names_;
    std::unordered_map<std::string, uint16_t> numbers_; // of the names
};

} // namespace softhfi::tpacf
