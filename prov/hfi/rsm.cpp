#include "prov/hfi/rsm.hpp"

#include "prov/base/error.hpp"
#include "prov/base/io_list.hpp"

#include <algorithm>

namespace softhfi::hfi {
namespace {

constexpr unsigned last_offset = packet::header_bytes * 8 - 8;

uint8_t eight_bits(const packet::Header &header, unsigned offset) noexcept {
    const Bytes bytes = bytes_of(header);
    const auto low = static_cast<unsigned>(bytes[offset / 8]);
    const auto high = static_cast<unsigned>(bytes[(offset + 7) / 8]);
    return static_cast<uint8_t>((high << 8 | low) >> offset % 8);
}

bool allows(const RsmRule &rule, unsigned opcode) noexcept {
    return std::ranges::all_of(rule.matches, [&](const RsmRule::Match &match) {
        return match.offset != Rsm::opcode_offset || (opcode & match.mask) == match.value;
    });
}

} // namespace

void Rsm::set_rule(unsigned index, const std::optional<RsmRule> &rule) {
    if (index >= rsm_rules)
        throw Error(EINVAL, "there is no such RSM rule");
    for (size_t i = 0; rule && i < 2; ++i)
        if (rule->matches[i].offset > last_offset || rule->extracts[i].offset > last_offset ||
            rule->extracts[i].width > 8)
            throw Error(EINVAL, "an RSM rule reads up to 8 bits, within the header");
    rules_[index] = rule;
    for (unsigned opcode = 0; opcode < opcodes_.size(); ++opcode)
        opcodes_[opcode] = std::ranges::any_of(
            rules_, [&](const auto &each) { return each && allows(*each, opcode); });
}

std::optional<uint8_t> Rsm::context_for(const packet::Header &header,
                                        uint64_t type) const noexcept {
    const auto holds = [&](const RsmRule::Match &match) {
        return (eight_bits(header, match.offset) & match.mask) == match.value;
    };
    const auto value = [&](const RsmRule::Extract &extract) {
        return eight_bits(header, extract.offset) & ((1U << extract.width) - 1);
    };
    for (const std::optional<RsmRule> &rule : rules_)
        if (rule && rule->type == type && std::ranges::all_of(rule->matches, holds))
            return map_[(rule->map_offset + (value(rule->extracts[0]) ^ value(rule->extracts[1]))) %
                        rsm_map_entries];
    return std::nullopt;
}

} // namespace softhfi::hfi
