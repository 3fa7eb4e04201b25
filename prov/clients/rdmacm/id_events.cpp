#include "prov/clients/rdmacm/id.hpp"

#include <cstring>

namespace softhfi::rdmacm {

// The peer's numbers are given from this side's point of view.
Event Id::event_for(rdma_cm_event_type type, const Message &message) {
    Event made{{.id = this, .event = type}, this};
    const uint8_t size = private_bytes(message.kind, is_for_datagrams());
    std::memcpy(made.private_data.data(), &message.private_data, size);
    if (!is_for_datagrams())
        made.param.conn = {.private_data_len = size,
                           .responder_resources = message.initiator_depth,
                           .initiator_depth = message.responder_resources,
                           .flow_control = message.flow_control,
                           .retry_count = message.retry_count,
                           .rnr_retry_count = message.rnr_retry_count,
                           .srq = message.srq,
                           .qp_num = message.qp_num};
    else if (message.kind == Kind::reply)
        made.param.ud = {nullptr, size, path_.address(), message.qp_num, RDMA_UDP_QKEY};
    else
        made.param.ud = {.private_data_len = size};
    return made;
}

void Id::raise(const Event &raised) {
    if (is_quiet_)
        return;
    channel_->events.push(raised);
    manager.has_woken_program = true;
}

void Id::raise(rdma_cm_event_type type, int status) {
    raise({{.id = this, .event = type, .status = status}, this});
}

Event *Id::take_event(Channel &from) {
    auto taken = std::make_unique<Event>();
    while (const std::optional<Event> next = from.events.pop()) {
        *taken = *next;
        if (!taken->owner->prepare(*taken))
            continue;
        // Both kinds of parameter begin with these two members.
        if (taken->param.conn.private_data_len > 0)
            taken->param.conn.private_data = taken->private_data.data();
        ++taken->owner->unacknowledged_;
        return taken.release();
    }
    return nullptr;
}

// As in librdmacm, a queue pair changes state only within the program's own calls, so that the
// program may destroy it between them. False if the event is no longer to be given.
bool Id::prepare(Event &taken) {
    if (taken.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        std::unique_ptr<Id> passive(&of(taken.id));
        passive->context = context;
        passive->move_to(is_synchronous_ ? nullptr : channel);
        taken.id = passive.release();
    } else if (taken.event == RDMA_CM_EVENT_REJECTED) {
        fail_pair();
    } else if (taken.event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
        if (state_ != State::replied_to)
            return false; // The peer has gone since, and REJECTED comes next.
        if (qp == nullptr)
            return true;
        try {
            establish();
            taken.event = RDMA_CM_EVENT_ESTABLISHED;
        } catch (const Error &failure) {
            taken.event = RDMA_CM_EVENT_CONNECT_ERROR;
            taken.status = -verbs::errno_of(failure);
            fail_pair();
            reject(nullptr, 0);
        }
    }
    return true;
}

void Id::acknowledge(rdma_cm_event *given) noexcept {
    const std::unique_ptr<Event> done(static_cast<Event *>(given));
    --done->owner->unacknowledged_;
    done->owner->manager.acknowledged();
}

void Id::release_event() noexcept {
    if (event != nullptr)
        acknowledge(std::exchange(event, nullptr));
}

void Id::move_to(rdma_event_channel *destination) {
    verbs::require(destination != nullptr || !is_synchronous_, EINVAL,
                   "the id is already synchronous");
    std::shared_ptr<Channel> next =
        destination != nullptr ? manager.find(destination) : manager.make_channel();
    verbs::require(next != nullptr, EBADF, "the channel is not one of this process's");
    if (next == channel_)
        return;
    if (channel_)
        channel_->events.erase_if([&](const Event &queued) {
            if (queued.owner == this)
                next->events.push(queued);
            return queued.owner == this;
        });
    if (is_synchronous_) {
        release_event();
        manager.forget(channel);
    }
    channel_ = std::move(next);
    channel = channel_.get();
    is_synchronous_ = destination == nullptr;
    while (unacknowledged_ > 0)
        manager.await_acknowledgement();
}

void Id::quiesce() {
    is_quiet_ = true;
    channel_->events.erase_if([&](const Event &queued) {
        if (queued.listen_id == this)
            delete &of(queued.id);
        return queued.owner == this;
    });
    release_event();
    while (unacknowledged_ > 0)
        manager.await_acknowledgement();
}

} // namespace softhfi::rdmacm
