#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <utility>
#include <vector>

namespace softhfi::coll {

// An operation that waits for a counter.
struct Work {
    const void *owner;                   // the endpoint or counter that it acts on
    const void *name;                    // by which it can be cancelled
    std::function<bool()> start;         // false: try again later
    std::function<void(int error)> fail; // reports an operation as failed
};

// The triggered work of one domain. Work that falls due starts at the next run(), by threshold
// and then in the order of queueing, so that none starts in the middle of handling a packet.
class Triggers {
public:
    void add(const void *counter, uint64_t threshold, Work work) {
        waiting_.emplace(std::pair(counter, threshold), std::move(work));
    }

    void reached(const void *counter, uint64_t value) {
        if (waiting_.empty())
            return;
        const auto first = waiting_.lower_bound({counter, 0});
        const auto last = waiting_.upper_bound({counter, value});
        for (auto at = first; at != last; ++at)
            due_.push_back(std::move(at->second));
        waiting_.erase(first, last);
    }

    [[nodiscard]] bool any_due() const noexcept { return !due_.empty(); }

    bool run() {
        if (std::exchange(running_, true))
            return false; // this call comes from work that run() has started
        bool moved = false;
        std::vector<const void *> blocked; // each owner's work starts in order
        for (auto work = due_.begin(); work != due_.end();) {
            const bool waits = std::ranges::count(blocked, work->owner) != 0;
            if (!waits && work->start()) {
                work = due_.erase(work);
                moved = true;
                continue;
            }
            if (!waits)
                blocked.push_back(work->owner);
            ++work;
        }
        running_ = false;
        return moved;
    }

    // Drops the work for which matches(counter, work) holds, and returns how many items that was.
    // The counter is null for work that is already due.
    size_t drop(auto &&matches) {
        return std::erase_if(
                   waiting_,
                   [&](const auto &entry) { return matches(entry.first.first, entry.second); }) +
               std::erase_if(due_, [&](const Work &work) { return matches(nullptr, work); });
    }

    // Removes and returns the work for which wanted(work) holds.
    std::vector<Work> take(auto &&wanted) {
        std::vector<Work> taken;
        drop([&](const void *, const Work &work) {
            if (wanted(work))
                taken.push_back(work);
            return wanted(work);
        });
        return taken;
    }

private:
    std::multimap<std::pair<const void *, uint64_t>, Work> waiting_;
    std::list<Work> due_;
    bool running_ = false;
};

} // namespace softhfi::coll
