#pragma once

#include "util/tpacf/estimate/settings.hpp"
#include "util/tpacf/pairs/binning.hpp"

#include <cstring>

namespace softhfi::tpacf {

struct SetSize {
    size_t points = 0;
    bool weights = false;
    bool patches = false;
};

// What a pool of workers needs to know for a whole run.
struct Plan {
    std::vector<double> edges; // squared chords; none if there is a binning
    size_t patches = 0;
    ByRole<SetSize> largest{};
    std::optional<pairs::Binning> binning; // in three dimensions

    [[nodiscard]] size_t bins() const noexcept {
        return binning ? binning->size() : edges.size() - 1;
    }
    [[nodiscard]] size_t cells() const noexcept { return bins() * (1 + 2 * patches); }
    // True if a pair of coincident points is in a bin, which is then the first.
    [[nodiscard]] bool starts_at_zero() const noexcept {
        return binning ? binning->bin_of({}, {}, {}).has_value() : edges[0] == 0;
    }

    // For another process of the same build: a Head, and then the edges of each axis.
    [[nodiscard]] std::string encoded() const;
    static Plan decoded(std::string_view bytes);

private:
    struct Head {
        size_t patches;
        ByRole<SetSize> largest;
        size_t first_edges;
        std::optional<pairs::Mode> mode; // The rest is for three dimensions.
        pairs::LineOfSight los;
        std::optional<pairs::Vector> box;
    };
};

inline std::string Plan::encoded() const {
    const std::vector<double> &first = binning ? binning->edges() : edges;
    Head head{patches, largest, first.size()};
    if (binning)
        head = {patches, largest, first.size(), binning->mode(), binning->los(), binning->box()};
    std::string bytes(reinterpret_cast<const char *>(&head), sizeof head);
    for (const auto &axis : {first, binning ? binning->edges2() : std::vector<double>()})
        bytes.append(reinterpret_cast<const char *>(axis.data()), axis.size() * sizeof(double));
    return bytes;
}

inline Plan Plan::decoded(std::string_view bytes) {
    static_assert(std::is_trivially_copyable_v<Head>);
    Head head{};
    std::memcpy(static_cast<void *>(&head), bytes.data(), sizeof head);
    std::vector<double> all((bytes.size() - sizeof head) / sizeof(double));
    std::memcpy(all.data(), bytes.data() + sizeof head, all.size() * sizeof(double));
    if (!head.mode)
        return {all, head.patches, head.largest};
    const auto second = all.begin() + static_cast<ptrdiff_t>(head.first_edges);
    return {
        {},
        head.patches,
        head.largest,
        pairs::Binning(*head.mode, {all.begin(), second}, {second, all.end()}, head.los, head.box)};
}

} // namespace softhfi::tpacf
