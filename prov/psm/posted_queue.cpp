#include "prov/psm/posted_queue.hpp"

#include <algorithm>

namespace softhfi::psm {

Request *PostedQueue::search(uint64_t tag, uint64_t source) noexcept {
    if (hashed_ == 0) {
        auto request = order_.begin();
        for (unsigned seen = 0; seen < scan_limit && request != order_.end(); ++seen, ++request)
            if (pattern(*request).matches(tag, source))
                return &*request;
        if (request == order_.end())
            return nullptr;
    }
    try {
        if (hashed_until_ != next_stamp_)
            hash_newcomers();
    } catch (const std::bad_alloc &) { // a scan needs no memory
        for (Request &request : order_)
            if (pattern(request).matches(tag, source))
                return &request;
        return nullptr;
    }

    Request *oldest = nullptr;
    for (const Use &use : shapes_) {
        for (Request &request : buckets_[use.shape.hash(tag, source)]) {
            if (!pattern(request).matches(tag, source))
                continue;
            if (oldest == nullptr || request.stamp < oldest->stamp)
                oldest = &request;
            break;
        }
    }
    return oldest;
}

// Returns the oldest receive that is not hashed, once there are buckets enough for all.
List<Request>::Iterator PostedQueue::make_room() {
    if (hashed_ == 0 && next_stamp_ - order_.front().stamp <= buckets_.size())
        return order_.begin(); // the stamps bound their number, so they need no counting
    size_t total = hashed_;
    const auto first = order_.suffix(
        [&](const Request &request) { return request.stamp >= hashed_until_ && ++total > 0; });
    if (total <= buckets_.size())
        return first;
    buckets_.reset(2 * total);
    shapes_.clear();
    hashed_ = hashed_until_ = 0;
    return order_.begin();
}

void PostedQueue::hash_newcomers() {
    for (auto at = make_room(); at != order_.end(); ++at) {
        Request &request = *at;
        const Shape shape = Shape::of(pattern(request));
        const auto use = std::ranges::find(shapes_, shape, &Use::shape);
        ++(use != shapes_.end() ? *use : shapes_.emplace_back(Use{shape, 0})).count;
        buckets_[shape.hash(request.entry.tag, request.peer)].push_back(request);
        ++hashed_;
        hashed_until_ = request.stamp + 1;
    }
    hashed_until_ = next_stamp_;
}

void PostedQueue::unhash(Request &request) noexcept {
    List<Request, InBucket>::remove(request);
    --hashed_;
    const auto use = std::ranges::find(shapes_, Shape::of(pattern(request)), &Use::shape);
    if (--use->count == 0)
        shapes_.erase(use);
}

} // namespace softhfi::psm
