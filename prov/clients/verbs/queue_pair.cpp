#include "prov/clients/verbs/queue_pair.hpp"

#include "prov/clients/verbs/transitions.hpp"

#include <cstdio>

namespace softhfi::verbs {

void check_creation(const ibv_context &context, const ibv_qp_init_attr_ex &attributes) {
    constexpr uint32_t known =
        IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | IBV_QP_INIT_ATTR_CREATE_FLAGS;
    require(attributes.qp_type == IBV_QPT_RC || attributes.qp_type == IBV_QPT_UD, EOPNOTSUPP,
            "queue pairs are RC or UD");
    require((attributes.comp_mask & ~known) == 0 &&
                ((attributes.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) == 0 ||
                 attributes.create_flags == 0),
            EOPNOTSUPP, "the queue pair has an attribute that the device lacks");
    const auto is_ours = [&](const auto *object) {
        return object != nullptr && object->context == &context;
    };
    require((attributes.comp_mask & IBV_QP_INIT_ATTR_PD) != 0 && is_ours(attributes.pd) &&
                is_ours(attributes.send_cq) && is_ours(attributes.recv_cq) &&
                (attributes.srq == nullptr || is_ours(attributes.srq)),
            EINVAL, "a queue pair needs a protection domain and two queues of its own context");
}

QueuePair::QueuePair(Context &owner, const ibv_qp_init_attr_ex &attributes)
    : ibv_qp_ex{{.context = &owner.context,
                 .qp_context = attributes.qp_context,
                 .pd = attributes.pd,
                 .send_cq = attributes.send_cq,
                 .recv_cq = attributes.recv_cq,
                 .srq = attributes.srq,
                 .qp_type = attributes.qp_type}},
      device(owner.device()), requester(*this, attributes), responder(*this, attributes),
      domain_(static_cast<ProtectionDomain *>(attributes.pd)) {
    if ((attributes.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0)
        batch.emplace(*this, attributes.send_ops_flags);
    qp_base.handle = qp_base.qp_num = device.add(*this);
}

QueuePair::~QueuePair() {
    try {
        enter(IBV_QPS_RESET);
    } catch (const std::exception &failure) {
        explain(failure.what());
    }
    device.remove(*this);
}

void QueuePair::modify(const ibv_qp_attr &values, int mask) {
    const ibv_qp_state next = (mask & IBV_QP_STATE) != 0 ? values.qp_state : state();
    check_transition(qp_base.qp_type, state(), next, values, mask);
    if (next == IBV_QPS_ERR)
        requester.take_verdicts();
    if ((mask & IBV_QP_AV) != 0)
        route = device.port.route_to(host_at(values.ah_attr, device.port.host()),
                                     (mask & IBV_QP_DEST_QPN) != 0 ? values.dest_qp_num
                                                                   : settings.dest_qp_num);
    assign(settings, values, mask);
    if ((mask & IBV_QP_RQ_PSN) != 0)
        responder.start(settings.rq_psn);
    if (next != state())
        reports_drained_ =
            (mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) != 0 && values.en_sqd_async_notify != 0;
    enter(next);
    qp_base.state = next;
}

void QueuePair::enter(ibv_qp_state next) {
    settings.qp_state = next;
    if (next == IBV_QPS_RESET) {
        requester.reset();
        responder.reset();
        settings = {};
        has_overrun_ = false;
        return;
    }
    start_sends();
    if (next == IBV_QPS_ERR)
        responder.flush();
    report_if_drained();
}

ibv_qp_cap QueuePair::capacities() const noexcept {
    const SendQueue &sends = requester.queue;
    const bool shares = qp_base.srq != nullptr;
    return {sends.depth, shares ? 0 : responder.receives.depth, sends.sges,
            shares ? 0 : responder.receives.sges, sends.inline_bytes};
}

void QueuePair::query(ibv_qp_attr &values, ibv_qp_init_attr &initial) noexcept {
    values = settings;
    qp_base.state = values.cur_qp_state = state();
    values.cap = capacities();
    values.sq_draining = state() == IBV_QPS_SQD && !requester.is_drained() ? 1 : 0;
    initial = {qp_base.qp_context,
               qp_base.send_cq,
               qp_base.recv_cq,
               qp_base.srq,
               values.cap,
               qp_base.qp_type,
               requester.queue.signals_all ? 1 : 0};
}

void QueuePair::check_send(const ibv_send_wr &request, size_t ahead) const {
    require(state() >= IBV_QPS_RTS, EINVAL, "the queue pair is not ready to send");
    requester.queue.check(request, ahead);
}

void QueuePair::start_sends() {
    if (state() == IBV_QPS_ERR || state() == IBV_QPS_SQE) [[unlikely]]
        requester.flush();
    else
        requester.send_what_is_ready();
}

void QueuePair::post_receive(const ibv_recv_wr &request) {
    require(qp_base.srq == nullptr, EINVAL, "the queue pair has a shared receive queue");
    require(state() != IBV_QPS_RESET, EINVAL, "the queue pair is in the RESET state");
    responder.receives.post(request);
    if (state() == IBV_QPS_ERR) [[unlikely]]
        responder.flush();
    else
        responder.receives.feed();
}

void QueuePair::receive(Envelope envelope, Bytes body) {
    if (is_reliable() == (envelope.kind == Kind::datagram)) [[unlikely]]
        return;
    if (envelope.kind <= Kind::fetch_add)
        responder.receive_request(envelope, body);
    else if (envelope.kind <= Kind::lost)
        requester.receive(envelope, body);
    else if (envelope.kind == Kind::withdrawal)
        responder.drop_waiting();
    else if (envelope.kind == Kind::datagram)
        responder.receive_datagram(envelope, body);
}

void QueuePair::run_timers(Clock::time_point now) {
    if (std::exchange(has_overrun_, false) && state() != IBV_QPS_ERR) {
        raise(IBV_EVENT_QP_FATAL);
        enter(IBV_QPS_ERR);
    }
    requester.run_timer(now);
    responder.run_timer(now);
}

bool QueuePair::has_timers() const noexcept {
    return has_overrun_ || requester.has_requests() || responder.has_requests();
}

void QueuePair::raise(ibv_event_type type) {
    Context::of(qp_base.context).raise(*this, {{.qp = &qp_base}, type});
}

void QueuePair::report_if_drained() {
    if (reports_drained_ && state() == IBV_QPS_SQD && requester.is_drained()) [[unlikely]] {
        reports_drained_ = false;
        raise(IBV_EVENT_SQ_DRAINED);
    }
}

void QueuePair::note_overrun() noexcept {
    has_overrun_ = true;
    device.watch(*this);
}

void QueuePair::explain_failure(const char *subject, ibv_wc_status status) const noexcept {
    std::array<char, 96> text{};
    std::snprintf(text.data(), text.size(), "queue pair %#x: %s has failed with ibv_wc_status %d",
                  qp_base.qp_num, subject, status);
    explain(text.data());
}

} // namespace softhfi::verbs
