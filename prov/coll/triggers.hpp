#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

namespace softhfi::coll {

// An operation that waits for a counter.
struct Work {
    const void *owner; // the endpoint or counter that it acts on
    const void *name;  // by which it can be cancelled
    // Starts the operation or, given an error, reports it as failed. False means that it must be
    // tried again later.
    std::function<bool(int error)> start;
    int error = 0;
};

// The triggered work of one domain. Work that falls due starts at the next run(), by threshold
// and then in the order of queueing, so that none starts in the middle of handling a packet.
// Only add() needs memory.
class Triggers {
public:
    // By counter and threshold. Work that is due has no counter, and keeps its order of arrival.
    using Queue = std::multimap<std::pair<const void *, uint64_t>, Work>;

    void add(const void *counter, uint64_t threshold, Work work) {
        waiting_.emplace(std::pair(counter, threshold), std::move(work));
    }

    void reached(const void *counter, uint64_t value) noexcept {
        if (waiting_.empty())
            return;
        const auto last = waiting_.upper_bound({counter, value});
        for (auto at = waiting_.lower_bound({counter, 0}); at != last;)
            make_due(waiting_.extract(at++));
    }

    [[nodiscard]] bool any_due() const noexcept { return !due_.empty(); }

    bool run() noexcept {
        if (std::exchange(running_, true))
            return false; // this call comes from work that run() has started
        bool moved = false;
        for (auto at = due_.begin(); at != due_.end();) {
            const Work &work = at->second;
            // Each owner's work starts in order, but a failure waits for nothing.
            const bool waits =
                work.error == 0 && std::any_of(due_.begin(), at, [&](const auto &earlier) {
                    return earlier.second.owner == work.owner;
                });
            const bool started = !waits && work.start(work.error);
            at = started ? due_.erase(at) : std::next(at);
            moved |= started;
        }
        running_ = false;
        return moved;
    }

    // Removes and returns the work for which matches(counter, work) holds. The counter is null for
    // work that is already due.
    Queue take(auto &&matches) noexcept {
        Queue taken;
        for (Queue *queue : {&waiting_, &due_})
            for (auto at = queue->begin(); at != queue->end();)
                if (const auto here = at++; matches(here->first.first, here->second))
                    taken.insert(queue->extract(here));
        return taken;
    }

    // Has the next run() report this work as failed.
    void fail(Queue taken, int error) noexcept {
        while (!taken.empty()) {
            taken.begin()->second.error = error;
            make_due(taken.extract(taken.begin()));
        }
    }

private:
    void make_due(Queue::node_type work) noexcept {
        work.key() = {};
        due_.insert(std::move(work));
    }

    Queue waiting_;
    Queue due_;
    bool running_ = false;
};

} // namespace softhfi::coll
