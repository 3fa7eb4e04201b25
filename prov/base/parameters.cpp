#include "prov/base/parameters.hpp"

#include "prov/base/error.hpp"
#include "prov/base/interfaces.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

namespace softhfi {
namespace {

template <class T> T number(std::string_view text, T least, T most, const char *expected) {
    T value{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end() || !(value >= least && value <= most))
        throw Error(EINVAL, std::string("expected ") + expected);
    return value;
}

void parse_wire(Parameters &into, std::string_view text) {
    if (text == "auto")
        into.wire = WireChoice::automatic;
    else if (text == "shm")
        into.wire = WireChoice::shm;
    else if (text == "udp")
        into.wire = WireChoice::udp;
    else if (text == "fabric")
        into.wire = WireChoice::fabric;
    else if (text == "verbs")
        into.wire = WireChoice::verbs;
    else if (text == "verbs-only")
        into.wire = WireChoice::verbs_only;
    else
        throw Error(EINVAL, "expected auto, shm, udp, verbs, verbs-only or fabric");
}

void parse_interface(Parameters &into, std::string_view text) {
    into.interface = text;
    own_address(into);
}

void parse_ports(Parameters &into, std::string_view text) {
    const char *expected = "a port from 1 to 65535, or a rising range such as 7000-7099";
    const size_t dash = text.find('-');
    into.ports.first = number<uint16_t>(text.substr(0, dash), 1, 65535, expected);
    into.ports.last = number<uint16_t>(text.substr(dash + 1), into.ports.first, 65535, expected);
}

void parse_job_key(Parameters &into, std::string_view text) {
    if (text.size() > max_job_key_bytes)
        throw Error(EINVAL, "expected at most " + std::to_string(max_job_key_bytes) + " bytes");
    into.job_key = text;
}

void parse_peer_timeout(Parameters &into, std::string_view text) {
    const std::chrono::duration<double> seconds(
        number(text, 0.1, 1e6, "seconds, from 0.1 to 1000000"));
    into.peer_timeout = std::chrono::duration_cast<Time>(seconds);
}

void parse_fault(FaultRates &into, std::string_view item) {
    const size_t equals = item.find('=');
    const std::string_view name = item.substr(0, equals);
    const std::string_view value = item.substr(equals + 1);
    const auto chance = [&] { return number(value, 0.0, 1.0, "chances from 0 to 1"); };
    if (name == "drop")
        into.drop = chance();
    else if (name == "dup")
        into.duplicate = chance();
    else if (name == "reorder")
        into.reorder = chance();
    else if (name == "corrupt")
        into.corrupt = chance();
    else if (name == "seed")
        into.seed = number<uint64_t>(value, 0, UINT64_MAX, "a whole number as the seed");
    else
        throw Error(EINVAL, "expected a list of drop=P, dup=P, reorder=P, corrupt=P and seed=N");
}

void parse_faults(Parameters &into, std::string_view text) {
    for (size_t comma = 0; comma != std::string_view::npos; text.remove_prefix(comma + 1)) {
        comma = text.find(',');
        parse_fault(into.faults, text.substr(0, comma));
    }
}

void parse_capture(Parameters &into, std::string_view text) {
    into.capture_directory = text;
    checked(access((into.capture_directory + "/.").c_str(), W_OK | X_OK),
            "expected a directory that can be written");
}

void parse_stats(Parameters &into, std::string_view text) {
    if (text.starts_with('/'))
        into.stats_path = text;
    else if (text != "0" && text != "1")
        throw Error(EINVAL, "expected 0, 1 or an absolute path");
    into.stats = text != "0";
}

using Definition = Parameters::Definition;

constexpr std::string_view variable_prefix = "FI_SOFTHFI_";

constexpr std::array table{
    Definition{"wire",
               "What carries the packets: auto for shm within a host and udp between hosts, verbs "
               "for shm and RDMA, just shm, udp or verbs-only, or fabric for a modelled one "
               "(default: auto)",
               parse_wire},
    Definition{"iface",
               "The network interface whose address names endpoints: a name, a subnet such as "
               "10.1.0.0/16, or a list of those, of which the first that this host has is taken "
               "(default: that of the default route)",
               parse_interface},
    Definition{"ports", "The UDP ports that endpoints may take, such as 7000-7099 (default: any)",
               parse_ports},
    Definition{"job_key",
               "A secret of up to 256 bytes that peers must prove they share (default: none, which "
               "admits only the same user on this host)",
               parse_job_key, true},
    Definition{"peer_timeout",
               "Seconds of silence after which a peer on another host has failed (default: 30)",
               parse_peer_timeout},
    Definition{
        "verbs_device",
        "The RDMA device of the verbs wire, such as mlx5_0 (default: the best that is active)",
        [](Parameters &into, std::string_view text) { into.verbs.device = text; }},
    Definition{"verbs_port", "The number of that device's port (default: the best that is active)",
               [](Parameters &into, std::string_view text) {
                   into.verbs.port = number<uint8_t>(text, 1, 255, "a port number, from 1 to 255");
               }},
    Definition{
        "verbs_gid",
        "The index of that port's GID (default: the best; on RoCE, that of the endpoint's address)",
        [](Parameters &into, std::string_view text) {
            into.verbs.gid = number<uint32_t>(text, 0, 255, "an index, from 0 to 255");
        }},
    Definition{"fabric",
               "The name of the served model that the fabric wire joins (default: default)",
               [](Parameters &into, std::string_view text) { into.fabric = text; }},
    Definition{"vfabric",
               "The virtual fabric to send in, on the fabric wire (default: the first that serves "
               "the endpoint's traffic class)",
               [](Parameters &into, std::string_view text) { into.virtual_fabric = text; }},
    Definition{"faults",
               "Faults to inject, such as drop=0.01,dup=0.01,reorder=0.01,corrupt=0.001,seed=1 "
               "(default: none)",
               parse_faults},
    Definition{
        "capture",
        "A directory in which each endpoint writes its packets as a pcap file (default: none)",
        parse_capture},
    Definition{"stats",
               "Write each endpoint's counters as it closes: 1 for stderr, or the absolute path of "
               "a file to append to (default: 0)",
               parse_stats},
};

} // namespace

std::string Parameters::Definition::variable() const {
    std::string result(variable_prefix);
    for (const unsigned char letter : std::string_view(name))
        result += static_cast<char>(std::toupper(letter));
    return result;
}

std::span<const Parameters::Definition> Parameters::definitions() noexcept {
    return table;
}

Parameters Parameters::read(const Lookup &lookup) {
    Parameters result;
    for (const Definition &definition : table) {
        const char *text = lookup(definition);
        if (text == nullptr || *text == '\0')
            continue;
        try {
            definition.parse(result, text);
        } catch (const Error &error) {
            const std::string value = definition.secret ? "" : std::string("=") + text;
            throw Error(EINVAL, definition.variable() + value + ": " + error.what());
        }
    }
    return result;
}

Parameters Parameters::from_environment() {
    return read([](const Definition &which) { return std::getenv(which.variable().c_str()); });
}

std::vector<std::string> Parameters::unknown_variables() {
    std::vector<std::string> unknown;
    for (char *const *entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view name(*entry, std::strcspn(*entry, "="));
        if (name.starts_with(variable_prefix) &&
            std::ranges::find(table, name, &Definition::variable) == table.end())
            unknown.emplace_back(name);
    }
    return unknown;
}

} // namespace softhfi
