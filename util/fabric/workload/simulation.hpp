#pragma once

#include "util/fabric/model/fabric.hpp"

namespace softhfi::fabric {

// Times, each to within 0.4%, in bounded memory.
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

// Of packets, or with PSM, of messages. The first five cover the whole run, and the rest what
// arrived between the end of the warm-up and the end of the duration.
struct FlowResult {
    uint64_t sent = 0; // counting a multicast once for each receiver
    uint64_t delivered = 0;
    uint64_t damaged = 0;
    uint64_t resent = 0; // packets, end to end
    uint64_t becns = 0;  // that reached the senders
    uint64_t measured = 0;
    uint64_t payload_bytes = 0;
    Histogram latency;
    uint64_t flits = 0; // this and the next are of packets in either case
    Histogram wait;
};

// One flow's senders and receivers. They start when made, and stop sending after the duration.
class Workload {
public:
    Workload(Fabric &fabric, const Flow &flow)
        : fabric_(fabric), flow_(flow), start_(fabric.now()),
          stop_(start_ + fabric.plan().duration), rng_(fabric.engine().rng.next()) {}
    virtual ~Workload() = default;

    [[nodiscard]] virtual bool finished() const { return true; } // once the fabric is empty
    virtual const FlowResult &result() { return result_; }

protected:
    [[nodiscard]] Fabric &fabric() const noexcept { return fabric_; }
    [[nodiscard]] const Flow &flow() const noexcept { return flow_; }
    [[nodiscard]] Ticks stop() const noexcept { return stop_; }
    FlowResult &tally() noexcept { return result_; }
    Rng &rng() noexcept { return rng_; }

    // Something has reached a receiver. Without PSM, an item is a packet.
    void count_item(Ticks created);
    void count_packet(uint32_t flits, Ticks waited);

    NodeId next_receiver(size_t sender);
    // From one item to the next, for items that each hold the link for `busy`. Below full load the
    // items come at random.
    Ticks next_gap(Ticks busy);

private:
    [[nodiscard]] bool measuring() const noexcept {
        return fabric_.now() >= start_ + fabric_.plan().warmup && fabric_.now() < stop_;
    }

    Fabric &fabric_;
    const Flow &flow_;
    Ticks start_;
    Ticks stop_;
    Rng rng_;
    FlowResult result_;
};

using WorkloadMaker = std::unique_ptr<Workload> (*)(Fabric &, const Flow &);
std::unique_ptr<Workload> packet_workload(Fabric &fabric, const Flow &flow);

struct Outcome {
    std::vector<FlowResult> flows;
    bool deadlocked = false;
};

// Runs the plan's flows and events, and then lets the fabric drain. It cannot run on afterwards.
Outcome simulate(Fabric &fabric, WorkloadMaker make = packet_workload);

} // namespace softhfi::fabric
