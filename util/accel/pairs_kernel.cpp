#include "util/accel/pairs_kernel.hpp"

#include "util/accel/pairs_job.hpp"
#include "util/tpacf/pairs/space_engine.hpp"

namespace softhfi::pairs {
namespace {

// Points on the sphere, by the angle between them.
struct OnSphere {
    static constexpr const char *kernel = SOFTHFI_PAIRS_KERNEL;
    using Sorted = Tree;
    using OpenCl = OpenClEngine;

    static Request pull_request(const JobReader &job) {
        job.check_layout(SOFTHFI_PAIRS_BUFFERS, SOFTHFI_PAIRS_PARAMETERS,
                         SOFTHFI_PAIRS_CROSS | SOFTHFI_PAIRS_ANGLES | SOFTHFI_PAIRS_PIN);
        const auto edges = job.pull<double>(SOFTHFI_PAIRS_EDGES, SOFTHFI_PAIRS_MAX_BINS + 1);
        require(edges.size() >= 2 && edges[0] >= 0, "edges must be two or more, from 0 up");
        for (size_t i = 1; i < edges.size(); ++i)
            require(edges[i] > edges[i - 1], "edges must rise");

        const uint64_t patches = job.parameter(SOFTHFI_PAIRS_REGION_COUNT);
        const size_t bins = edges.size() - 1;
        require(patches <= SOFTHFI_PAIRS_MAX_REGIONS && patches * bins <= SOFTHFI_PAIRS_MAX_CELLS,
                "too many regions");
        job.check_result(bins, patches);
        const auto [first_slice, end_slice] = job.slices();
        return {.edges = std::vector<Edge>(edges.all().begin(), edges.all().end()),
                .patches = static_cast<unsigned>(patches),
                .angles = job.has(SOFTHFI_PAIRS_ANGLES),
                .first_slice = first_slice,
                .end_slice = end_slice,
                .throw_if_cancelled = [&job] { job.throw_if_cancelled(); }};
    }

    static void check(const PointSet &set) {
        const auto on_sphere = [](const Point &point) {
            return std::abs(squared_chord(point, {}) - 1) <= length_tolerance;
        };
        require(std::ranges::all_of(set.points.all(), on_sphere), "a point is not a unit vector");
        require(std::ranges::all_of(set.weights.all(), [](double w) { return std::isfinite(w); }),
                "a weight is not finite");
    }

    // Without angles, the tree engines find a bin's sums as the difference of two larger ones.
    static std::vector<Sum> result(Histograms histograms, const Request &request,
                                   bool weighted_trees) {
        if (weighted_trees && !request.angles)
            histograms.clear_rounding();
        return histograms.bins();
    }
};

static_assert(most_bins_on_axis == SOFTHFI_PAIRS_MAX_BINS &&
              most_bins == SOFTHFI_PAIRS3D_MAX_BINS && most_patches == SOFTHFI_PAIRS_MAX_REGIONS &&
              most_cells == SOFTHFI_PAIRS3D_MAX_CELLS && most_points == SOFTHFI_PAIRS_MAX_POINTS);

// Points in space, by s, (s, mu) or (rp, pi).
struct InSpace {
    static constexpr const char *kernel = SOFTHFI_PAIRS3D_KERNEL;
    using Sorted = BoxTree;
    using OpenCl = OpenClSpaceEngine;

    static SpaceRequest pull_request(const JobReader &job) {
        require(!job.has(SOFTHFI_PAIRS_ANGLES), "this kernel sums no angles");
        job.check_layout(SOFTHFI_PAIRS3D_BUFFERS, SOFTHFI_PAIRS3D_PARAMETERS,
                         SOFTHFI_PAIRS_CROSS | SOFTHFI_PAIRS_PIN);
        const auto [first_slice, end_slice] = job.slices();
        SpaceRequest request{.binning = pull_binning(job),
                             .patches = job.parameter(SOFTHFI_PAIRS_REGION_COUNT),
                             .on_progress = [&job](double) { job.throw_if_cancelled(); },
                             .first_slice = first_slice,
                             .end_slice = end_slice};
        request.check_size();
        job.check_result(request.binning.size(), request.patches);
        return request;
    }

    static Binning pull_binning(const JobReader &job) {
        // These are in the order of the numbers in <softhfi/pairs.h>.
        constexpr std::array modes{Mode::s, Mode::smu, Mode::rppi};
        constexpr std::array sights{LineOfSight::x, LineOfSight::y, LineOfSight::z,
                                    LineOfSight::midpoint};
        const uint64_t mode = job.parameter(SOFTHFI_PAIRS3D_MODE);
        require(mode < modes.size(), "no such mode");
        const uint64_t sight =
            mode == SOFTHFI_PAIRS3D_S ? 0 : job.parameter(SOFTHFI_PAIRS3D_LINE_OF_SIGHT);
        require(sight < sights.size(), "no such line of sight");

        const auto edges = [&](size_t buffer) {
            const auto pulled = job.pull<double>(buffer, most_bins_on_axis + 1);
            return std::vector(pulled.all().begin(), pulled.all().end());
        };
        const auto sides = job.pull<double>(SOFTHFI_PAIRS3D_BOX, 3);
        require(sides.empty() || sides.size() == 3, "a box has three sides");
        return {modes[mode], edges(SOFTHFI_PAIRS_EDGES), edges(SOFTHFI_PAIRS3D_EDGES2),
                sights[sight],
                sides.empty() ? std::nullopt : std::optional(Vector{sides[0], sides[1], sides[2]})};
    }

    static void check(const PointSet &set) { check_points(set); }

    static std::vector<Sum> result(std::vector<Sum> sums, const SpaceRequest & /*request*/,
                                   bool /*weighted_trees*/) noexcept {
        return sums;
    }
};

} // namespace
} // namespace softhfi::pairs

namespace softhfi::accel {

std::unique_ptr<Kernel> make_pairs(const Settings &settings) {
    return std::make_unique<pairs::PairsKernel<pairs::OnSphere>>(settings);
}

std::unique_ptr<Kernel> make_pairs3d(const Settings &settings) {
    return std::make_unique<pairs::PairsKernel<pairs::InSpace>>(settings);
}

std::vector<Engine> pairs_engines() {
    std::vector<Engine> engines{{"reference", "plain loops on the CPU, for checking the others"}};
    for (const std::string &device : pairs::OpenClEngine::devices())
        engines.push_back({"opencl:" + std::to_string(engines.size() - 1), device});
    return engines;
}

} // namespace softhfi::accel
