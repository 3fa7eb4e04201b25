#pragma once

#include "util/tpacf/estimate/patches.hpp"

namespace softhfi::tpacf {

// Jackknife patches, and where the randoms that made them lay. The patches divide the whole sphere,
// so only the latter can show that another survey does not fit them. tpacf(1) gives the file's
// format under REGIONS.
class SavedPatches {
public:
    // The catalogue's points must have been given their patches.
    SavedPatches(Patches patches, const Catalogue &randoms);

    static SavedPatches read(const std::string &path); // throws if it is not such a file
    [[nodiscard]] std::string text(const std::string &made_from) const;

    [[nodiscard]] const Patches &patches() const noexcept { return patches_; }

    // Says why these patches would make a poor jackknife of this random set, if they would. Its
    // points must have been given their patches.
    [[nodiscard]] std::optional<std::string> misfit(const Catalogue &randoms) const;

private:
    // The circle on the sky that holds a patch's randoms, not counting those of weight 0.
    struct Extent {
        uint64_t randoms = 0;
        Point centre{};
        double squared_chord = 0;
    };

    SavedPatches(Patches patches, std::vector<Extent> extents)
        : patches_(std::move(patches)), extents_(std::move(extents)) {}

    Patches patches_;
    std::vector<Extent> extents_;
};

// Equal only for equal patches.
std::string id_of(const Patches &patches);

} // namespace softhfi::tpacf
