#pragma once

// What the kernels "pairs" and "pairs3d" share: the layout of a job, and the sets that stay.

#include "prov/base/error.hpp"
#include "util/accel/kernel.hpp"
#include "util/tpacf/pairs/opencl_engine.hpp"
#include "util/tpacf/pairs/prefault.hpp"
#include "util/tpacf/pairs/refuse.hpp"

#include <softhfi/pairs.h>

namespace softhfi::pairs {

static_assert(slice_count == SOFTHFI_PAIRS_SLICES && sizeof(Sum) == sizeof(softhfi_pairs_bin));

inline void require(bool holds, const char *otherwise) {
    if (!holds)
        refuse("{}", otherwise);
}

// A job that is laid out as <softhfi/pairs.h> says. A bad one is refused with
// std::invalid_argument.
class JobReader {
public:
    JobReader(accel::Job &job, const char *kernel) noexcept : job_(job), kernel_(kernel) {}

    void check_layout(size_t buffers, size_t parameters, uint64_t known_flags) const {
        if (job_.buffer_count() != buffers)
            refuse("a job has {} buffers", buffers);
        require(job_.parameters().size() <= parameters, "too many parameters");
        require((parameter(SOFTHFI_PAIRS_FLAGS) & ~known_flags) == 0, "unknown flags");
    }

    void check_result(size_t bins, size_t patches) const {
        require(job_.buffer_size(SOFTHFI_PAIRS_RESULT) == (1 + 2 * patches) * bins * sizeof(Sum),
                "the result buffer has the wrong size");
    }

    [[nodiscard]] uint64_t parameter(size_t index) const noexcept {
        return index < job_.parameters().size() ? job_.parameters()[index] : 0;
    }

    [[nodiscard]] bool has(uint64_t flag) const noexcept {
        return (parameter(SOFTHFI_PAIRS_FLAGS) & flag) != 0;
    }

    // The first slice, and the one after the last.
    [[nodiscard]] std::pair<uint32_t, uint32_t> slices() const {
        const uint64_t first = parameter(SOFTHFI_PAIRS_FIRST_SLICE);
        const uint64_t count = parameter(SOFTHFI_PAIRS_SLICE_COUNT);
        require(first < slice_count && count <= slice_count - first, "no such slices");
        return {first, count == 0 ? slice_count : first + count};
    }

    void throw_if_cancelled() const {
        if (job_.cancelled())
            throw Error(ECANCELED, std::string(kernel_) + ": cancelled");
    }

    template <class T> [[nodiscard]] Array<T> pull(size_t buffer, size_t most,
                                                   const ThreadPool &pool = ThreadPool(1)) const {
        const size_t size = job_.buffer_size(buffer);
        require(size % sizeof(T) == 0, "a buffer ends within an element");
        if (size / sizeof(T) > most)
            refuse("buffer {} has {} elements, and the limit is {}", buffer, size / sizeof(T),
                   most);
        Array<T> array(size / sizeof(T));
        prefault(array, pool);
        if (size > 0)
            job_.read(buffer, 0, std::as_writable_bytes(array.all()));
        return array;
    }

    [[nodiscard]] PointSet pull_set(size_t first_buffer, const ThreadPool &pool) const {
        PointSet set;
        set.points = pull<Point>(first_buffer, SOFTHFI_PAIRS_MAX_POINTS, pool);
        set.weights = pull<double>(first_buffer + 1, set.size(), pool);
        set.patches = pull<uint16_t>(first_buffer + 2, set.size());
        require((set.weights.empty() || set.weights.size() == set.size()) &&
                    (set.patches.empty() || set.patches.size() == set.size()),
                "a set has fewer weights or regions than points");
        return set;
    }

private:
    accel::Job &job_;
    const char *kernel_;
};

// A kernel that counts pairs. The Metric reads a job's request, checks a set, names its kind of
// tree and its OpenCL engine, and turns what an engine returns into the job's result.
template <class Metric> class PairsKernel final : public accel::Kernel {
public:
    explicit PairsKernel(const accel::Settings &settings)
        : threads_(settings.threads), reference_(settings.engine == "reference") {
        constexpr std::string_view family = "opencl:";
        if (settings.engine.starts_with(family))
            opencl_ = Metric::OpenCl::open(std::stoul(settings.engine.substr(family.size())));
    }

    void run(accel::Job &job) override {
        try {
            const std::vector<Sum> bins = count(job);
            job.write(SOFTHFI_PAIRS_RESULT, 0, std::as_bytes(std::span(bins)));
        } catch (const std::invalid_argument &refusal) {
            throw Error(EINVAL, fmt::format("{}: {}", Metric::kernel, refusal.what()));
        }
    }

private:
    // A set in the device's memory: plain for the reference engine, a tree for the others.
    struct Resident {
        uint64_t key = 0;
        size_t size = 0;
        unsigned last_patch = 0;
        PointSet set;
        std::optional<typename Metric::Sorted> tree; // none for an empty set
        std::unique_ptr<DeviceTree> uploaded;        // with OpenCL
    };

    std::vector<Sum> count(accel::Job &job) {
        const JobReader reader(job, Metric::kernel);
        const auto request = Metric::pull_request(reader);
        const auto first_cpu = static_cast<unsigned>(reader.parameter(SOFTHFI_PAIRS_FIRST_CPU));
        const ThreadPool pool(threads_, reader.has(SOFTHFI_PAIRS_PIN) ? std::optional(first_cpu)
                                                                      : std::nullopt);

        const uint64_t key_a = reader.parameter(SOFTHFI_PAIRS_KEY_A);
        const uint64_t key_b = reader.parameter(SOFTHFI_PAIRS_KEY_B);
        const bool cross = reader.has(SOFTHFI_PAIRS_CROSS);
        require(!cross || key_a == 0 || key_a != key_b, "two sets have one key");
        const auto a = fetch(job, SOFTHFI_PAIRS_POINTS_A, key_a, pool);
        const auto b = cross ? fetch(job, SOFTHFI_PAIRS_POINTS_B, key_b, pool) : a;
        require(request.patches == 0 || std::max(a->last_patch, b->last_patch) < request.patches,
                "a point's region is out of range");

        if (a->size == 0 || b->size == 0)
            return std::vector<Sum>(job.buffer_size(SOFTHFI_PAIRS_RESULT) / sizeof(Sum));
        if (reference_)
            return Metric::result(count_by_reference(a->set, b->set, request, pool), request,
                                  false);
        return Metric::result(opencl_ ? opencl_->count(*a->uploaded, *b->uploaded, request, pool)
                                      : count_on_cpu(*a->tree, *b->tree, request, pool),
                              request, a->tree->weighted() || b->tree->weighted());
    }

    std::shared_ptr<const Resident> fetch(accel::Job &job, size_t first_buffer, uint64_t key,
                                          const ThreadPool &pool) {
        auto &place = places_[key % places_.size()];
        if (key != 0 && place && place->key == key) {
            require(place->size * sizeof(Point) == job.buffer_size(first_buffer),
                    "a key was given to another set");
            return place;
        }
        if (key != 0)
            place.reset(); // make room first

        const JobReader reader(job, Metric::kernel);
        auto resident = std::make_shared<Resident>();
        PointSet set = reader.pull_set(first_buffer, pool);
        Metric::check(set);
        reader.throw_if_cancelled();
        resident->key = key;
        resident->size = set.size();
        resident->last_patch = set.patches.empty() ? 0 : std::ranges::max(set.patches.all());
        if (reference_)
            resident->set = std::move(set);
        else if (set.size() > 0)
            resident->tree.emplace(set, pool);
        if (opencl_ && resident->tree)
            resident->uploaded = opencl_->upload(*resident->tree);
        if (key != 0)
            place = resident;
        return resident;
    }

    unsigned threads_;
    bool reference_;
    std::unique_ptr<typename Metric::OpenCl> opencl_;
    std::array<std::shared_ptr<const Resident>, SOFTHFI_PAIRS_PLACES> places_;
};

} // namespace softhfi::pairs
