#pragma once

#include "util/fabric/link/port.hpp"
#include "util/fabric/switch/smp.hpp"

namespace softhfi::fabric {

// What switches and adapters share: ports, and the agent through which the manager sets them.
class Node : public PortOwner {
public:
    Node(Engine &engine, NodeId guid, unsigned ports, bool is_switch);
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

    // For the node on which the manager runs: its requests, and where answers and traps go.
    void submit(const Smp &smp, PKey pkey = management_partition | full_member);
    std::function<void(const Smp &)> to_manager;

protected:
    void receive_management(Residence &residence);
    virtual void apply(const Smp &smp);

    // Null for a port that enforces nothing.
    [[nodiscard]] const Partitions *partitions(uint8_t number) const noexcept {
        return partitions_[number].get();
    }
    [[nodiscard]] Engine &engine() const noexcept { return engine_; }

private:
    void link_changed() final;
    void send_trap(uint32_t change, unsigned repeats);
    void pass_on(Smp smp, PKey pkey);
    void answer(Smp &smp);
    void send(const Smp &smp, PKey pkey, uint8_t number);
    [[nodiscard]] NodeInfo info() const;

    Engine &engine_;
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
    Adapter(Engine &engine, NodeId guid) : Node(engine, guid, 1, false) {}

    [[nodiscard]] Port &link() const noexcept { return *port(1); }
    // The packet's Traffic hears when it has left, and wherever it is delivered.
    void send(PacketRef packet);
    void prefetch_send(uint8_t sl, unsigned depth) const noexcept; // see Handler::prefetch

private:
    void receive(Residence &residence) override;
};

} // namespace softhfi::fabric
