#pragma once

#include "prov/psm/buckets.hpp"

namespace softhfi::psm {

// Messages that await a receive, in the order of arrival.
//
// When a search goes deep, all of them are hashed by the bits that its pattern cares about. There
// are tables for a few shapes of pattern at once, and the one unused for longest makes way.
class UnexpectedQueue {
public:
    void push(Message &message) noexcept {
        message.stamp = next_stamp_++;
        order_.push_back(message);
        ++size_;
    }

    Message *find(const Pattern &pattern) { return size_ == 0 ? nullptr : search(pattern); }
    void remove(Message &message) noexcept;

    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
    List<Message> &all() noexcept { return order_; }

private:
    struct Index {
        Shape shape{};
        uint64_t hashed_until = 0;
        uint64_t last_use = 0;
        Buckets<Message::Link> buckets;
    };

    Message *search(const Pattern &pattern);
    Index &index_for(Shape shape);

    size_t size_ = 0;
    List<Message> order_;
    uint64_t next_stamp_ = 0;
    uint64_t uses_ = 0;
    std::array<Index, Message::index_count> indexes_;
};

} // namespace softhfi::psm
