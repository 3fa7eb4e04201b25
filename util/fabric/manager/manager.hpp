#pragma once

#include "util/fabric/manager/routing.hpp"
#include "util/fabric/switch/node.hpp"

#include <map>

namespace softhfi::fabric {

// The fabric manager. It knows its policy and its own adapter, and all else by asking. A sweep
//
//   discovers   the nodes, outward, one ring of switches at a time;
//   configures  them with whatever differs from what it last wrote, and arms their ports;
//   activates   the ports.
//
// A trap, a new policy or a request that gets no answer brings another sweep.
class Manager {
public:
    Manager(Engine &engine, Adapter &adapter, Policy policy, Torus torus);

    [[nodiscard]] const Policy &policy() const noexcept { return policy_; }
    [[nodiscard]] const Graph &subnet() const noexcept { return subnet_; }
    [[nodiscard]] const Routes &routes() const noexcept { return routes_; }
    [[nodiscard]] Lid lid(NodeId node) const noexcept { return lids_.of_node[node]; }
    [[nodiscard]] bool settled() const noexcept { return !sweeping_ && !stale_; }
    [[nodiscard]] uint64_t sweeps() const noexcept { return sweeps_; }
    // Far longer than the longest path takes, behind the largest packets on the fewest lanes.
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

    Engine &engine_;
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
    Step next_step_ = nullptr; // for when all are answered
    bool sweeping_ = false;
    bool stale_ = false;
    uint64_t sweeps_ = 0;
    Ticks heard_{};
    Timer start_;
    Timer patience_;
};

} // namespace softhfi::fabric
