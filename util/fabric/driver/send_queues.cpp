#include "util/fabric/driver/send_queues.hpp"

#include <algorithm>

namespace softhfi::fabric {

void SendQueues::push(const packet::Header &header, Entry entry) {
    // A notice may say that all the expected packets have been sent.
    const bool fence = header.opcode() == packet::Opcode::notice;
    if (!header.expected() && !fence)
        return written_.push_back(std::move(entry));
    // A burst is for the peer that was added last.
    auto engine = !engines_.empty() && engines_.back().front().to == entry.to
                      ? std::prev(engines_.end())
                      : std::ranges::find(engines_, entry.to, [](const std::deque<Entry> &queue) {
                            return queue.front().to;
                        });
    if (fence) {
        entry.behind = engine != engines_.end() ? engine->size() : 0;
        fences_ += entry.behind > 0 ? 1 : 0;
        return written_.push_back(std::move(entry));
    }
    if (engine == engines_.end())
        engine = engines_.emplace(engines_.end());
    engine->push_back(std::move(entry));
}

const SendQueues::Entry &SendQueues::next(Ticks now) {
    const auto ready = [now](const std::deque<Entry> &queue) {
        return queue.empty() || queue.front().behind > 0 ? never
                                                         : std::max(now, queue.front().ready);
    };
    if ((written_is_next_ = ready(written_) == now))
        return written_.front();
    auto soonest = engines_.begin();
    for (auto engine = soonest; engine != engines_.end() && ready(*soonest) > now; ++engine)
        soonest = ready(*engine) < ready(*soonest) ? engine : soonest;
    if ((written_is_next_ = engines_.empty() || ready(written_) <= ready(*soonest)))
        return written_.front();
    engines_.splice(engines_.begin(), engines_, soonest);
    return soonest->front();
}

SendQueues::Entry SendQueues::pop() {
    const auto take_front = [](std::deque<Entry> &queue) {
        Entry front = std::move(queue.front());
        queue.pop_front();
        return front;
    };
    if (written_is_next_)
        return take_front(written_);
    std::deque<Entry> &engine = engines_.front();
    for (auto entry = written_.begin(); fences_ > 0 && entry != written_.end(); ++entry)
        if (entry->behind > 0 && entry->to == engine.front().to)
            fences_ -= --entry->behind == 0 ? 1 : 0;
    Entry leaving = take_front(engine);
    if (engine.empty())
        engines_.pop_front();
    else
        engines_.splice(engines_.end(), engines_, engines_.begin());
    return leaving;
}

} // namespace softhfi::fabric
