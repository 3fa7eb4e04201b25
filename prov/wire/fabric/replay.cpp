#include "prov/wire/fabric/replay.hpp"

namespace softhfi::wire {

void Replay::cut() {
    const auto last = std::ranges::find(rest_, 1U, &packet::ComputeEntry::closes);
    stretch_ = {rest_.begin(), last == rest_.end() ? last : last + 1};
    rest_ = rest_.subspan(stretch_.size());
    searched_.clear();
}

// The median tells work from polling, in which an interrupt makes a long gap now and then.
Time Replay::unvisited_work() {
    constexpr Time least_work = std::chrono::nanoseconds(500);
    Time sum{};
    ptrdiff_t majority = 0;
    for (size_t at = 0; at + 1 < stretch_.size(); ++at) {
        const auto searched = searched_.find(stretch_[at].site);
        if (searched != searched_.end() && at < searched->second)
            continue;
        const Time gap(stretch_[at].ns);
        sum += gap;
        majority += gap >= least_work ? 1 : -1;
    }
    const bool work = sum > Time{} && majority >= 0;
    carried_ |= work;
    return work ? sum : Time{};
}

std::optional<Time> Replay::next(uint32_t site, bool closes) {
    if (closes) {
        if (stretch_.empty() || stretch_.back().site != site || stretch_.back().closes == 0)
            return std::nullopt;
        const Time before = Time(stretch_.back().ns) + unvisited_work();
        cut();
        return before;
    }
    for (size_t &at = searched_[site]; at < stretch_.size();)
        if (const packet::ComputeEntry &entry = stretch_[at++];
            entry.site == site && entry.closes == 0)
            return Time(entry.ns);
    return Time{};
}

} // namespace softhfi::wire
