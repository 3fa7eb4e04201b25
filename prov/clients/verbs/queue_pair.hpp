#pragma once

#include "prov/clients/verbs/requester.hpp"
#include "prov/clients/verbs/responder.hpp"
#include "prov/clients/verbs/work_batch.hpp"

namespace softhfi::verbs {

// An RC or UD queue pair: its state and attributes, and what its two halves share.
class QueuePair final : public ibv_qp_ex, public Object {
public:
    // ibv_qp is the beginning of ibv_qp_ex.
    static QueuePair &of(ibv_qp *pair) noexcept {
        return *static_cast<QueuePair *>(reinterpret_cast<ibv_qp_ex *>(pair));
    }

    QueuePair(Context &owner, const ibv_qp_init_attr_ex &attributes);
    ~QueuePair() override;

    void modify(const ibv_qp_attr &values, int mask);
    void query(ibv_qp_attr &values, ibv_qp_init_attr &initial) noexcept;
    [[nodiscard]] ibv_qp_cap capacities() const noexcept;

    void check_send(const ibv_send_wr &request, size_t ahead) const;
    void start_sends(); // after requests have been pushed
    void post_receive(const ibv_recv_wr &request);

    // These are for the device.

    void receive(Envelope envelope, Bytes body);
    void run_timers(Clock::time_point now);
    [[nodiscard]] bool has_timers() const noexcept;
    bool is_watched = false;

    // These are for the requester and the responder.

    [[nodiscard]] bool is_reliable() const noexcept { return qp_base.qp_type == IBV_QPT_RC; }
    // qp_base.state is only what the program has last set or queried.
    [[nodiscard]] ibv_qp_state state() const noexcept { return settings.qp_state; }
    void enter(ibv_qp_state next);
    void raise(ibv_event_type type);
    void report_if_drained();
    void note_overrun() noexcept; // The queue pair fails at its next timer.
    void explain_failure(const char *subject, ibv_wc_status status) const noexcept;

    Device &device;
    ibv_qp_attr settings{};
    Port::Route route; // to an RC queue pair's peer
    Requester requester;
    Responder responder;
    std::optional<WorkBatch> batch;

private:
    Use<ProtectionDomain> domain_;
    bool reports_drained_ = false;
    bool has_overrun_ = false;
};

// Throws unless the device can make such a queue pair.
void check_creation(const ibv_context &context, const ibv_qp_init_attr_ex &attributes);

} // namespace softhfi::verbs
