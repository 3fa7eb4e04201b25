// The verbs for completion queues and channels, shared receive queues and queue pairs.
#include "prov/clients/verbs/entry.hpp"
#include "prov/clients/verbs/queue_pair.hpp"

namespace softhfi::verbs {
namespace {

ibv_cq_ex *create_cq(ibv_context *handle, ibv_cq_init_attr_ex *attributes) {
    return verb(handle, [&](Context &context) {
        return context.make<CompletionQueue>(context, *attributes);
    });
}

ibv_qp *create_qp(ibv_context *handle, ibv_qp_init_attr_ex *attributes) {
    return verb(handle, [&](Context &context) {
        check_creation(*handle, *attributes);
        QueuePair &pair = *context.make<QueuePair>(context, *attributes);
        attributes->cap = pair.capacities();
        return &pair.qp_base;
    });
}

int poll_cq(ibv_cq *cq, int room, ibv_wc *completions) {
    int count = 0;
    const int error = verb(
        cq->context,
        [&](Context &) {
            count = CompletionQueue::of(cq)->poll(
                {completions, static_cast<size_t>(std::max(room, 0))});
        },
        polling_verb);
    return error != 0 ? -error : count;
}

// Posts a list's requests up to the first that is refused.
template <class Request>
int post_list(ibv_context *handle, Request *next, Request **refused, auto &&post) {
    const int error = verb(
        handle,
        [&](Context &) {
            for (; next != nullptr; next = next->next)
                post(*next);
        },
        posting_verb);
    if (error != 0 && refused != nullptr)
        *refused = next;
    return error;
}

int post_send(ibv_qp *qp, ibv_send_wr *list, ibv_send_wr **refused) {
    return post_list(qp->context, list, refused, [&](const ibv_send_wr &request) {
        QueuePair &pair = QueuePair::of(qp);
        pair.check_send(request, 0);
        pair.requester.queue.push(request);
        pair.start_sends();
    });
}

int post_recv(ibv_qp *qp, ibv_recv_wr *list, ibv_recv_wr **refused) {
    return post_list(qp->context, list, refused,
                     [&](const ibv_recv_wr &request) { QueuePair::of(qp).post_receive(request); });
}

int post_srq_recv(ibv_srq *srq, ibv_recv_wr *list, ibv_recv_wr **refused) {
    return post_list(srq->context, list, refused, [&](const ibv_recv_wr &request) {
        SharedReceiveQueue &queue = *static_cast<SharedReceiveQueue *>(srq);
        queue.post(request);
        queue.feed();
    });
}

// As in libibverbs, destroying an object waits until each of its events that the program has taken
// is acknowledged. Another thread may do that, so the wait is without the lock.
int destroy_when_acknowledged(ibv_context *handle, Object &object, auto &&silence, auto &&await) {
    const int error = verb(handle, [&](Context &context) {
        require(object.users == 0, EBUSY, "a queue pair still needs this queue");
        silence();
        context.discard_events(object);
    });
    if (error != 0)
        return error;
    await();
    return verb(handle, [&](Context &context) { context.destroy(object); });
}

} // namespace

void offer_queues(Context &context) noexcept {
    context.create_cq_ex = create_cq;
    context.create_qp_ex = create_qp;
    ibv_context_ops &calls = context.context.ops;
    calls.poll_cq = poll_cq;
    calls.post_send = post_send;
    calls.post_recv = post_recv;
    calls.post_srq_recv = post_srq_recv;
    calls.req_notify_cq = [](ibv_cq *cq, int solicited_only) {
        return verb(cq->context,
                    [&](Context &) { CompletionQueue::of(cq)->arm(solicited_only != 0); });
    };
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED ibv_comp_channel *ibv_create_comp_channel(ibv_context *handle) {
    PASS_ON_UNLESS_OURS(handle, ibv_create_comp_channel, handle);
    return verb(handle, [&](Context &context) { return context.make<CompletionChannel>(*handle); });
}

EXPORTED int ibv_destroy_comp_channel(ibv_comp_channel *channel) {
    PASS_ON_UNLESS_OURS(channel->context, ibv_destroy_comp_channel, channel);
    return verb(channel->context, [&](Context &context) {
        context.destroy(*static_cast<CompletionChannel *>(channel));
    });
}

EXPORTED int ibv_get_cq_event(ibv_comp_channel *channel, ibv_cq **cq, void **cq_context) {
    PASS_ON_UNLESS_OURS(channel->context, ibv_get_cq_event, channel, cq, cq_context);
    auto &events = static_cast<CompletionChannel *>(channel)->events;
    CompletionQueue *queue = nullptr;
    const auto take_event = [&](Context &) {
        if ((queue = events.pop().value_or(nullptr)) != nullptr)
            ++queue->notifications_given;
    };
    while (queue == nullptr)
        if (!events.wait() || verb(channel->context, take_event) != 0)
            return -1;
    *cq = ibv_cq_ex_to_cq(queue);
    *cq_context = queue->cq_context;
    return 0;
}

EXPORTED ibv_cq *ibv_create_cq(ibv_context *handle, int entries, void *cq_context,
                               ibv_comp_channel *channel, int vector) {
    PASS_ON_UNLESS_OURS(handle, ibv_create_cq, handle, entries, cq_context, channel, vector);
    ibv_cq_init_attr_ex attributes{static_cast<uint32_t>(entries), cq_context, channel,
                                   static_cast<uint32_t>(vector)};
    return ibv_cq_ex_to_cq(create_cq(handle, &attributes));
}

EXPORTED int ibv_resize_cq(ibv_cq *cq, int entries) {
    PASS_ON_UNLESS_OURS(cq->context, ibv_resize_cq, cq, entries);
    return verb(cq->context, [&](Context &) {
        CompletionQueue::of(cq)->resize(static_cast<uint32_t>(entries));
    });
}

EXPORTED int ibv_destroy_cq(ibv_cq *cq) {
    PASS_ON_UNLESS_OURS(cq->context, ibv_destroy_cq, cq);
    CompletionQueue &queue = *CompletionQueue::of(cq);
    return destroy_when_acknowledged(
        cq->context, queue, [&] { queue.discard_notifications(); },
        [&] {
            await_acknowledgements(queue, queue.comp_events_completed, queue.notifications_given);
            await_acknowledgements(queue, queue.async_events_completed, queue.events_given);
        });
}

EXPORTED ibv_srq *ibv_create_srq(ibv_pd *pd, ibv_srq_init_attr *attributes) {
    PASS_ON_UNLESS_OURS(pd->context, ibv_create_srq, pd, attributes);
    return verb(pd->context, [&](Context &context) {
        auto *const queue =
            context.make<SharedReceiveQueue>(*static_cast<ProtectionDomain *>(pd), *attributes);
        attributes->attr.max_sge = queue->sges;
        return queue;
    });
}

EXPORTED int ibv_modify_srq(ibv_srq *srq, ibv_srq_attr *attributes, int mask) {
    PASS_ON_UNLESS_OURS(srq->context, ibv_modify_srq, srq, attributes, mask);
    return verb(srq->context, [&](Context &) {
        static_cast<SharedReceiveQueue *>(srq)->modify(*attributes, mask);
    });
}

EXPORTED int ibv_query_srq(ibv_srq *srq, ibv_srq_attr *attributes) {
    PASS_ON_UNLESS_OURS(srq->context, ibv_query_srq, srq, attributes);
    return verb(srq->context, [&](Context &) {
        *attributes = static_cast<SharedReceiveQueue *>(srq)->attributes();
    });
}

EXPORTED int ibv_destroy_srq(ibv_srq *srq) {
    PASS_ON_UNLESS_OURS(srq->context, ibv_destroy_srq, srq);
    SharedReceiveQueue &queue = *static_cast<SharedReceiveQueue *>(srq);
    return destroy_when_acknowledged(
        srq->context, queue, [] {},
        [&] { await_acknowledgements(*srq, srq->events_completed, queue.events_given); });
}

EXPORTED ibv_qp *ibv_create_qp(ibv_pd *pd, ibv_qp_init_attr *attributes) {
    PASS_ON_UNLESS_OURS(pd->context, ibv_create_qp, pd, attributes);
    ibv_qp_init_attr_ex extended{attributes->qp_context, attributes->send_cq, attributes->recv_cq,
                                 attributes->srq,        attributes->cap,     attributes->qp_type,
                                 attributes->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
    ibv_qp *const qp = create_qp(pd->context, &extended);
    attributes->cap = extended.cap;
    return qp;
}

EXPORTED ibv_qp_ex *ibv_qp_to_qp_ex(ibv_qp *qp) {
    PASS_ON_UNLESS_OURS(qp->context, ibv_qp_to_qp_ex, qp);
    QueuePair &pair = QueuePair::of(qp);
    return pair.batch ? &pair : nullptr;
}

EXPORTED int ibv_modify_qp(ibv_qp *qp, ibv_qp_attr *attributes, int mask) {
    PASS_ON_UNLESS_OURS(qp->context, ibv_modify_qp, qp, attributes, mask);
    return verb(qp->context, [&](Context &) { QueuePair::of(qp).modify(*attributes, mask); });
}

EXPORTED int ibv_query_qp(ibv_qp *qp, ibv_qp_attr *attributes, int mask,
                          ibv_qp_init_attr *initial) {
    PASS_ON_UNLESS_OURS(qp->context, ibv_query_qp, qp, attributes, mask, initial);
    return verb(qp->context, [&](Context &) { QueuePair::of(qp).query(*attributes, *initial); });
}

// Only a message's end is stored in order, and this asks about all of it.
EXPORTED int ibv_query_qp_data_in_order(ibv_qp *qp, ibv_wr_opcode opcode, uint32_t flags) {
    PASS_ON_UNLESS_OURS(qp->context, ibv_query_qp_data_in_order, qp, opcode, flags);
    return 0;
}

EXPORTED int ibv_destroy_qp(ibv_qp *qp) {
    PASS_ON_UNLESS_OURS(qp->context, ibv_destroy_qp, qp);
    QueuePair &pair = QueuePair::of(qp);
    return destroy_when_acknowledged(
        qp->context, pair, [&] { pair.enter(IBV_QPS_RESET); },
        [&] { await_acknowledgements(*qp, qp->events_completed, pair.events_given); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace softhfi::verbs
