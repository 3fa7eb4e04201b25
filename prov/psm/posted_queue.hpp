#pragma once

#include "prov/psm/buckets.hpp"
#include "prov/psm/request.hpp"

namespace softhfi::psm {

// Receives that await a message, in the order of posting.
//
// When a search goes deep, all of them are hashed by the bits that they care about. A message is
// then looked up once for each shape of pattern in use, and the oldest candidate wins.
class PostedQueue {
public:
    static Pattern pattern(const Request &request) noexcept {
        return {request.entry.tag, request.ignore, request.peer};
    }

    void push(Request &request) noexcept {
        request.stamp = next_stamp_++;
        order_.push_back(request);
    }

    // It may miss a receive that find() would give. Unless the queue has been hashed, it looks only
    // at the oldest few, since a program often keeps a receive or two posted for rare messages
    // while later ones come and go.
    Request *find_quickly(uint64_t tag, uint64_t source) noexcept {
        if (hashed_ > 0) [[unlikely]]
            return find(tag, source);
        auto request = order_.begin();
        for (unsigned seen = 0; seen < 3 && request != order_.end(); ++seen, ++request)
            if (pattern(*request).matches(tag, source))
                return &*request;
        return nullptr;
    }

    Request *find(uint64_t tag, uint64_t source) noexcept {
        if (order_.empty())
            return nullptr;
        return pattern(order_.front()).matches(tag, source) ? &order_.front() : search(tag, source);
    }

    void remove(Request &request) noexcept {
        List<Request>::remove(request);
        if (request.stamp < hashed_until_) [[unlikely]]
            unhash(request);
    }

    List<Request> &all() noexcept { return order_; }

private:
    struct Use {
        Shape shape;
        size_t count;
    };

    Request *search(uint64_t tag, uint64_t source) noexcept;
    List<Request>::Iterator make_room();
    void hash_newcomers();
    void unhash(Request &request) noexcept;

    List<Request> order_;
    uint64_t next_stamp_ = 0;
    uint64_t hashed_until_ = 0;
    size_t hashed_ = 0;
    std::vector<Use> shapes_;
    Buckets<Request, InBucket> buckets_;
};

} // namespace softhfi::psm
