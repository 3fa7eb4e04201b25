#pragma once

#include "util/tpacf/estimate/arrays.hpp"
#include "util/tpacf/estimate/box_fit.hpp"
#include "util/tpacf/estimate/box_grid.hpp"
#include "util/tpacf/estimate/terms.hpp"
#include "util/tpacf/stats/saved_patches.hpp"

#include <functional>
#include <memory>

namespace softhfi::tpacf {

// All the catalogues of a run. It reads every file at the start, so that a bad one stops the run
// before any counting. Once it holds `budget` points, it frees each further random set after
// reading it, and reads that set again when it is to be counted.
class Survey {
public:
    static constexpr size_t usual_budget = size_t{1} << 23; // points

    // Says whether the run's checkpoint was made from a catalogue with this digest.
    using IsStored = std::function<bool(const std::string &digest)>;

    explicit Survey(const Settings &settings, size_t budget = usual_budget,
                    IsStored is_stored = {});

    [[nodiscard]] const std::vector<Source> &sources(Role role) const noexcept {
        return sources_[role];
    }
    [[nodiscard]] const Sources &sources() const noexcept { return sources_; }
    // Empty without a jackknife.
    [[nodiscard]] const std::vector<std::string> &patch_names() const noexcept { return names_; }
    // If the points' positions give their patches, one of these is there. The grid is for a box
    // without randoms.
    [[nodiscard]] const std::optional<Patches> &patches() const noexcept { return patches_; }
    [[nodiscard]] const std::optional<BoxGrid> &grid() const noexcept { return grid_; }
    // The random set from which --jackknife makes the patches.
    [[nodiscard]] const Source &first_set() const noexcept {
        return sources_[settings_.has(randoms) ? randoms : randoms2][0];
    }
    [[nodiscard]] bool weighted() const noexcept;

    // Both give a catalogue whose patches are numbered as in patch_names(). After take(), the
    // survey no longer holds it, and it cannot be had again.
    [[nodiscard]] std::shared_ptr<const Catalogue> peek(const Source &source) const;
    std::shared_ptr<const Catalogue> take(const Source &source);
    // These are as peek(), but give arrays, or the points' directions from the origin.
    [[nodiscard]] std::shared_ptr<const Arrays> peek_arrays(const Source &source) const;
    [[nodiscard]] std::shared_ptr<const Catalogue> peek_sky(const Source &source) const;

private:
    [[nodiscard]] Point place_among_patches(const Point &point) const noexcept;
    void make_patches(Catalogue &first_set);
    void assign_patches(Catalogue &catalogue) const;
    [[nodiscard]] std::vector<uint16_t> patch_numbers(const Source &source) const;
    void scan(Source &source);
    void unite_labels();
    void check_fit(const SavedPatches &saved) const;

    const Settings &settings_;
    size_t budget_;
    IsStored is_stored_;
    BoxFit box_fit_;
    Sources sources_;
    std::optional<Patches> patches_;
    std::optional<BoxGrid> grid_;
    std::vector<std::string> names_;
    std::unordered_map<std::string, uint16_t> numbers_; // of the names
};

// The counts that a survey needs, with the self-pairs of a cross-correlation.
std::vector<Term> terms_of(const Survey &survey);

} // namespace softhfi::tpacf
