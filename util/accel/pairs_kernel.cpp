#include "util/accel/pairs_kernel.hpp"

#include "prov/base/error.hpp"
#include "util/tpacf/pairs/opencl_engine.hpp"
#include "util/tpacf/pairs/prefault.hpp"

#include <softhfi/pairs.h>

namespace softhfi::pairs {
namespace {

static_assert(slice_count == SOFTHFI_PAIRS_SLICES);

using accel::Job;

static_assert(sizeof(Sum) == sizeof(softhfi_pairs_bin));

void require(bool holds, const char *otherwise) {
    if (!holds)
        throw Error(EINVAL, std::string("pairs: ") + otherwise);
}

uint64_t parameter(const Job &job, size_t index) noexcept {
    return index < job.parameters().size() ? job.parameters()[index] : 0;
}

void throw_if_cancelled(const Job &job) {
    if (job.cancelled())
        throw Error(ECANCELED, "pairs: cancelled");
}

template <class T>
Array<T> pull(Job &job, size_t buffer, size_t most, const ThreadPool &pool = ThreadPool(1)) {
    const size_t size = job.buffer_size(buffer);
    require(size % sizeof(T) == 0, "a buffer ends within an element");
    require(size / sizeof(T) <= most, "a buffer has too many elements");
    Array<T> array(size / sizeof(T));
    prefault(array, pool);
    if (size > 0)
        job.read(buffer, 0, std::as_writable_bytes(array.all()));
    return array;
}

PointSet pull_set(Job &job, size_t first_buffer, const ThreadPool &pool) {
    PointSet set;
    set.points = pull<Point>(job, first_buffer, SOFTHFI_PAIRS_MAX_POINTS, pool);
    set.weights = pull<double>(job, first_buffer + 1, set.size(), pool);
    set.patches = pull<uint16_t>(job, first_buffer + 2, set.size());
    require((set.weights.empty() || set.weights.size() == set.size()) &&
                (set.patches.empty() || set.patches.size() == set.size()),
            "a set has fewer weights or regions than points");
    const auto on_sphere = [](const Point &point) {
        return std::abs(squared_chord(point, {}) - 1) <= length_tolerance;
    };
    require(std::ranges::all_of(set.points.all(), on_sphere), "a point is not a unit vector");
    require(std::ranges::all_of(set.weights.all(), [](double w) { return std::isfinite(w); }),
            "a weight is not finite");
    return set;
}

Request pull_request(Job &job) {
    constexpr uint64_t known = SOFTHFI_PAIRS_CROSS | SOFTHFI_PAIRS_ANGLES | SOFTHFI_PAIRS_PIN;
    require(job.buffer_count() == SOFTHFI_PAIRS_BUFFERS, "a job has 8 buffers");
    require(job.parameters().size() <= SOFTHFI_PAIRS_PARAMETERS, "too many parameters");
    require((parameter(job, SOFTHFI_PAIRS_FLAGS) & ~known) == 0, "unknown flags");

    const Array<double> edges = pull<double>(job, SOFTHFI_PAIRS_EDGES, SOFTHFI_PAIRS_MAX_BINS + 1);
    require(edges.size() >= 2 && edges[0] >= 0, "edges must be two or more, from 0 up");
    for (size_t i = 1; i < edges.size(); ++i)
        require(edges[i] > edges[i - 1], "edges must rise");

    const uint64_t patches = parameter(job, SOFTHFI_PAIRS_REGION_COUNT);
    const size_t bins = edges.size() - 1;
    require(patches <= SOFTHFI_PAIRS_MAX_REGIONS && patches * bins <= SOFTHFI_PAIRS_MAX_CELLS,
            "too many regions");
    require(job.buffer_size(SOFTHFI_PAIRS_RESULT) == (1 + 2 * patches) * bins * sizeof(Sum),
            "the result buffer has the wrong size");

    const uint64_t first = parameter(job, SOFTHFI_PAIRS_FIRST_SLICE);
    const uint64_t count = parameter(job, SOFTHFI_PAIRS_SLICE_COUNT);
    require(first < slice_count && count <= slice_count - first, "no such slices");
    return {.edges = std::vector<Edge>(edges.all().begin(), edges.all().end()),
            .patches = static_cast<unsigned>(patches),
            .angles = (parameter(job, SOFTHFI_PAIRS_FLAGS) & SOFTHFI_PAIRS_ANGLES) != 0,
            .first_slice = static_cast<uint32_t>(first),
            .end_slice = count == 0 ? slice_count : static_cast<uint32_t>(first + count),
            .throw_if_cancelled = [&job] { throw_if_cancelled(job); }};
}

// A set in the device's memory: plain for the reference engine, a tree for the others.
struct Resident {
    uint64_t key = 0;
    size_t size = 0;
    unsigned last_patch = 0;
    PointSet set;
    std::optional<Tree> tree;
    std::unique_ptr<DeviceTree> uploaded; // with OpenCL
};

class PairsKernel final : public accel::Kernel {
public:
    explicit PairsKernel(const accel::Settings &settings)
        : threads_(settings.threads), reference_(settings.engine == "reference") {
        constexpr std::string_view family = "opencl:";
        if (settings.engine.starts_with(family))
            opencl_ = OpenClEngine::open(std::stoul(settings.engine.substr(family.size())));
    }

    void run(Job &job) override {
        const Request request = pull_request(job);
        const uint64_t flags = parameter(job, SOFTHFI_PAIRS_FLAGS);
        const auto first_cpu = static_cast<unsigned>(parameter(job, SOFTHFI_PAIRS_FIRST_CPU));
        const ThreadPool pool(threads_, (flags & SOFTHFI_PAIRS_PIN) != 0 ? std::optional(first_cpu)
                                                                         : std::nullopt);

        const uint64_t key_a = parameter(job, SOFTHFI_PAIRS_KEY_A);
        const uint64_t key_b = parameter(job, SOFTHFI_PAIRS_KEY_B);
        const bool cross = (flags & SOFTHFI_PAIRS_CROSS) != 0;
        require(!cross || key_a == 0 || key_a != key_b, "two sets have one key");
        const auto a = fetch(job, SOFTHFI_PAIRS_POINTS_A, key_a, pool);
        const auto b = cross ? fetch(job, SOFTHFI_PAIRS_POINTS_B, key_b, pool) : a;
        require(request.patches == 0 || std::max(a->last_patch, b->last_patch) < request.patches,
                "a point's region is out of range");

        const std::vector<Sum> bins = count(*a, *b, request, pool).bins();
        job.write(SOFTHFI_PAIRS_RESULT, 0, std::as_bytes(std::span(bins)));
    }

private:
    std::shared_ptr<const Resident> fetch(Job &job, size_t first_buffer, uint64_t key,
                                          const ThreadPool &pool) {
        auto &place = places_[key % places_.size()];
        if (key != 0 && place && place->key == key) {
            require(place->size * sizeof(Point) == job.buffer_size(first_buffer),
                    "a key was given to another set");
            return place;
        }
        if (key != 0)
            place.reset(); // make room first

        auto resident = std::make_shared<Resident>();
        PointSet set = pull_set(job, first_buffer, pool);
        throw_if_cancelled(job);
        resident->key = key;
        resident->size = set.size();
        resident->last_patch = set.patches.empty() ? 0 : std::ranges::max(set.patches.all());
        if (reference_)
            resident->set = std::move(set);
        else
            resident->tree.emplace(set, pool);
        if (opencl_)
            resident->uploaded = opencl_->upload(*resident->tree);
        if (key != 0)
            place = resident;
        return resident;
    }

    [[nodiscard]] Histograms count(const Resident &a, const Resident &b, const Request &request,
                                   const ThreadPool &pool) const {
        if (reference_)
            return count_by_reference(a.set, b.set, request, pool);
        Histograms histograms = opencl_ ? opencl_->count(*a.uploaded, *b.uploaded, request, pool)
                                        : count_on_cpu(*a.tree, *b.tree, request, pool);
        if (!request.angles && (a.tree->weighted() || b.tree->weighted()))
            histograms.clear_rounding();
        return histograms;
    }

    unsigned threads_;
    bool reference_;
    std::unique_ptr<OpenClEngine> opencl_;
    std::array<std::shared_ptr<const Resident>, SOFTHFI_PAIRS_PLACES> places_;
};

} // namespace
} // namespace softhfi::pairs

namespace softhfi::accel {

std::unique_ptr<Kernel> make_pairs(const Settings &settings) {
    return std::make_unique<pairs::PairsKernel>(settings);
}

std::vector<Engine> pairs_engines() {
    std::vector<Engine> engines{{"reference", "plain loops on the CPU, for checking the others"}};
    for (const std::string &device : pairs::OpenClEngine::devices())
        engines.push_back({"opencl:" + std::to_string(engines.size() - 1), device});
    return engines;
}

} // namespace softhfi::accel
