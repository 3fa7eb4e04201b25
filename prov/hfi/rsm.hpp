#pragma once

#include "prov/hfi/config.hpp"
#include "prov/packet/control.hpp"

#include <optional>

namespace softhfi::hfi {

// Offsets count bits from the start of the header, lowest first within each byte.
struct RsmRule {
    struct Match {
        uint16_t offset = 0;
        uint8_t mask = 0;
        uint8_t value = 0;
    };
    struct Extract {
        uint16_t offset = 0;
        uint8_t width = 0; // up to 8
    };

    uint64_t type = packet::rhf::eager;
    std::array<Match, 2> matches;
    std::array<Extract, 2> extracts;
    uint8_t map_offset = 0;
};

// Receive side mapping. The first rule whose type and matches hold sends the packet to
//
//   map[(offset + (first extract XOR second extract)) mod 256]
//
// instead of the context that its BTH names.
class Rsm {
public:
    static constexpr uint16_t opcode_offset = 64;

    // Throws if there is no such rule, or if it reaches past the header.
    void set_rule(unsigned index, const std::optional<RsmRule> &rule);
    void set_map(uint8_t index, uint8_t context) noexcept { map_[index] = context; }

    // False if no rule can hold for this opcode, which spares most packets the rest.
    [[nodiscard]] bool concerns(packet::Opcode opcode) const noexcept {
        return opcodes_[static_cast<uint8_t>(opcode)];
    }
    [[nodiscard]] std::optional<uint8_t> context_for(const packet::Header &header,
                                                     uint64_t type) const noexcept;

private:
    std::array<bool, 256> opcodes_{};
    std::array<std::optional<RsmRule>, rsm_rules> rules_;
    std::array<uint8_t, rsm_map_entries> map_{};
};

} // namespace softhfi::hfi
