// What tpacf/_native.py calls through ctypes. That file mirrors these structures, and the two are
// always installed together.

#include "util/tpacf/estimate/patches.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/library/correlate.hpp"

#include <atomic>

namespace softhfi::tpacf::python {

struct Columns {
    const Point *points;
    const double *weights;
    const uint16_t *regions;
    size_t size;
    size_t role;

    [[nodiscard]] Arrays arrays() const noexcept {
        return {{points, size},
                {weights, weights != nullptr ? size : 0},
                {regions, regions != nullptr ? size : 0}};
    }
};

template <class T> struct Span {
    const T *data;
    size_t size;

    [[nodiscard]] std::span<const T> all() const noexcept { return {data, size}; }
    [[nodiscard]] std::vector<T> copy() const { return {data, data + size}; }
};

// The arguments of any call. The caller reads `done` and sets `cancelled` while it runs.
struct Call {
    Span<Columns> catalogues;
    Span<double> edges, edges2, box;
    Span<Patches::Plane> planes;
    Span<const char *> region_names;
    size_t mode; // a pairs::Mode, or by_angle
    size_t los;
    size_t regions; // how many to make
    size_t cross_pairs;
    size_t on_sky;
    size_t checks_footprints;
    size_t threads;
    // Takes a copy of one result, or of a part to append to it. The name of a failure's is "error".
    void (*give)(const char *name, const void *bytes, size_t size);
    std::atomic<double> done;
    std::atomic<size_t> cancelled;
};
static_assert(sizeof(Call) == 22 * sizeof(size_t));

namespace {

constexpr size_t by_angle = 3;
enum Status : int { finished, refused, no_memory, failed };

void give(const Call &call, const std::string &name, const auto &values) {
    call.give(name.c_str(), values.data(), std::span(values).size_bytes());
}

Status guarded(const Call &call, auto &&step) noexcept {
    const auto report = [&](const std::exception &error, Status status) {
        give(call, "error", std::string_view(error.what()));
        return status;
    };
    try {
        step();
        return finished;
    } catch (const Failure &error) {
        return report(error, refused);
    } catch (const std::invalid_argument &error) {
        return report(error, refused);
    } catch (const std::bad_alloc &error) {
        return report(error, no_memory);
    } catch (const std::exception &error) {
        return report(error, failed);
    }
}

Counter counter_for(const Call &call) {
    const auto threads = static_cast<unsigned>(call.threads);
    if (call.mode == by_angle)
        return {call.edges.all(), threads};
    std::optional<pairs::Vector> box;
    if (call.box.size > 0)
        std::ranges::copy(call.box.all(), box.emplace().begin());
    return {pairs::Binning(static_cast<pairs::Mode>(call.mode), call.edges.copy(),
                           call.edges2.copy(), static_cast<pairs::LineOfSight>(call.los), box),
            threads};
}

OnProgress progress_of(Call &call) {
    return [&call](double done) {
        if (call.cancelled.load(std::memory_order_relaxed) != 0)
            throw std::runtime_error("the count was cancelled");
        // Few calls write, so the threads share this cache line.
        if (done > call.done.load(std::memory_order_relaxed) + 1e-3)
            call.done.store(done, std::memory_order_relaxed);
    };
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int tpacf_count(Call *call) noexcept {
    return guarded(*call, [&] {
        const Arrays a = call->catalogues.all().front().arrays();
        const Arrays b = call->catalogues.all().back().arrays();
        give(*call, "counts",
             counter_for(*call).count(a, call->catalogues.size == 2 ? &b : nullptr, 0,
                                      progress_of(*call)));
    });
}

int tpacf_correlate(Call *call) noexcept {
    return guarded(*call, [&] {
        const Counter counter = counter_for(*call);
        const auto names = call->region_names.all();
        Study study{.patch_names = {names.begin(), names.end()},
                    .cross_pairs = static_cast<CrossPairs>(call->cross_pairs),
                    .on_sky = call->on_sky != 0,
                    .checks_footprints = call->checks_footprints != 0};
        for (const Columns &columns : call->catalogues.all())
            study.catalogues[columns.role].push_back(columns.arrays());
        const Correlation result = correlate(study, counter, progress_of(*call));
        for (const auto &[pairing, total] : result.totals) {
            const std::string name = pairing_names[static_cast<size_t>(pairing)];
            give(*call, name, std::span(total.counts).first(counter.bins()));
            give(*call, name + "_norm", std::span(total.norms).first(1));
        }
        give(*call, "value", result.estimate.w);
        give(*call, "value_error", result.estimate.error);
        for (const std::vector<double> &sample : result.estimate.w_without)
            give(*call, "samples", sample);
    });
}

int tpacf_make_regions(Call *call) noexcept {
    return guarded(*call, [&] {
        const Arrays arrays = call->catalogues.all().front().arrays();
        std::vector<Point> points;
        for (size_t row = 0; row < arrays.points.size(); ++row)
            if (const Point &point = arrays.points[row]; arrays.weight(row) != 0)
                points.push_back(call->on_sky != 0 ? direction_of(point) : point);
        give(*call, "planes", Patches(points, static_cast<unsigned>(call->regions)).planes());
    });
}

int tpacf_find_regions(Call *call) noexcept {
    return guarded(*call, [&] {
        const Patches patches(call->planes.copy());
        std::vector<uint16_t> regions;
        for (const Point &point : call->catalogues.all().front().arrays().points)
            regions.push_back(patches.of(call->on_sky != 0 ? direction_of(point) : point));
        give(*call, "regions", regions);
    });
}
}
#pragma GCC visibility pop

} // namespace softhfi::tpacf::python
