#pragma once

#include "util/fabric/switch/path_chooser.hpp"

namespace softhfi::fabric {

// A cut-through switch. A packet stays in the buffer of the port on which it came, and queues at
// the ports that it leaves by. The crossbar is fast enough never to be the bottleneck.
class Switch final : public Node {
public:
    Switch(Simulator &simulator, NodeId guid, unsigned ports)
        : Node(simulator, guid, ports, true), sc_map_choice_(ports + 1),
          chooser_(*this, simulator) {}

    // The port that a LID goes out on at present, or 0.
    [[nodiscard]] uint8_t route(Lid lid) const noexcept;

private:
    using Ports = std::vector<uint8_t>;

    void receive(BufferedPacket &buffered) override;
    void prefetch(const BufferedPacket &buffered, unsigned depth) const noexcept override;
    void apply(const Smp &smp) override;
    [[nodiscard]] bool admits(const Port &in, const Route &route) const noexcept;
    [[nodiscard]] uint8_t next_sc(const BufferedPacket &buffered, uint8_t out) const noexcept;
    void forward(BufferedPacket &buffered, uint8_t number);
    void adapt(Lid lid, uint8_t vl);
    uint8_t choose_path(const BufferedPacket &buffered);

    Ports forwarding_;
    Ports detours_; // the forwarding table as adaptive routing has changed it
    std::vector<uint8_t> lid_groups_;
    std::vector<Ports> port_groups_;
    std::vector<Ticks> next_detour_; // by the port to be relieved
    std::vector<Ports> multicast_;
    std::vector<PerVl<uint8_t>> sc_maps_;
    std::vector<std::vector<uint8_t>> sc_map_choice_;
    std::vector<uint8_t> ingress_;
    std::array<std::vector<uint8_t>, 2> paths_; // by Ingress and LID: an index of port_groups_
    PathChooser chooser_;
};

} // namespace softhfi::fabric
