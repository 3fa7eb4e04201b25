#include "util/tpacf/backend/scheduler.hpp"

#include "util/tpacf/failure.hpp"

namespace softhfi::tpacf {

Scheduler::Scheduler(WorkerPool &pool, Clock clock)
    : pool_(pool), clock_(std::move(clock)), states_(pool.workers().size()) {}

Scheduler::Seconds Scheduler::steady_clock() {
    return std::chrono::steady_clock::now().time_since_epoch();
}

void Scheduler::count(Piece whole, size_t points, PartialCounts &partial,
                      const std::function<void(unsigned)> &advanced) {
    waiting_ = ~partial.done;
    for (State &state : states_) {
        state.rate = 0;
        state.last_size = 0;
    }
    assign_pieces(whole, points);
    while (!partial.done.all()) {
        if (std::ranges::all_of(states_, &State::retired))
            fail("every accelerator has died, again and again");
        std::optional<Outcome> outcome;
        for (const Backoff backoff; !(outcome = pool_.poll());)
            backoff.wait();
        const unsigned slices = record_outcome(*outcome, partial);
        assign_pieces(whole, points);
        advanced(slices);
    }
}

unsigned Scheduler::piece_size(size_t worker, size_t points) const {
    double known_rate = 0;
    double known = 0;
    double living = 0;
    for (const State &state : states_) {
        known_rate += state.retired ? 0 : state.rate;
        known += !state.retired && state.rate > 0 ? 1 : 0;
        living += state.retired ? 0 : 1;
    }
    const State &own = states_[worker];
    const double share = own.rate > 0 ? own.rate * known / (known_rate * living) : 1 / living;
    const double fair = static_cast<double>(waiting_.count()) * (living > 1 ? share / 2 : 1);

    // Below a few thousand points a thread, starting a job and waiting for its last thread cost
    // more than an uneven finish would.
    const double least = std::clamp(2048.0 * pool_.workers()[worker].threads * slice_count /
                                        static_cast<double>(points),
                                    1.0, std::ceil(slice_count / (living > 1 ? 4 * living : 1)));
    const double most = std::min(own.rate * Seconds(1).count(), 16.0 * own.last_size);
    return static_cast<unsigned>(std::ceil(std::max(least, std::min(fair, most))));
}

void Scheduler::assign_pieces(Piece whole, size_t points) {
    unsigned next = 0;
    for (size_t worker = 0; worker < states_.size() && waiting_.any(); ++worker) {
        State &state = states_[worker];
        if (state.piece || state.retired)
            continue;
        const unsigned size = piece_size(worker, points);
        while (!waiting_[next])
            ++next;
        Piece piece = whole;
        piece.first_slice = next;
        for (piece.slices = 0; piece.slices < size && next < slice_count && waiting_[next];
             ++piece.slices)
            waiting_[next++] = false;
        state.piece = piece;
        state.started = clock_();
        pool_.start(worker, piece);
    }
}

unsigned Scheduler::record_outcome(const Outcome &outcome, PartialCounts &partial) {
    State &state = states_[outcome.worker];
    const Piece piece = *std::exchange(state.piece, std::nullopt);
    const bool done = outcome.status == Outcome::Status::done;
    for (unsigned slice = piece.first_slice; slice < piece.first_slice + piece.slices; ++slice)
        (done ? partial.done : waiting_)[slice] = true;
    if (!done) {
        state.retired = outcome.status == Outcome::Status::retired;
        warn("accelerator {} died{}; its work will be done again",
             pool_.workers()[outcome.worker].name, state.retired ? " for good" : "");
        return 0;
    }
    add_counts(partial.counts, outcome.counts);
    state.rate = piece.slices / std::max((clock_() - state.started).count(), 1e-6);
    state.last_size = piece.slices;
    state.total += piece.slices;
    return piece.slices;
}

} // namespace softhfi::tpacf
