#pragma once

#include "util/tpacf/backend/worker_pool.hpp"

#include <functional>

namespace softhfi::tpacf {

// Hands pieces to workers of unknown and unequal speed. An idle worker gets half of its fair share
// of what is left, judged by its rate so far, so that pieces shrink and all finish together. No
// piece is meant to last much over a second, so that little is lost with a worker or with the whole
// run.
class Scheduler {
public:
    using Seconds = std::chrono::duration<double>;
    using Clock = std::function<Seconds()>;

    explicit Scheduler(WorkerPool &pool, Clock clock = steady_clock);

    // Counts the slices that `partial` lacks. `points` is the size of the larger set. After each
    // piece it calls `advanced` with the number of its slices.
    void count(Piece whole, size_t points, PartialCounts &partial,
               const std::function<void(unsigned slices)> &advanced);

    [[nodiscard]] uint64_t slices_done_by(size_t worker) const { return states_[worker].total; }

private:
    struct State {
        std::optional<Piece> piece;
        Seconds started{};
        double rate = 0; // slices a second, in this count; 0 until known
        unsigned last_size = 0;
        uint64_t total = 0;
        bool retired = false;
    };

    static Seconds steady_clock();
    [[nodiscard]] unsigned piece_size(size_t worker, size_t points) const;
    void assign_pieces(Piece whole, size_t points);
    unsigned record_outcome(const Outcome &outcome, PartialCounts &partial);

    WorkerPool &pool_;
    Clock clock_;
    std::vector<State> states_;
    std::bitset<slice_count> waiting_;
};

} // namespace softhfi::tpacf
