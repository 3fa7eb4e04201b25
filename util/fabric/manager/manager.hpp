#pragma once

#include "util/fabric/manager/routing.hpp"
#include "util/fabric/switch/node.hpp"

#include <map>

namespace softhfi::fabric {

// The fabric manager. It starts with only its policy and its own adapter, and learns everything
// else through management packets. A sweep
//
//   discovers   the nodes, outward, one ring of switches at a time;
//   configures  them with whatever differs from what it last wrote, and arms their ports;
//   activates   the ports.
//
// A trap, a new policy or a request that gets no answer brings another sweep.
class Manager {
public:
    Manager(Simulator &simulator, Adapter &adapter, Policy policy, Torus torus);

    [[nodiscard]] const Policy &policy() const noexcept { return policy_; }
    [[nodiscard]] const Graph &subnet() const noexcept { return subnet_; }
    [[nodiscard]] const Routes &routes() const noexcept { return routes_; }
    [[nodiscard]] Lid lid(NodeId node) const noexcept { return lids_.of_node[node]; }
    [[nodiscard]] bool settled() const noexcept { return !sweeping_ && !stale_; }
    [[nodiscard]] uint64_t sweeps() const noexcept { return sweeps_; }
    // How long to wait for a response. It is far more than the longest path takes, even behind the
    // largest packets on the fewest lanes.
    [[nodiscard]] Ticks timeout() const noexcept;

    void set_buffers(size_t virtual_fabric, BufferShare share);

private:
    using Reply = std::function<void(const Smp &)>;
    using Step = void (Manager::*)();
    struct Request {
        Smp smp;
        Reply reply;
    };
    struct Found {
        NodeInfo info;
        Path path;
    };

    void ask_for_sweep();
    void sweep();
    void probe(End from, const Path &path);
    void explore();
    void configure();
    void configure_switch(NodeId node);
    void configure_sc_changes(NodeId node);
    void activate();
    void finish();

    [[nodiscard]] NodeSettings settings_for(NodeId node) const;
    [[nodiscard]] Partitions partitions_for(NodeId hfi) const;

    void set(NodeId node, Attribute attribute, size_t modifier, Bytes data);
    void set_table(NodeId node, Attribute attribute, const std::vector<uint8_t> &table);
    void set_state(NodeId node, PortState state);
    void then(Step step);
    void pump();
    void receive(const Smp &smp);
    void give_up();

    Simulator &simulator_;
    Adapter &adapter_;
    Policy policy_;
    Torus torus_;
    Lids lids_;
    Graph subnet_;
    Routes routes_;
    std::vector<Found> found_;
    std::vector<NodeId> frontier_;
    std::unordered_map<uint64_t, size_t> written_; // hashes, by node, attribute and modifier

    std::deque<Request> backlog_;
    std::map<uint64_t, Reply> outstanding_;
    uint64_t transactions_ = 0;
    Step next_step_ = nullptr; // runs when all requests have been answered
    bool sweeping_ = false;
    bool stale_ = false;
    uint64_t sweeps_ = 0;
    Ticks last_heard_{};
    Timer start_;
    Timer response_timer_;
};

} // namespace softhfi::fabric
