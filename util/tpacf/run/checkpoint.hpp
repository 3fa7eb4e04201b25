#pragma once

#include "util/tpacf/estimate/estimator.hpp"
#include "util/tpacf/stats/bins.hpp"
#include "util/tpacf/stats/survey.hpp"

#include <set>

namespace softhfi::tpacf {

// How the engines slice their work. A name changes when, and only when, a slice comes to hold other
// pairs, as it would if the kernel built its trees otherwise. It does not follow tpacf's version.
constexpr const char *row_slicing = "rows";
constexpr const char *tree_slicing = "tree-0.1.0";
constexpr const char *space_slicing = "space-1";

// A directory of counts, finished or not. Each is named for the content of its catalogues, so that
// none can be taken for another's. The files are text:
//
//   manifest     tpacf checkpoint 1          DIGEST.counts  tpacf counts 1
//                settings DIGEST                            SLICING
//                input DIGEST  (one or more)                a 0 or 1 for each slice, the last first
//                                                           PAIRS WEIGHT ANGLE  (for each cell)
//                                                           DIGEST  (of the lines above)
class Checkpoint {
public:
    // Throws if the directory belongs to other settings or inputs, or is in use. Unfinished counts
    // are reused only by a run that slices its work in the same way.
    Checkpoint(const Settings &settings, const Bins &bins, const Survey &survey,
               std::string slicing);
    Checkpoint(const Checkpoint &) = delete;
    Checkpoint &operator=(const Checkpoint &) = delete;
    ~Checkpoint();

    // True if the directory was made from a catalogue with this digest.
    static bool has_input(const std::string &directory, const std::string &digest);

    [[nodiscard]] PartialCounts load(const Term &term, bool angles) const; // empty if there is none
    void save(const Term &term, bool angles, const PartialCounts &partial) const;

private:
    void update_manifest(const Settings &settings, const Survey &survey) const;
    [[nodiscard]] std::string path_of(const Term &term, bool angles) const;

    std::string directory_;
    std::string slicing_;
    std::string settings_digest_;
    size_t cells_;
    int lock_ = -1;
    mutable std::set<std::string> warned_of_; // files that could not be reused
};

} // namespace softhfi::tpacf
