#include "prov/wire/fabric/replay.hpp"

namespace softhfi::wire {

void Replay::cut() {
    const auto last = std::ranges::find(rest_, 1U, &packet::ComputeEntry::closes);
    stretch_ = {rest_.begin(), last == rest_.end() ? last : last + 1};
    rest_ = rest_.subspan(stretch_.size());
    searched_.clear();
}

std::optional<Time> Replay::next(uint32_t site, bool closes) {
    if (closes) {
        if (stretch_.empty() || stretch_.back().site != site || stretch_.back().closes == 0)
            return std::nullopt;
        const Time before(stretch_.back().ns);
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
