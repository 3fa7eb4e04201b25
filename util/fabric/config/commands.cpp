#include "util/common/failure.hpp"
#include "util/fabric/config/plan.hpp"
#include "util/fabric/config/text.hpp"

#include <span>

namespace softhfi::fabric {
namespace {

using Phrase = std::span<const std::string>;
using Verb = Command::Verb;

// A link is named by a host, by a port, or by the nodes at its ends.
End parse_link(Phrase words, const Topology &topology) {
    if (words.empty() || words.size() > 2)
        fail("name a link as HOST, as SWITCH:PORT or as NODE NODE");
    const End one = topology.end(words.front());
    const End other = words.size() == 2 ? topology.end(words.back()) : End{};
    std::vector<End> found;
    topology.graph().for_each_cable(one.node, [&](uint8_t port, End peer) {
        if ((one.port == 0 || one.port == port) && (!other || other.node == peer.node) &&
            (other.port == 0 || other.port == peer.port))
            found.push_back({one.node, port});
    });
    const std::string where = words.front() + (other ? " to " + words.back() : "");
    if (found.empty())
        fail("there is no link from {}", where);
    if (found.size() > 1)
        fail("there are {} links from {}: name one by its port, such as {}", found.size(), where,
             topology.name(found.front()));
    return found.front();
}

Command parse_failure(Phrase words, const Topology &topology) {
    Command command{.restore = words.front() == "restore"};
    const std::string what = words.size() > 1 ? words[1] : "";
    if (what == "lane" || what == "link") {
        command.verb = what == "lane" ? Verb::lane : Verb::link;
        command.links = {parse_link(words.subspan(2), topology)};
    } else if (what == "switch" && words.size() == 3) {
        command.verb = Verb::power;
        command.node = topology.node(words[2]);
        if (!topology.is_switch(command.node))
            fail("{} is a host, not a switch", words[2]);
    } else {
        fail("after {} comes lane LINK, link LINK or switch NAME", words.front());
    }
    return command;
}

Command parse_error_rate(Phrase words, const Topology &topology) {
    const auto rate = words.empty() ? std::nullopt : parse<double>(words.front());
    if (const bool valid = rate && *rate >= 0 && *rate <= max_bit_error_rate; !valid)
        fail("after ber comes a rate from 0 to {}, and perhaps a link", max_bit_error_rate);
    Command command{.verb = Verb::error_rate, .error_rate = rate.value_or(0)};
    if (words.size() > 1) {
        command.links = {parse_link(words.subspan(1), topology)};
        return command;
    }
    for (NodeId node = 0; node < topology.size(); ++node)
        topology.graph().for_each_cable(node, [&](uint8_t port, End peer) {
            if (node < peer.node)
                command.links.push_back({node, port});
        });
    return command;
}

uint16_t credits_in(int64_t bytes, uint32_t pool) {
    if (bytes < 0 || static_cast<uint64_t>(bytes) > pool * credit_bytes)
        fail("a port's buffer has {} bytes, so a share cannot be {}", pool * credit_bytes, bytes);
    return static_cast<uint16_t>(credits_for(static_cast<size_t>(bytes)));
}

Command parse_buffers(Phrase words, const Plan &plan) {
    const auto dedicated = words.size() == 3 ? parse<int64_t>(words[1]) : std::nullopt;
    const auto shared = words.size() == 3 ? parse<int64_t>(words[2]) : std::nullopt;
    if (!dedicated || !shared)
        fail("after buffers comes a virtual fabric, its dedicated bytes and its shared bytes");
    const uint32_t pool = plan.hardware.buffer_credits;
    return {.verb = Verb::buffers,
            .virtual_fabric = plan.policy.find_virtual_fabric(words[0]),
            .buffer = {credits_in(*dedicated, pool), credits_in(*shared, pool)}};
}

} // namespace

Command parse_command(const std::vector<std::string> &words, const Plan &plan) {
    const std::string verb = words.empty() ? "" : words.front();
    if (verb == "fail" || verb == "restore")
        return parse_failure(words, plan.topology);
    if (verb == "ber")
        return parse_error_rate(Phrase(words).subspan(1), plan.topology);
    if (verb == "buffers")
        return parse_buffers(Phrase(words).subspan(1), plan);
    if (verb == "clear" && words.size() == 1)
        return {};
    fail("\"{}\" is no command: expected fail, restore, ber, buffers, or clear alone", verb);
}

} // namespace softhfi::fabric
