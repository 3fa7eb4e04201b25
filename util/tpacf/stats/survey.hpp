#pragma once

#include "util/tpacf/stats/sample.hpp"
#include "util/tpacf/stats/saved_patches.hpp"
#include "util/tpacf/stats/settings.hpp"

#include <functional>
#include <memory>

namespace softhfi::tpacf {

// The sums over a set of points from which its pair counts are normalised.
struct Moments {
    double weight = 0;
    double squared_weight = 0;

    void add(double one) noexcept {
        weight += one;
        squared_weight += one * one;
    }
};

// One catalogue or random set, and what was learnt from reading it.
struct Source {
    Role role;
    std::string path; // for messages: it names all the files
    std::vector<std::string> files;
    size_t size = 0;
    std::string summary; // for the comments above the table
    std::string digest;  // of its content, if that is needed
    Moments moments;
    std::vector<Moments> by_patch;
    std::vector<std::string> labels;
    Sample sample; // empty unless w is to be estimated
    std::shared_ptr<Catalogue> held;
};

// All the catalogues of a run. It reads every file at the start, so that a bad one stops the run
// before any counting. Once it holds `budget` points, it frees each further random set after
// reading it, and reads that set again when it is to be counted.
class Survey {
public:
    static constexpr size_t usual_budget = size_t{1} << 23; // points

    // The sizes of the samples. There may be thousands of random sets, so later ones keep less.
    static constexpr size_t first_sample = 16'000;
    static constexpr size_t later_sample = 4'000;

    // Says whether the run's checkpoint was made from a catalogue with this digest.
    using IsStored = std::function<bool(const std::string &digest)>;

    explicit Survey(const Settings &settings, size_t budget = usual_budget,
                    IsStored is_stored = {});

    [[nodiscard]] const std::vector<Source> &sources(Role role) const noexcept {
        return sources_[role];
    }
    // Empty without a jackknife.
    [[nodiscard]] const std::vector<std::string> &patch_names() const noexcept { return names_; }
    // Empty unless the points' positions give their patches.
    [[nodiscard]] const std::optional<Patches> &patches() const noexcept { return patches_; }
    // The random set from which --jackknife makes the patches.
    [[nodiscard]] const Source &first_set() const noexcept {
        return sources_[settings_.has(randoms) ? randoms : randoms2][0];
    }
    [[nodiscard]] bool weighted() const noexcept;

    // Both give a catalogue whose patches are numbered as in patch_names(). After take(), the
    // survey no longer holds it, and it cannot be had again.
    [[nodiscard]] std::shared_ptr<const Catalogue> peek(const Source &source) const;
    std::shared_ptr<const Catalogue> take(const Source &source);

private:
    void make_patches(Catalogue &first_set);
    void assign_patches(Catalogue &catalogue) const;
    [[nodiscard]] std::vector<uint16_t> patch_numbers(const Source &source) const;
    void scan(Source &source);
    void unite_labels();
    void check_fit(const SavedPatches &saved) const;

    const Settings &settings_;
    size_t budget_;
    IsStored is_stored_;
    ByRole<std::vector<Source>> sources_;
    std::optional<Patches> patches_;
    std::vector<std::string> names_;
    std::unordered_map<std::string, uint16_t> numbers_; // of the names
};

} // namespace softhfi::tpacf
