// Randoms are unclustered and data are not, so the two directions need different tests. A galaxy is
// outside the randoms if it is far from them, measured by their own spacing there. But a void may
// be far from any galaxy, so randoms are outside the data only where whole cells of the sky are
// empty although the other cells are well filled. A margin that is too narrow for either test is
// found by its sharp edge.

#include "util/tpacf/estimate/footprint.hpp"

#include "util/tpacf/estimate/neighbours.hpp"
#include "util/tpacf/estimate/patches.hpp"
#include "util/tpacf/estimate/sky.hpp"
#include "util/tpacf/estimate/voids.hpp"
#include "util/tpacf/failure.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

// The command's options are of no use to a caller who gave arrays.
std::string with_option(const Source &set, std::string_view words, std::string_view option) {
    return set.files.empty() ? "" : fmt::format("{} --{}-{}", words, role_names[set.role], option);
}

std::string_view counts_only_hint(const Source &set) {
    return set.files.empty() ? "" : "; --counts-only gives the counts without w";
}

[[noreturn]] void refuse_data(const Source &galaxies, const Source &set, double share,
                              const Point &example) {
    fail("{:.0f}% of {} lies where {} has no randoms, as at {}. Each random set must cover "
         "all of the data, so join files that cover parts of it{}, and check the "
         "columns, units and cuts{}",
         100 * share, galaxies.path, set.path, describe_position(example),
         with_option(set, " with", "join"), counts_only_hint(set));
}

[[noreturn]] void refuse_randoms(const Source &galaxies, const Source &set, double share,
                                 const Point &example) {
    fail("at least {:.0f}% of {} lies where {} has no data, as at {}. Cut the randoms to the "
         "data's footprint{}{}",
         std::floor(100 * share), set.path, galaxies.path, describe_position(example),
         with_option(set, ", as with", "where"), counts_only_hint(set));
}

// Those of a sample's first points that fail some test.
struct Outliers {
    Outliers(const Sample &sample, auto &&fails) : tried(std::min<size_t>(sample.size(), 1500)) {
        for (const SampledPoint &probe : std::span(sample).first(tried))
            if (fails(probe) && count++ == 0)
                example = &probe;
    }

    [[nodiscard]] double share() const noexcept {
        return count == 0 ? 0 : static_cast<double>(count) / static_cast<double>(tried);
    }

    // Where randoms are sparse, some of them fail the test themselves. That sets the false rate.
    [[nodiscard]] bool exceed(const Outliers &among_randoms) const noexcept {
        return count >= std::min<size_t>(5, tried) && share() > 0.01 + 3 * among_randoms.share();
    }

    size_t tried;
    size_t count = 0;
    const SampledPoint *example = nullptr;
};

// The part of the sky that one random set covers.
class Footprint {
public:
    explicit Footprint(const Source &set) : set_(set), tree_(set.sample) {}

    void check_covers(const Source &galaxies) const {
        const auto outside = [&](const Source &source) {
            return Outliers(source.sample, [&](const SampledPoint &probe) {
                return is_outside(tree_.nearest(probe.point, &source == &set_));
            });
        };
        const Outliers found = outside(galaxies);
        if (expects_many_randoms(found) && found.exceed(outside(set_)))
            refuse_data(galaxies, set_, found.share(), found.example->point);
    }

    // A source of the other catalogue in a cross-correlation may have patches that this set lacks.
    void check_labels(const Source &other, bool same_catalogue,
                      const std::vector<std::string> &names) const {
        const auto misplaced = [&](const Source &source) {
            return Outliers(source.sample, [&](const SampledPoint &probe) {
                const auto near = tree_.nearest(probe.point, &source == &set_);
                const auto agrees = [&](const NeighbourTree::Neighbour &neighbour) {
                    return neighbour.point == nullptr || neighbour.point->patch == probe.patch;
                };
                return std::ranges::none_of(near, agrees) && !is_outside(near) &&
                       (same_catalogue || set_.by_patch[probe.patch].weight != 0);
            });
        };
        const Outliers found = misplaced(other);
        if (expects_many_randoms(found) && found.exceed(misplaced(set_)))
            fail("{} and {} put their regions in different places: at {}, one has region {} and "
                 "the other {}. Label both alike{}",
                 other.path, set_.path, describe_position(found.example->point),
                 excerpt(names[found.example->patch]),
                 excerpt(names[tree_.nearest(found.example->point, false)[0].point->patch]),
                 set_.files.empty() ? "" : ", or use --jackknife in place of --regions");
    }

private:
    // True if the nearest random is over twice as far away as that random's own eighth neighbour.
    // Inside an even footprint, that happens to a few points in a million.
    [[nodiscard]] bool is_outside(const NeighbourTree::Neighbours &near) const {
        return near[0].point != nullptr &&
               near[0].squared_chord >
                   4 * tree_.nearest(near[0].point->point, true).back().squared_chord;
    }

    [[nodiscard]] bool expects_many_randoms(const Outliers &found) const noexcept {
        return found.share() * static_cast<double>(set_.sample.size()) >= 20;
    }

    const Source &set_;
    NeighbourTree tree_;
};

// The sky of a random set, cut into 2^n cells with equal numbers of randoms, and the data in each.
// Neighbouring cells have consecutive numbers, so a run of them is a larger cell.
class Coverage {
public:
    Coverage(const Source &set, const Source &galaxies)
        : set_(set), galaxies_(galaxies),
          cells_(std::bit_floor(std::clamp<size_t>(set.sample.size() / 3, 1, 1024))) {
        const Patches patches(points_of(set.sample), static_cast<unsigned>(cells_.size()));
        for (const SampledPoint &random : set.sample) {
            Cell &cell = cells_[patches.of(random.point)];
            cell.randoms += std::abs(random.weight);
            cell.example = &random.point;
        }
        for (const SampledPoint &galaxy : galaxies.sample) {
            Cell &cell = cells_[patches.of(galaxy.point)];
            cell.data += std::abs(galaxy.weight);
            cell.occupied = 1;
        }
    }

    void check() const {
        const Cell all = merged(0, cells_.size());
        if (64 * all.occupied <= cells_.size() && galaxies_.sample.size() >= 4 * all.occupied + 16)
            for (const Cell &cell : cells_)
                if (cell.occupied == 0 && cell.example != nullptr)
                    refuse(1 - static_cast<double>(all.occupied) /
                                   static_cast<double>(cells_.size()),
                           cell);
        for (size_t count = 2; count <= 64 && count * parts <= cells_.size(); count *= 2)
            check_scale(count, all);
    }

private:
    static constexpr size_t parts = 16; // of a cell, by which to judge how well it is filled

    struct Cell {
        double randoms = 0; // sums of weights
        double data = 0;
        size_t occupied = 0; // how many of the smallest cells in it hold data
        const Point *example = nullptr;
    };

    [[nodiscard]] Cell merged(size_t first, size_t count) const {
        Cell sum;
        for (const Cell &cell : std::span(cells_).subspan(first, count)) {
            sum = {sum.randoms + cell.randoms, sum.data + cell.data, sum.occupied + cell.occupied,
                   cell.example != nullptr ? cell.example : sum.example};
        }
        return sum;
    }

    // Looks for empty cells among `count` equal ones.
    void check_scale(size_t count, const Cell &all) const {
        const size_t width = cells_.size() / count;
        std::vector<size_t> filled_parts;
        std::vector<Cell> empty;
        double empty_share = 0;
        for (size_t first = 0; first < cells_.size(); first += width) {
            const Cell cell = merged(first, width);
            const double share = cell.randoms / all.randoms;
            if (cell.data / all.data >= 0.03 * share) {
                size_t &filled = filled_parts.emplace_back();
                for (size_t part = first; part < first + width; part += width / parts)
                    filled += merged(part, width / parts).occupied > 0 ? 1 : 0;
            } else if (2 * share * static_cast<double>(count) > 1) {
                empty.push_back(cell);
                empty_share += share;
            }
        }
        if (empty_share < 0.03)
            return;
        std::ranges::sort(filled_parts);
        const double clumps = clumps_in_cell(filled_parts[filled_parts.size() / 2],
                                             static_cast<double>(galaxies_.sample.size()) /
                                                 static_cast<double>(filled_parts.size()));
        // Each cell is empty by chance with the probability exp(-clumps).
        double log_chance = 0;
        for (size_t i = 0; i < empty.size(); ++i)
            log_chance +=
                std::log(static_cast<double>(count - i) / static_cast<double>(i + 1)) - clumps;
        if (log_chance < std::log(1e-6))
            refuse(empty_share, empty[empty.size() / 2]);
    }

    // A cautious number of independent clumps in a cell whose `galaxies` occupy `filled` of its
    // parts. It would take `scattered` unclustered points to occupy as many. The more galaxies it
    // took beyond that, the more they are clustered. One clump alone may occupy a few parts.
    static double clumps_in_cell(size_t filled, double galaxies) {
        const double scattered =
            -1.0 * parts * std::log1p(-static_cast<double>(filled) / (parts + 1));
        return filled < 6 ? 0 : scattered * std::clamp(scattered / galaxies, 1.0 / 3, 0.8);
    }

    [[noreturn]] void refuse(double share, const Cell &example) const {
        refuse_randoms(galaxies_, set_, share, *example.example);
    }

    const Source &set_;
    const Source &galaxies_;
    std::vector<Cell> cells_;
};

// The voids as one, if they hold more than 1% of the probes.
std::optional<Void> margin_of(const std::vector<Void> &voids) {
    Void margin{};
    for (const Void &part : voids)
        margin.share += part.share;
    if (margin.share <= 0.01)
        return {};
    margin.example = std::ranges::max(voids, {}, &Void::share).example;
    return margin;
}

// A margin that holds the share f of either catalogue adds about f to w.
void check_margins(const Source &galaxies, const Source &set, bool is_first_set) {
    // There may be thousands of random sets, so later ones meet fewer galaxies.
    const std::span sample =
        std::span(galaxies.sample)
            .first(is_first_set ? galaxies.sample.size()
                                : std::min(galaxies.sample.size(), later_sample));
    if (const auto margin = margin_of(find_sharp_voids(sample, set.sample)))
        refuse_randoms(galaxies, set, margin->share, margin->example);

    // One rich cluster may lie in a gap that chance left in the randoms. Such a gap has a short
    // rim.
    std::vector<Void> voids = find_sharp_voids(set.sample, sample);
    std::erase_if(voids, [](const Void &gap) { return gap.rim < 20; });
    if (const auto margin = margin_of(voids))
        refuse_data(galaxies, set, margin->share, margin->example);
}

void check_all_labels(const Sources &sources, const std::vector<std::string> &patch_names,
                      const Source &set) {
    const Footprint footprint(set);
    for (const Role role : roles)
        for (const Source &source : sources[role])
            if (&source != &set)
                footprint.check_labels(source, randoms_for(role) == set.role, patch_names);
}

} // namespace

void check_footprints(const Sources &sources, const std::vector<std::string> &patch_names) {
    for (const Role role : {data, data2}) {
        const std::vector<Source> &sets = sources[randoms_for(role)];
        for (const Source &set : sets) {
            const Source &galaxies = sources[role][0];
            if (set.sample.empty() || galaxies.sample.empty())
                continue;
            Footprint(set).check_covers(galaxies);
            Coverage(set, galaxies).check();
            check_margins(galaxies, set, &set == sets.data());
        }
        if (!sets.empty() && !sets[0].labels.empty())
            check_all_labels(sources, patch_names, sets[0]);
    }
}

} // namespace softhfi::tpacf
