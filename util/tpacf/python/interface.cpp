// The functions that the Python module calls.

#include "util/tpacf/estimate/cosmology.hpp"
#include "util/tpacf/estimate/patches.hpp"
#include "util/tpacf/estimate/projection.hpp"
#include "util/tpacf/io/doubtful_angles.hpp"
#include "util/tpacf/library/correlate.hpp"
#include "util/tpacf/python/call.hpp"

namespace softhfi::tpacf::python {
namespace {

// A catalogue's arguments end in its number.
Arrays arrays_of(const Call &call, size_t number = 0) {
    const std::string end = std::to_string(number);
    return {call.view<Point>("xyz" + end), call.view<double>("weights" + end),
            call.view<uint16_t>("regions" + end)};
}

Catalogues catalogues_of(const Call &call) {
    Catalogues catalogues;
    size_t number = 0;
    for (const Role role : call.view<Role>("roles"))
        catalogues[role].push_back(arrays_of(call, number++));
    return catalogues;
}

Counter counter_for(const Call &call, const Catalogues &catalogues, size_t patches) {
    constexpr size_t by_angle = 3; // The other modes are those of pairs::Mode.
    Plan plan{.patches = patches};
    if (call.whole("mode") == by_angle)
        plan.edges = squared_chords(call.view<double>("edges"));
    else
        plan.binning.emplace(call.whole<pairs::Mode>("mode"), call.copy<double>("edges"),
                             call.copy<double>("edges2"), call.whole<pairs::LineOfSight>("los"),
                             call.find<pairs::Vector>("box"));
    std::optional<Offloader> offloader;
    if (call.has("socket"))
        offloader.emplace(call.whole<int>("socket"), call.text("accelerators"));
    return {std::move(plan), catalogues, call.whole<unsigned>("threads"), std::move(offloader)};
}

std::optional<BoxGrid> grid_of(const Call &call) {
    if (!call.has("grid_box"))
        return {};
    return BoxGrid(call.find<pairs::Vector>("grid_box").value(),
                   call.whole<unsigned>("region_count"));
}

Estimate estimate_of(const Call &call) {
    Estimate estimate{.w = call.copy<double>("value"), .error = call.copy<double>("error")};
    const size_t bins = estimate.error.size();
    for (auto left = call.view<double>("samples"); !left.empty(); left = left.subspan(bins))
        estimate.w_without.emplace_back(left.data(), left.data() + bins);
    return estimate;
}

void give_estimate(const Call &call, const Estimate &estimate) {
    call.give("value", estimate.w);
    call.give("error", estimate.error);
    for (const std::vector<double> &sample : estimate.w_without)
        call.give("samples", sample);
}

// Gives one result for each row.
void give_rows(const Call &call, const std::string &name, size_t rows, auto &&result_of) {
    constexpr size_t batch = 65'536;
    std::vector<decltype(result_of(rows))> results;
    for (size_t first = 0; first < rows; first += batch) {
        call.report(0);
        results.clear();
        for (size_t row = first; row < std::min(rows, first + batch); ++row)
            results.push_back(result_of(row));
        call.give(name, results);
    }
}

void find_directions(const Call &call) {
    const auto ra = call.view<double>("ra");
    const auto dec = call.view<double>("dec");
    give_rows(call, "xyz", ra.size(), [&](size_t row) { return Point::at(ra[row], dec[row]); });
}

void doubt_angles(const Call &call) {
    const auto points = call.view<Point>("xyz");
    call.give("doubts", std::array{may_be_radians(points), may_be_hours(points)});
}

void find_distances(const Call &call) {
    const Distances distances(call.find<Cosmology>("cosmology").value());
    const auto redshifts = call.view<double>("redshifts");
    give_rows(call, "distances", redshifts.size(),
              [&](size_t row) { return distances(redshifts[row]); });
}

void make_regions(const Call &call) {
    const Arrays arrays = arrays_of(call);
    const bool on_sky = call.whole<bool>("on_sky");
    std::vector<Point> points;
    points.reserve(arrays.points.size());
    for (size_t row = 0; row < arrays.points.size(); ++row)
        if (const Point &point = arrays.points[row]; arrays.weight(row) != 0)
            points.push_back(on_sky ? direction_of(point) : point);
    call.give("planes", Patches(points, call.whole<unsigned>("region_count")).planes());
}

void find_regions(const Call &call) {
    const std::optional<BoxGrid> grid = grid_of(call);
    const Patches patches(call.copy<Patches::Plane>("planes"));
    const bool on_sky = call.whole<bool>("on_sky");
    const auto points = arrays_of(call).points;
    give_rows(call, "regions", points.size(), [&](size_t row) {
        return grid ? grid->of(points[row])
                    : patches.of(on_sky ? direction_of(points[row]) : points[row]);
    });
}

void count_pairs(const Call &call) {
    const Catalogues catalogues = catalogues_of(call);
    const Role other = catalogues[data2].empty() ? data : data2;
    Counter counter = counter_for(call, catalogues, 0);
    call.give("counts",
              counter.count({data, catalogues[data].data()}, {other, catalogues[other].data()},
                            [&](double done) { call.report(done); }));
}

void correlate_study(const Call &call) {
    Study study{.catalogues = catalogues_of(call),
                .grid = grid_of(call),
                .brings_patches = call.whole<bool>("brings_regions"),
                .cross_pairs = call.whole<CrossPairs>("cross_pairs"),
                .on_sky = call.whole<bool>("on_sky"),
                .checks_footprints = call.whole<bool>("checks_footprints")};
    for (size_t region = 0; region < call.whole("region_count"); ++region)
        study.patch_names.push_back(call.text(fmt::format("region_name{}", region)));
    Counter counter = counter_for(call, study.catalogues, study.patch_names.size());
    const Correlation result = correlate(study, counter, [&](double done) { call.report(done); });
    for (const auto &[pairing, total] : result.totals) {
        const std::string name = pairing_names[static_cast<size_t>(pairing)];
        call.give(name, std::span(total.counts).first(counter.plan().bins()));
        call.give(name + "_norm", std::span(total.norms).first(1));
    }
    give_estimate(call, result.estimate);
}

void find_multipoles(const Call &call) {
    give_estimate(call, multipoles(estimate_of(call), call.view<double>("edges2"),
                                   call.view<unsigned>("ells")));
}

void find_wp(const Call &call) {
    give_estimate(call, projected(estimate_of(call), call.view<double>("edges2")));
}

void find_covariance(const Call &call) {
    estimate_of(call).for_each_covariance_row([&](const std::vector<double> &row) {
        call.report(0);
        call.give("covariance", row);
    });
}

void dispatch(const Call &call) {
    const std::map<std::string_view, void (*)(const Call &)> functions{
        {"correlate", correlate_study},  {"count", count_pairs},
        {"covariance", find_covariance}, {"directions", find_directions},
        {"distances", find_distances},   {"doubt_angles", doubt_angles},
        {"find_regions", find_regions},  {"make_regions", make_regions},
        {"multipoles", find_multipoles}, {"wp", find_wp},
    };
    functions.at(call.text("function"))(call);
}

} // namespace

extern "C" [[gnu::visibility("default")]] int tpacf_call(Frame *frame) noexcept {
    return guarded(*frame, dispatch);
}

} // namespace softhfi::tpacf::python
