#include "util/tpacf/steps/steps.hpp"

#include "util/common/files.hpp"
#include "util/tpacf/backend/accelerators.hpp"
#include "util/tpacf/backend/scheduler.hpp"
#include "util/tpacf/stats/bins.hpp"
#include "util/tpacf/stats/rng.hpp"
#include "util/tpacf/steps/brute_force.hpp"

#include <fmt/format.h>
#include <future>

namespace softhfi::tpacf {
namespace {

using RowCounter = void (BruteForce::*)(size_t, BruteForce::Slots &) const noexcept;

// Every tenth point has a close companion, so that the smallest bins are not empty.
std::vector<Point> sky_with_companions(size_t count) {
    Rng rng(1);
    std::vector<Point> points;
    while (points.size() < count) {
        const double ra = rng.between(120, 240) * degrees.radians();
        const double dec = std::asin(rng.between(0, 0.866));
        points.push_back(Point::at(ra, dec));
        if (points.size() % 10 == 1)
            points.push_back(
                Point::at(ra, dec + std::pow(10, rng.between(-2.2, 1)) * arcminutes.radians()));
    }
    points.resize(count);
    return points;
}

BruteForce brute_force_for(const std::vector<Point> &points, const Plan &plan) {
    BruteForce counter{};
    for (size_t i = 0; i < points.size() + BruteForce::padding; ++i) {
        const Point point = i < points.size() ? points[i] : Point{};
        counter.x.push_back(point.x);
        counter.y.push_back(point.y);
        counter.z.push_back(point.z);
    }
    std::ranges::copy(plan.edges, counter.edges.begin());
    return counter;
}

// Threads that each stand for one of the talk's chips.
class HostThreads final : public WorkerPool {
public:
    HostThreads(const BruteForce &counter, RowCounter count_row, unsigned count)
        : counter_(counter), count_row_(count_row), workers_(count), running_(count) {}

    [[nodiscard]] const std::vector<Worker> &workers() const noexcept override { return workers_; }

    void start(size_t worker, const Piece &piece) override {
        running_[worker] = std::async(std::launch::async, [this, piece] {
            BruteForce::Slots slots{};
            for (size_t slice = piece.first_slice; slice < piece.first_slice + piece.slices;
                 ++slice)
                for (size_t i = slice; i < counter_.x.size() - BruteForce::padding;
                     i += slice_count)
                    (counter_.*count_row_)(i, slots);
            return slots;
        });
    }

    std::optional<Outcome> poll() override {
        for (size_t worker = 0; worker < running_.size(); ++worker) {
            if (!running_[worker].valid() ||
                running_[worker].wait_for(std::chrono::seconds(0)) != std::future_status::ready)
                continue;
            const BruteForce::Slots slots = running_[worker].get();
            Outcome outcome{worker};
            for (size_t slot = 1; slot + 1 < slots.size(); ++slot)
                outcome.counts.push_back({slots[slot]});
            return outcome;
        }
        return {};
    }

private:
    const BruteForce &counter_;
    RowCounter count_row_;
    std::vector<Worker> workers_;
    std::vector<std::future<BruteForce::Slots>> running_;
};

class StepTimer {
public:
    explicit StepTimer(size_t points)
        : points_(sky_with_companions(points)),
          plan_{Bins::logarithmic(0.01, 10'000, {}, arcminutes).squared_chords(), 0, {{{points}}}},
          counter_(brute_force_for(points_, plan_)) {}

    void on_host(std::string_view name, RowCounter count_row, unsigned threads) {
        HostThreads pool(counter_, count_row, threads);
        time(name, pool, threads);
    }

    void offloaded(std::string_view name, const char *engine, unsigned threads) {
        Accelerators accelerators(CxlDomain(), {{engine}}, threads, plan_);
        accelerators.load(data, plan_.largest[data],
                          [&](const SetBuffers &buffers) { buffers.fill({points_}); });
        time(name, accelerators, threads);
    }

    // A rounded cosine passes the edge half a bit beyond it.
    [[nodiscard]] double first_fixed_edge_arcmin() const {
        const double cosine = std::ldexp(counter_.fixed_edge(0) + 0.5, -BruteForce::fraction_bits);
        return 2 * std::asin(std::sqrt((1 - cosine) / 2)) / arcminutes.radians();
    }

private:
    void time(std::string_view name, WorkerPool &pool, unsigned threads) {
        PartialCounts partial;
        const auto start = std::chrono::steady_clock::now();
        Scheduler(pool).count({}, points_.size(), partial, [](unsigned) {});
        const Scheduler::Seconds spent = std::chrono::steady_clock::now() - start;
        if (reference_.empty()) {
            reference_ = partial.counts;
            reference_time_ = spent;
        }
        uint64_t error = 0;
        for (size_t bin = 0; bin < reference_.size(); ++bin)
            error += std::max(partial.counts[bin].pairs, reference_[bin].pairs) -
                     std::min(partial.counts[bin].pairs, reference_[bin].pairs);
        const auto size = static_cast<double>(points_.size());
        write_file("-", fmt::format("{},{},{:.3g},{:.1f},{}\n", name, threads,
                                    size * (size - 1) / 2 / spent.count(), reference_time_ / spent,
                                    error));
    }

    std::vector<Point> points_;
    Plan plan_;
    BruteForce counter_;
    Counts reference_;
    Scheduler::Seconds reference_time_{};
};

} // namespace

void time_steps(const StepsSettings &settings) {
    const unsigned threads = settings.threads != 0 ? settings.threads : usable_cpus();
    StepTimer timer(settings.points);
    write_file("-",
               fmt::format("# points: {}\n# bins: 30 from 0.01 to 10000 arcmin\n"
                           "# count_error: the sum over the bins of |count - the reference's|\n"
                           "# fixed point: 41 bits put the edge of 0.01 arcmin at {:.4f}\n"
                           "step,threads,pairs_per_second,speed_up,count_error\n",
                           settings.points, timer.first_fixed_edge_arcmin()));
    timer.offloaded("reference", "reference", 1);
    timer.on_host("unrolled and banked", &BruteForce::count_banked, 1);
    timer.on_host("wide", &BruteForce::count_wide, 1);
    timer.on_host("fixed point", &BruteForce::count_fixed, 1);
    timer.on_host("several devices", &BruteForce::count_fixed, threads);
    timer.offloaded("tree", "cpu", threads);
}

} // namespace softhfi::tpacf
