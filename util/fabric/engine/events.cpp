#include "util/fabric/engine/events.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <span>

namespace softhfi::fabric {

Ticks Events::next() const noexcept {
    return std::min(others_.empty() ? never : others_.top().at,
                    open_.empty() ? next_bucket() : open_.back().at);
}

Ticks Events::next_bucket() const noexcept {
    if (in_wheel_ == 0)
        return never;
    for (int64_t bucket = opened_ + 1;; bucket = (bucket | 63) + 1)
        if (const uint64_t later = filled_[bucket % buckets / 64] >> bucket % 64)
            return Ticks((bucket + std::countr_zero(later)) * bucket_ticks);
}

void Events::schedule(Ticks at, EventOrder order, Handler &handler) {
    assert(at >= now_);
    if (in_wheel_ == 0)
        opened_ = std::max(opened_, now_.count() / bucket_ticks);
    const int64_t bucket = at.count() / bucket_ticks;
    if (bucket <= opened_ || bucket - opened_ >= int64_t{buckets}) {
        others_.push({at, order, &handler});
        return;
    }
    std::vector<Event> &events = wheel_[bucket % buckets];
    if (events.empty()) {
        filled_[bucket % buckets / 64] |= uint64_t{1} << bucket % 64;
        ++in_wheel_;
        if (!spare_buckets_.empty()) {
            events = std::move(spare_buckets_.back());
            spare_buckets_.pop_back();
        }
    }
    events.emplace_back(at, order, &handler);
}

void Events::open_bucket(Ticks start) {
    opened_ = start.count() / bucket_ticks;
    filled_[opened_ % buckets / 64] &= ~(uint64_t{1} << opened_ % 64);
    --in_wheel_;
    spare_buckets_.push_back(std::exchange(open_, std::exchange(wheel_[opened_ % buckets], {})));
    const std::vector<Event> &following = wheel_[(opened_ + 1) % buckets];
    prefetch_lines(following.data(), following.size() * sizeof(Event) / 64 + 1);
    std::sort(open_.begin(), open_.end());
    not_prefetched_ = open_.size();
}

void Events::prefetch_batch() noexcept {
    constexpr size_t least = 4;
    constexpr size_t most = 64;
    const auto batch = std::span(open_).last(std::min(open_.size(), most));
    not_prefetched_ -= batch.size();
    if (batch.size() < least)
        return;
    for (const Event &event : batch)
        prefetch_lines(event.handler, 2);
    for (unsigned depth = 0; depth < Handler::depths; ++depth)
        for (const Event &event : batch)
            event.handler->prefetch(depth);
}

void Events::call(Ticks at, Phase phase, std::function<void()> action) {
    Call &call = calls_.take();
    call.events = this;
    call.action = std::move(action);
    schedule(at, static_cast<EventOrder>(phase) << 60 | ++calls_made_, call);
}

void Events::Call::fire() {
    std::exchange(action, nullptr)();
    events->calls_.give_back(*this);
}

bool Events::step(Ticks limit) {
    if (open_.empty() && in_wheel_ > 0) {
        const Ticks start = next_bucket();
        if (start <= limit && (others_.empty() || start <= others_.top().at))
            open_bucket(start);
    }
    const bool from_wheel = !open_.empty() && (others_.empty() || others_.top() < open_.back());
    if (!from_wheel && others_.empty())
        return false;
    const Event event = from_wheel ? open_.back() : others_.top();
    if (event.at > limit)
        return false;
    if (from_wheel && open_.size() == not_prefetched_)
        prefetch_batch();
    from_wheel ? open_.pop_back() : others_.pop();
    now_ = event.at;
    event.handler->fire();
    return true;
}

void Events::run_until(Ticks limit) {
    while (step(limit)) {
    }
    now_ = std::max(now_, limit);
}

} // namespace softhfi::fabric
