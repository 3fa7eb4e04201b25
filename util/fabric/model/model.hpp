#pragma once

#include "util/fabric/manager/manager.hpp"
#include "util/fabric/switch/switch.hpp"

namespace softhfi::fabric {

// A whole model, built from a plan and brought up by its manager.
class Model {
public:
    explicit Model(Plan plan);

    [[nodiscard]] const Plan &plan() const noexcept { return plan_; }
    [[nodiscard]] const Topology &topology() const noexcept { return plan_.topology; }
    [[nodiscard]] const Manager &manager() const noexcept { return *manager_; }
    [[nodiscard]] Simulator &simulator() noexcept { return simulator_; }
    [[nodiscard]] Ticks now() const noexcept { return simulator_.now(); }

    [[nodiscard]] Node &node(NodeId id) const noexcept { return *nodes_[id]; }
    [[nodiscard]] Adapter &adapter(NodeId id) const noexcept;
    [[nodiscard]] Port &port(End end) const noexcept { return *node(end.node).port(end.port); }
    [[nodiscard]] uint8_t route(NodeId switch_id, Lid lid) const noexcept;

    // The header's fields for a packet between two HFIs. `path` picks among the LIDs of each.
    [[nodiscard]] Route route_between(NodeId from, NodeId to, size_t virtual_fabric,
                                      uint32_t path = 0) const noexcept;

    void apply(const Command &command);
    void start_script(Ticks until = never); // the plan's events count from now
    void run_until(Ticks time) { simulator_.events.run_until(time); }
    void settle(); // until the manager has nothing left to do

    void clear_counters();
    // Leaves idle time out of the counted time, so that it does not lower the loads.
    void leave_uncounted(Ticks idle) noexcept { cleared_ += idle; }
    [[nodiscard]] Ticks counted_time() const noexcept { return now() - cleared_; }
    [[nodiscard]] uint64_t total(Counter counter) const noexcept;

private:
    void build();
    void age_queues();

    Plan plan_;
    Simulator simulator_;
    std::vector<Arena::Own<Node>> nodes_;
    std::unique_ptr<Manager> manager_;
    Timer ageing_;
    Ticks cleared_{};
};

} // namespace softhfi::fabric
