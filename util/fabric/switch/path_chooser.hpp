#pragma once

#include "util/fabric/switch/node.hpp"

#include <span>
#include <unordered_map>

namespace softhfi::fabric {

// A dragonfly switch's choice between the minimal path and a longer one, by the loads of its own
// ports. Packets overtake each other whenever the choice changes, so it holds for an interval for
// all that come from one port and go to one LID.
class PathChooser {
public:
    PathChooser(const Node &node, Simulator &simulator) : node_(node), simulator_(simulator) {}

    // Returns one of `allowed`, which need not include `minimal`, unless all of those are down.
    uint8_t choose(const BufferedPacket &buffered, uint8_t minimal,
                   std::span<const uint8_t> allowed);
    void forget() noexcept { choices_.clear(); }

private:
    struct Choice {
        uint8_t port = 0;
        Ticks until{};
    };
    static constexpr uint32_t unusable = UINT32_MAX;

    [[nodiscard]] uint32_t load(uint8_t number, uint8_t vl) const noexcept;
    uint8_t compare(uint8_t minimal, std::span<const uint8_t> allowed, uint8_t vl);

    const Node &node_;
    Simulator &simulator_;
    std::unordered_map<uint32_t, Choice> choices_; // by LID and the port of arrival
    Ticks next_purge_{};
};

} // namespace softhfi::fabric
