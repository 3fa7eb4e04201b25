#pragma once

#include "util/fabric/model/model.hpp"

namespace softhfi::fabric {

// A distribution of times, kept to within 0.4% in bounded memory.
class Histogram {
public:
    void add(Ticks time);
    [[nodiscard]] bool empty() const noexcept { return total_ == 0; }
    [[nodiscard]] Ticks percentile(double percent) const noexcept;

private:
    static constexpr unsigned precision = 8; // bits

    std::vector<uint64_t> counts_;
    uint64_t total_ = 0;
};

// A flow's results, which count packets, or with PSM, messages. The first five cover the whole run.
// The rest cover what arrived between the end of the warm-up and the end of the duration.
struct FlowResult {
    uint64_t sent = 0; // counting a multicast once for each receiver
    uint64_t delivered = 0;
    uint64_t damaged = 0;
    uint64_t resent = 0; // packets, end to end
    uint64_t becns = 0;  // that reached the senders
    uint64_t measured = 0;
    uint64_t payload_bytes = 0;
    Histogram latency;
    uint64_t flits = 0; // this and `wait` are about packets, even with PSM
    Histogram wait;
};

// One flow's senders and receivers. They start when made, and stop sending after the duration.
class Workload {
public:
    Workload(Model &model, const Flow &flow)
        : model_(model), flow_(flow), start_(model.now()), stop_(start_ + model.plan().duration),
          rng_(model.simulator().rng.next()) {}
    virtual ~Workload() = default;

    [[nodiscard]] virtual bool finished() const { return true; } // once the fabric is empty
    virtual const FlowResult &result() { return result_; }

protected:
    [[nodiscard]] Model &model() const noexcept { return model_; }
    [[nodiscard]] const Flow &flow() const noexcept { return flow_; }
    [[nodiscard]] Ticks stop() const noexcept { return stop_; }
    FlowResult &totals() noexcept { return result_; }
    Rng &rng() noexcept { return rng_; }

    // These record an arrival at a receiver. An item is a message with PSM, and otherwise a packet.
    void count_item(Ticks created);
    void count_packet(uint32_t flits, Ticks waited);

    NodeId next_receiver(size_t sender);
    // The time from one item to the next, when each holds the link for `busy`. Below full load,
    // arrivals are Poisson.
    Ticks next_gap(Ticks busy);

private:
    [[nodiscard]] bool measuring() const noexcept {
        return model_.now() >= start_ + model_.plan().warmup && model_.now() < stop_;
    }

    Model &model_;
    const Flow &flow_;
    Ticks start_;
    Ticks stop_;
    Rng rng_;
    FlowResult result_;
};

using WorkloadMaker = std::unique_ptr<Workload> (*)(Model &, const Flow &);
std::unique_ptr<Workload> packet_workload(Model &model, const Flow &flow);

struct Outcome {
    std::vector<FlowResult> flows;
    bool deadlocked = false;
};

// Runs the plan's flows and events, and then lets the fabric drain. It cannot run on afterwards.
Outcome simulate(Model &model, WorkloadMaker make = packet_workload);

} // namespace softhfi::fabric
