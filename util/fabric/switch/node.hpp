#pragma once

#include "util/fabric/link/port.hpp"
#include "util/fabric/switch/smp.hpp"

namespace softhfi::fabric {

// What switches and adapters share: ports, and the agent through which the manager sets them.
class Node : public PortOwner {
public:
    Node(Simulator &simulator, NodeId guid, unsigned ports, bool is_switch);
    Node(const Node &) = delete;
    Node &operator=(const Node &) = delete;
    virtual ~Node() = default;

    [[nodiscard]] NodeId guid() const noexcept { return guid_; }
    [[nodiscard]] const NodeSettings &settings() const noexcept { return settings_; }

    // A port is made when it gets a cable.
    Port &add_port(uint8_t number);
    [[nodiscard]] Port *port(unsigned number) const noexcept {
        return number < ports_.size() ? ports_[number].get() : nullptr;
    }
    void for_each_port(auto &&visit) const {
        for (const auto &each : ports_)
            if (each)
                visit(*each);
    }

    // The manager submits its requests to the node on which it runs, and gets responses and traps
    // through `to_manager`.
    void submit(const Smp &smp, PKey pkey = management_partition | full_member);
    std::function<void(const Smp &)> to_manager;

protected:
    void receive_management(BufferedPacket &buffered);
    virtual void apply(const Smp &smp);

    // Null for a port that enforces nothing.
    [[nodiscard]] const Partitions *partitions(uint8_t number) const noexcept {
        return partitions_[number].get();
    }
    [[nodiscard]] Simulator &simulator() const noexcept { return simulator_; }

private:
    void link_changed() final;
    void send_trap(uint32_t change, unsigned repeats);
    void pass_on(Smp smp, PKey pkey);
    void answer(Smp &smp);
    void send(const Smp &smp, PKey pkey, uint8_t number);
    [[nodiscard]] NodeInfo info() const;

    Simulator &simulator_;
    NodeId guid_;
    bool is_switch_;
    uint32_t link_changes_ = 0;
    NodeSettings settings_;
    std::pmr::vector<Arena::Own<Port>> ports_;
    std::pmr::vector<Arena::Own<Partitions>> partitions_;
    std::optional<Path> trap_route_;
};

// The fabric's side of an HFI.
class Adapter final : public Node {
public:
    Adapter(Simulator &simulator, NodeId guid) : Node(simulator, guid, 1, false) {}

    [[nodiscard]] Port &link() const noexcept { return *port(1); }
    // The packet's TrafficSource is told when it has left, and each time that it is delivered.
    void send(PacketRef packet);
    void prefetch_send(uint8_t sl, unsigned depth) const noexcept; // see Handler::prefetch

private:
    void receive(BufferedPacket &buffered) override;
};

} // namespace softhfi::fabric
