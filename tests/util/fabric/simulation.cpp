#include "util/fabric/workload/simulation.hpp"

#include "tests/util/fabric/harness.hpp"

namespace softhfi::fabric::test {
namespace {

// A flow that finishes after it has delivered three items, one at each interval. Meanwhile it keeps
// packets moving, as a sender's retries do.
class SlowWorkload final : public Workload {
public:
    SlowWorkload(Model &model, const Flow &flow, Ticks interval)
        : Workload(model, flow), interval_(interval), probe_(model),
          timer_(model.simulator().events, Phase::control, [this] { retry(); }) {
        retry();
    }

    [[nodiscard]] bool finished() const override { return model().now() > 3 * interval_ + 1ms; }

private:
    void retry() {
        totals().delivered = static_cast<uint64_t>(model().now() / interval_);
        probe_.send(flow().from.front(), flow().to.back(), 0);
        timer_.set(model().now() + 500us);
    }

    Ticks interval_;
    Probe probe_;
    Timer timer_;
};

template <int Seconds> Outcome deliver_every() {
    Model model(plan_from("topology = {kind = 'switch', hosts = 2}\n[flow.slow]"));
    return simulate(model, [](Model &own, const Flow &flow) -> std::unique_ptr<Workload> {
        return std::make_unique<SlowWorkload>(own, flow, Seconds * 1s);
    });
}

} // namespace

Test(simulation, giving_up_on_a_flow_that_delivers_nothing_is_a_deadlock) {
    const Outcome outcome = deliver_every<3600>();
    cr_expect(outcome.deadlocked);
    cr_expect_eq(outcome.flows[0].delivered, 0U);
}

Test(simulation, a_slow_flow_drains_to_its_end_and_is_no_deadlock) {
    const Outcome outcome = deliver_every<1>();
    cr_expect_not(outcome.deadlocked);
    cr_expect_eq(outcome.flows[0].delivered, 3U);
}

} // namespace softhfi::fabric::test
