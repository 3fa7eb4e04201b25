#include "prov/clients/verbs/receive_queue.hpp"

#include "prov/clients/verbs/responder.hpp"

#include <algorithm>

namespace softhfi::verbs {

ReceiveQueue::ReceiveQueue(const ibv_pd &protection, uint32_t most_receives, uint32_t most_sges)
    : domain(protection), depth(most_receives), sges(std::max(most_sges, 1U)) {
    require(depth <= limits::shared_queue_depth && sges <= limits::sges, EINVAL,
            "the receive queue is larger than the device allows");
    entries_.resize(depth);
    lists_.resize(size_t{depth} * sges);
}

void ReceiveQueue::post(const ibv_recv_wr &request) {
    const auto length = static_cast<size_t>(request.num_sge);
    require(length <= sges, EINVAL, "the receive has more entries than max_recv_sge");
    require(count_ < depth, ENOMEM, "the receive queue is full");
    const uint32_t end = first_ + count_++;
    const size_t place = end < depth ? end : end - depth;
    entries_[place] = {request.wr_id, length};
    std::copy_n(request.sg_list, length, &lists_[place * sges]);
}

void ReceiveQueue::take(Receive &receive) {
    receive.id = entries_[first_].id;
    receive.count = entries_[first_].count;
    std::copy_n(&lists_[size_t{first_} * sges], receive.count, receive.sges.begin());
    first_ = first_ + 1 < depth ? first_ + 1 : 0;
    --count_;
}

void ReceiveQueue::add_starved(Responder &responder) {
    if (std::ranges::count(starved_, &responder) == 0)
        starved_.push_back(&responder);
}

void ReceiveQueue::feed() {
    while (!starved_.empty() && !empty()) {
        Responder &responder = *starved_.front();
        starved_.pop_front();
        responder.resume();
        responder.acknowledge();
    }
}

SharedReceiveQueue::SharedReceiveQueue(ProtectionDomain &protection,
                                       const ibv_srq_init_attr &attributes)
    : ibv_srq{protection.context, attributes.srq_context, &protection},
      ReceiveQueue(protection, attributes.attr.max_wr, attributes.attr.max_sge),
      protection_(&protection) {
    require(depth > 0, EINVAL, "a shared receive queue needs at least one entry");
}

void SharedReceiveQueue::take(Receive &receive) {
    ReceiveQueue::take(receive);
    if (count() < limit_) {
        limit_ = 0;
        Context::of(context).raise(*this, {{.srq = this}, IBV_EVENT_SRQ_LIMIT_REACHED});
    }
}

void SharedReceiveQueue::modify(const ibv_srq_attr &attributes, int mask) {
    require((mask & ~IBV_SRQ_LIMIT) == 0, EOPNOTSUPP, "a shared receive queue keeps its size");
    if (mask == 0)
        return;
    require(attributes.srq_limit <= depth, EINVAL, "the limit is above the queue's size");
    limit_ = attributes.srq_limit;
}

} // namespace softhfi::verbs
