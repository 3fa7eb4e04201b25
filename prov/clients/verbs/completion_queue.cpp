#include "prov/clients/verbs/completion_queue.hpp"

#include <bit>

namespace softhfi::verbs {

CompletionQueue::CompletionQueue(Context &owner, const ibv_cq_init_attr_ex &attributes)
    : ibv_cq_ex{&owner.context, attributes.channel, attributes.cq_context}, owner_(owner),
      channel_(static_cast<CompletionChannel *>(attributes.channel)) {
    require(attributes.comp_vector == 0, EINVAL, "there is one completion vector");
    require(!channel_ || channel_->context == context, EINVAL, "the channel is another context's");
    require((attributes.wc_flags & ~uint64_t{IBV_WC_STANDARD_FLAGS}) == 0, EOPNOTSUPP,
            "completions have only the standard fields");
    require((attributes.comp_mask & ~uint32_t{IBV_CQ_INIT_ATTR_MASK_FLAGS}) == 0 &&
                (attributes.comp_mask == 0 ||
                 (attributes.flags & ~uint32_t{IBV_CREATE_CQ_ATTR_SINGLE_THREADED}) == 0),
            EOPNOTSUPP, "a completion queue has no parent domain, and cannot ignore an overrun");
    resize(attributes.cqe);
    offer_extended_calls();
    if (channel_)
        ++channel_->refcnt;
}

CompletionQueue::~CompletionQueue() {
    disarm();
    discard_notifications();
    if (channel_)
        --channel_->refcnt;
}

void CompletionQueue::resize(uint32_t entries) {
    require(entries >= 1 && entries <= limits::completions, EINVAL,
            "the completion queue's size is outside the limits");
    require(entries >= count_, EINVAL, "the completion queue holds more than that");
    const uint32_t size = std::bit_ceil(entries + 1);
    auto ring = std::make_unique_for_overwrite<Entry[]>(size);
    for (size_t i = 0; i < count_; ++i)
        ring[i] = at(i);
    ring_ = std::move(ring);
    first_ = 0;
    cqe = static_cast<int>(size - 1);
}

void CompletionQueue::arm(bool solicited_only) noexcept {
    if (!channel_)
        return;
    if (armed_ == Armed::no)
        owner_.device().thread.queue_armed();
    armed_ = std::max(armed_, solicited_only ? Armed::for_solicited : Armed::for_any);
}

void CompletionQueue::disarm() noexcept {
    if (std::exchange(armed_, Armed::no) != Armed::no)
        owner_.device().thread.queue_disarmed();
}

bool CompletionQueue::push(const ibv_wc &completion, bool solicited, Release release) {
    if (has_overrun_ || count_ == static_cast<size_t>(cqe)) [[unlikely]] {
        if (!std::exchange(has_overrun_, true))
            owner_.raise(*this, {{.cq = ibv_cq_ex_to_cq(this)}, IBV_EVENT_CQ_ERR});
        return false;
    }
    at(count_++) = {completion, release};
    if (armed_ == Armed::for_any ||
        (armed_ == Armed::for_solicited && (solicited || completion.status != IBV_WC_SUCCESS))) {
        disarm();
        channel_->events.push(this);
        owner_.device().has_woken_program = true;
    }
    return true;
}

int CompletionQueue::poll(std::span<ibv_wc> completions) {
    if (count_ == 0) {
        require(!has_overrun_, EOVERFLOW, "the completion queue has overrun");
        owner_.device().poll();
    }
    const size_t count = std::min(count_, completions.size());
    for (size_t i = 0; i < count; ++i) {
        const auto &[completion, release] = at(i);
        completions[i] = completion;
        if (release.count != nullptr)
            *release.count = release.value;
    }
    count_ -= count;
    first_ = count_ == 0 ? 0 : first_ + count; // Going back to the start keeps the cache warm.
    return static_cast<int>(count);
}

void CompletionQueue::forget(const uint64_t &count) noexcept {
    for (size_t i = 0; i < count_; ++i)
        if (at(i).release.count == &count)
            at(i).release = {};
}

void CompletionQueue::discard_notifications() {
    if (channel_)
        channel_->events.erase_if([&](const CompletionQueue *queue) { return queue == this; });
}

// Makes the next completion the current one.
int CompletionQueue::advance() {
    int count = 0;
    if (const int error =
            verb(context, [&](Context &) { count = poll({&current_, 1}); }, polling_verb))
        return error;
    status = current_.status;
    wr_id = current_.wr_id;
    return count == 0 ? ENOENT : 0;
}

void CompletionQueue::offer_extended_calls() noexcept {
    static constexpr auto self = [](ibv_cq_ex *queue) -> CompletionQueue & {
        return *static_cast<CompletionQueue *>(queue);
    };
    start_poll = [](ibv_cq_ex *queue, ibv_poll_cq_attr *attributes) {
        if (attributes != nullptr && attributes->comp_mask != 0)
            return EINVAL;
        std::unique_lock held(self(queue).polling_);
        const int error = self(queue).advance();
        if (error == 0)
            held.release();
        return error;
    };
    next_poll = [](ibv_cq_ex *queue) { return self(queue).advance(); };
    end_poll = [](ibv_cq_ex *queue) { self(queue).polling_.unlock(); };
    read_opcode = [](ibv_cq_ex *queue) { return self(queue).current_.opcode; };
    read_vendor_err = [](ibv_cq_ex *queue) { return self(queue).current_.vendor_err; };
    read_byte_len = [](ibv_cq_ex *queue) { return self(queue).current_.byte_len; };
    read_imm_data = [](ibv_cq_ex *queue) { return self(queue).current_.imm_data; };
    read_qp_num = [](ibv_cq_ex *queue) { return self(queue).current_.qp_num; };
    read_src_qp = [](ibv_cq_ex *queue) { return self(queue).current_.src_qp; };
    read_wc_flags = [](ibv_cq_ex *queue) { return self(queue).current_.wc_flags; };
    read_slid = [](ibv_cq_ex *queue) -> uint32_t { return self(queue).current_.slid; };
    read_sl = [](ibv_cq_ex *queue) { return self(queue).current_.sl; };
    read_dlid_path_bits = [](ibv_cq_ex *queue) { return self(queue).current_.dlid_path_bits; };
}

} // namespace softhfi::verbs
