#include "util/tpacf/backend/scheduler.hpp"

#include "util/tpacf/failure.hpp"

#include <criterion/criterion.h>
#include <map>

namespace softhfi::tpacf {
namespace {

// Workers in virtual time. Bin k of a result says whether the piece had slice k.
class VirtualPool final : public WorkerPool {
public:
    explicit VirtualPool(std::vector<double> seconds_a_slice)
        : costs_(std::move(seconds_a_slice)), workers_(costs_.size()) {}

    std::function<Outcome::Status(size_t worker)> fate = [](size_t) {
        return Outcome::Status::done;
    };
    double now = 0;
    double longest_piece = 0;

    [[nodiscard]] const std::vector<Worker> &workers() const noexcept override { return workers_; }

    void start(size_t worker, const Piece &piece) override {
        Outcome outcome{worker, fate(worker), Counts(slice_count)};
        for (unsigned i = 0; i < piece.slices; ++i)
            outcome.counts.at(piece.first_slice + i).pairs = 1;
        longest_piece = std::max(longest_piece, piece.slices * costs_[worker]);
        running_.emplace(now + piece.slices * costs_[worker], std::move(outcome));
    }

    std::optional<Outcome> poll() override {
        cr_assert(!running_.empty(), "the scheduler waits for nothing");
        auto first = running_.extract(running_.begin());
        now = first.key();
        return std::move(first.mapped());
    }

    PartialCounts count(PartialCounts partial = {}) {
        Scheduler(*this, [this] {
            return Scheduler::Seconds(now);
        }).count({}, 2'000'000, partial, [](unsigned) {});
        return partial;
    }

private:
    std::vector<double> costs_;
    std::vector<Worker> workers_;
    std::multimap<double, Outcome> running_;
};

bool each_slice_once(const PartialCounts &partial) {
    return partial.counts.size() == slice_count &&
           std::ranges::all_of(partial.counts, [](const auto &bin) { return bin.pairs == 1; });
}

Test(scheduler, unequal_workers_finish_together) {
    VirtualPool pool({0.001, 0.003, 0.02});
    cr_expect(each_slice_once(pool.count()));
    cr_expect_lt(pool.now, 1.03 * slice_count / (1 / 0.001 + 1 / 0.003 + 1 / 0.02));
}

Test(scheduler, a_lone_worker_still_reports_every_second) {
    VirtualPool pool({0.01});
    cr_expect(each_slice_once(pool.count()));
    cr_expect_lt(pool.longest_piece, 1.1);
}

Test(scheduler, the_work_of_the_dead_is_done_again) {
    VirtualPool pool({0.001, 0.001, 0.001});
    pool.fate = [pieces = 0](size_t worker) mutable {
        return ++pieces > 6 && worker == 2 ? Outcome::Status::retired
               : pieces == 5               ? Outcome::Status::lost
                                           : Outcome::Status::done;
    };
    cr_expect(each_slice_once(pool.count()));

    pool.fate = [](size_t) { return Outcome::Status::retired; };
    cr_expect_throw(pool.count(), Failure);
}

Test(scheduler, only_the_missing_slices_are_counted) {
    PartialCounts partial{{}, Counts(slice_count)};
    for (unsigned slice = 0; slice < slice_count; ++slice)
        partial.counts[slice].pairs = (partial.done[slice] = slice % 700 < 300) ? 1 : 0;
    cr_expect(each_slice_once(VirtualPool({0.001, 0.002}).count(partial)));
}

} // namespace
} // namespace softhfi::tpacf
