#include "prov/ofi/calls.hpp"

namespace softhfi::ofi {
namespace {

Counter *counter_in(const Domain &domain, fid_cntr *given) {
    Counter *counter = given != nullptr ? as<Counter>(&given->fid) : nullptr;
    require(given == nullptr || (counter != nullptr && counter->domain.get() == &domain), FI_EINVAL,
            "that is not a counter of this domain");
    return counter;
}

Endpoint &endpoint_in(const Domain &domain, fid_ep *given) {
    Endpoint *endpoint = given != nullptr ? as<Endpoint>(&given->fid) : nullptr;
    require(endpoint != nullptr && endpoint->domain.get() == &domain, FI_EINVAL,
            "that is not an endpoint of this domain");
    return *endpoint;
}

void queue_counter_change(Domain &domain, const fi_deferred_work &work, const Deferral &deferral) {
    Counter *target = counter_in(domain, work.op.cntr->cntr);
    require(target != nullptr && deferral.completion == nullptr, FI_EINVAL,
            "a change of a counter needs that counter, and no completion counter");
    const GateLock lock(domain.gate);
    const auto change = [target, value = work.op.cntr->value,
                         adds = work.op_type == FI_OP_CNTR_ADD](int /*error*/) {
        target->change(&Counter::Values::successes, value, adds);
        return true;
    };
    deferral.trigger->defer(work.threshold, {target, &work, change});
    domain.progress();
}

void queue_work(Domain &domain, const fi_deferred_work &work) {
    const Deferral deferral{counter_in(domain, work.triggering_cntr), work.threshold, &work,
                            counter_in(domain, work.completion_cntr)};
    require(deferral.trigger != nullptr && work.op.msg != nullptr, FI_EINVAL,
            "deferred work needs a trigger and an operation");
    const auto &op = work.op;
    const auto on = [&](const auto *operation) -> Endpoint & {
        return endpoint_in(domain, operation->ep);
    };
    switch (work.op_type) {
    case FI_OP_RECV:
        receive_message(on(op.msg), as_tagged(op.msg->msg), FI_MSG, op.msg->flags, &deferral);
        break;
    case FI_OP_SEND:
        send_message(on(op.msg), as_tagged(op.msg->msg), FI_MSG, op.msg->flags, &deferral);
        break;
    case FI_OP_TRECV:
        receive_message(on(op.tagged), op.tagged->msg, FI_TAGGED, op.tagged->flags, &deferral);
        break;
    case FI_OP_TSEND:
        send_message(on(op.tagged), op.tagged->msg, FI_TAGGED, op.tagged->flags, &deferral);
        break;
    case FI_OP_READ:
    case FI_OP_WRITE:
        post_rma(on(op.rma), op.rma->msg,
                 work.op_type == FI_OP_READ ? Endpoint::read : Endpoint::write, op.rma->flags,
                 &deferral);
        break;
    case FI_OP_ATOMIC:
        post_atomic(on(op.atomic), {op.atomic->msg}, op.atomic->flags, &deferral);
        break;
    case FI_OP_FETCH_ATOMIC:
        post_atomic(on(op.fetch_atomic),
                    {op.fetch_atomic->msg, Form::fetch, op.fetch_atomic->fetch},
                    op.fetch_atomic->flags, &deferral);
        break;
    case FI_OP_COMPARE_ATOMIC:
        post_atomic(on(op.compare_atomic),
                    {op.compare_atomic->msg, Form::compare, op.compare_atomic->fetch,
                     op.compare_atomic->compare},
                    op.compare_atomic->flags, &deferral);
        break;
    case FI_OP_CNTR_SET:
    case FI_OP_CNTR_ADD:
        queue_counter_change(domain, work, deferral);
        break;
    default:
        Object::refuse();
    }
}

} // namespace

void control_work(Domain &domain, int command, void *argument) {
    const auto *work = static_cast<const fi_deferred_work *>(argument);
    require(work != nullptr || command == FI_FLUSH_WORK, FI_EINVAL, "there is no deferred work");
    if (command == FI_QUEUE_WORK)
        return queue_work(domain, *work);
    const GateLock lock(domain.gate);
    if (command == FI_CANCEL_WORK) {
        const auto is_named = [&](const void *, const coll::Work &each) {
            return each.name == work;
        };
        require(!domain.triggers.take(is_named).empty(), FI_ENOENT, "");
        return;
    }
    const Counter *only = work != nullptr ? counter_in(domain, work->triggering_cntr) : nullptr;
    domain.triggers.take([&](const void *counter, const coll::Work &) {
        return only == nullptr || counter == only;
    });
}

} // namespace softhfi::ofi
