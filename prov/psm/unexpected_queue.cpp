#include "prov/psm/unexpected_queue.hpp"

#include <algorithm>

namespace softhfi::psm {

Message *UnexpectedQueue::search(const Pattern &pattern) {
    const auto wanted = [&](const Message &message) {
        return pattern.matches(message.envelope.tag, message.envelope.source);
    };
    auto message = order_.begin();
    for (unsigned seen = 0; seen < scan_limit && message != order_.end(); ++seen, ++message)
        if (wanted(*message))
            return &*message;
    if (message == order_.end())
        return nullptr;

    try {
        Index &index = index_for(Shape::of(pattern));
        for (const Message::Link &link :
             index.buckets[index.shape.hash(pattern.tag, pattern.source)])
            if (wanted(*link.message))
                return link.message;
    } catch (const std::bad_alloc &) { // the scan can go on without memory
        for (; message != order_.end(); ++message)
            if (wanted(*message))
                return &*message;
    }
    return nullptr;
}

UnexpectedQueue::Index &UnexpectedQueue::index_for(Shape shape) {
    auto *index = std::ranges::find(indexes_, shape, &Index::shape);
    if (index == indexes_.end())
        index = std::ranges::min_element(indexes_, {}, &Index::last_use);
    if (index->shape != shape || size_ > index->buckets.size()) {
        index->buckets.reset(2 * size_);
        index->shape = shape;
        index->hashed_until = 0;
    }
    index->last_use = ++uses_;

    const auto is_new = [&](const Message &message) {
        return message.stamp >= index->hashed_until;
    };
    for (auto at = order_.suffix(is_new); at != order_.end(); ++at) {
        Message &message = *at;
        Message::Link &link = message.links[static_cast<size_t>(index - indexes_.begin())];
        link.message = &message;
        index->buckets[shape.hash(message.envelope.tag, message.envelope.source)].push_back(link);
    }
    index->hashed_until = next_stamp_;
    return *index;
}

void UnexpectedQueue::remove(Message &message) noexcept {
    List<Message>::remove(message);
    --size_;
    for (size_t i = 0; i < indexes_.size(); ++i)
        if (message.stamp < indexes_[i].hashed_until)
            List<Message::Link>::remove(message.links[i]);
}

} // namespace softhfi::psm
