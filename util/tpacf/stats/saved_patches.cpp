#include "util/tpacf/stats/saved_patches.hpp"

#include "util/common/json.hpp"
#include "util/tpacf/estimate/sharing.hpp"
#include "util/tpacf/estimate/sky.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/stats/digest.hpp"

#include <cstring>
#include <fstream>
#include <softhfi/pairs.h>

namespace softhfi::tpacf {
namespace {

constexpr const char *regions_format = "tpacf regions";
constexpr int regions_version = 1;

Json parse_regions_file(const std::string &path) {
    std::ifstream file(path);
    if (!file)
        fail("{}: {}", path, std::strerror(errno));
    Json document;
    try {
        document = Json::parse(file, nullptr, false);
    } catch (const std::ios::failure &failure) {
        fail("{}: {}", path, failure.code().message());
    }
    if (!document.contains("format") || document["format"] != regions_format)
        fail("{} is not a whole file of regions, as --save-regions writes one", path);
    if (document["version"] != regions_version)
        fail("{} holds regions in a format that this version of tpacf cannot read", path);
    return document;
}

} // namespace

SavedPatches::SavedPatches(Patches patches, const Catalogue &randoms)
    : patches_(std::move(patches)), extents_(patches_.size()) {
    const auto for_each_random = [&](auto &&visit) {
        for (size_t row = 0; row < randoms.points.size(); ++row)
            if (randoms.weight(row) != 0)
                visit(randoms.points[row], extents_[randoms.patches[row]]);
    };
    for_each_random([](const Point &point, Extent &extent) {
        ++extent.randoms;
        extent.centre = plus(extent.centre, 1, point);
    });
    for (Extent &extent : extents_)
        extent.centre = SkyPosition::of(extent.centre).point();
    for_each_random([](const Point &point, Extent &extent) {
        extent.squared_chord =
            std::max(extent.squared_chord, point.squared_chord_to(extent.centre));
    });
}

SavedPatches SavedPatches::read(const std::string &path) {
    const Json document = parse_regions_file(path);
    try {
        std::vector<Patches::Plane> planes;
        for (const Json &plane : document.at("planes"))
            planes.push_back({{plane.at(0), plane.at(1), plane.at(2)}, plane.at(3)});
        std::vector<Extent> extents;
        for (const Json &region : document.at("regions")) {
            const double radius = region.at("radius").get<double>() * degrees.radians();
            extents.push_back({region.at("randoms"),
                               SkyPosition{region.at("ra"), region.at("dec")}.point(),
                               std::pow(2 * std::sin(radius / 2), 2)});
        }
        Patches patches(std::move(planes));
        if (patches.size() < 2 || patches.size() > SOFTHFI_PAIRS_MAX_REGIONS ||
            patches.size() != extents.size() || document.at("id") != id_of(patches))
            fail("{} is damaged: its regions are not those that were saved", path);
        return {std::move(patches), std::move(extents)};
    } catch (const Json::exception &) {
        fail("{} is damaged: a value is missing, or is not a number", path);
    }
}

std::string SavedPatches::text(const std::string &made_from) const {
    Json document{{"format", regions_format},
                  {"version", regions_version},
                  {"id", id_of(patches_)},
                  {"made_from", made_from}};
    Json &regions = document["regions"];
    for (const Extent &extent : extents_) {
        const auto [ra, dec] = SkyPosition::of(extent.centre);
        const double radius = 2 * std::asin(std::min(1.0, std::sqrt(extent.squared_chord) / 2));
        regions.push_back({{"region", regions.size() + 1},
                           {"ra", ra},
                           {"dec", dec},
                           {"radius", radius / degrees.radians()},
                           {"randoms", extent.randoms}});
    }
    for (const auto &[normal, offset] : patches_.planes())
        document["planes"].push_back({normal.x, normal.y, normal.z, offset});
    return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::optional<std::string> SavedPatches::misfit(const Catalogue &randoms) const {
    std::vector<uint64_t> counts(extents_.size());
    double outside = 0;
    const Point *example = nullptr;
    for (size_t row = 0; row < randoms.points.size(); ++row) {
        if (randoms.weight(row) == 0)
            continue;
        ++counts[randoms.patches[row]];
        const Extent &extent = extents_[randoms.patches[row]];
        const double away = randoms.points[row].squared_chord_to(extent.centre);
        if (away > extent.squared_chord * (1 + 1e-6) + 1e-24 && outside++ == 0)
            example = &randoms.points[row];
    }
    Sharing before;
    Sharing now;
    for (size_t patch = 0; patch < extents_.size(); ++patch) {
        before.add_patch(extents_[patch].randoms);
        now.add_patch(counts[patch]);
    }

    // A circle that was drawn around few randoms misses more of its patch.
    const auto patches = static_cast<double>(extents_.size());
    if (outside > now.points * std::min(0.5, 0.05 + 4 * patches / before.points))
        return fmt::format("{:.0f}% of it lies outside them, as at {}", 100 * outside / now.points,
                           describe_position(*example));

    if (now.falls_short_of(std::min(patches, before.equal_patches()))) {
        const Extent &emptiest = extents_[std::ranges::min_element(counts) - counts.begin()];
        return fmt::format("it fills only about {:.0f} of the {}, and not the one at {}",
                           now.equal_patches(), extents_.size(),
                           describe_position(emptiest.centre));
    }
    return {};
}

std::string id_of(const Patches &patches) {
    // Some writers of JSON drop the sign of a zero, which does not move a plane.
    std::vector<double> numbers;
    for (const auto &[normal, offset] : patches.planes())
        for (const double number : {normal.x, normal.y, normal.z, offset})
            numbers.push_back(number + 0.0);
    return Digest().add(numbers).text();
}

} // namespace softhfi::tpacf
