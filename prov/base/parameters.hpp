#pragma once

#include "prov/base/clock.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace softhfi {

enum class WireChoice : uint8_t { automatic, shm, udp, fabric, verbs, verbs_only };

// The chance of each fault, for each packet sent.
struct FaultRates {
    double drop = 0;
    double duplicate = 0;
    double reorder = 0;
    double corrupt = 0;
    uint64_t seed = 1;

    [[nodiscard]] bool any() const noexcept { return drop + duplicate + reorder + corrupt > 0; }
};

struct PortRange {
    uint16_t first = 0; // 0: the kernel chooses
    uint16_t last = 0;
};

// The provider chooses whatever is left unset.
struct VerbsChoice {
    std::string device;
    std::optional<uint8_t> port;
    std::optional<uint32_t> gid; // an index into the port's table
};

constexpr size_t max_job_key_bytes = 256;

// What the user set through FI_SOFTHFI_* variables.
struct Parameters {
    WireChoice wire = WireChoice::automatic;
    std::string interface; // names and subnets, between commas; empty: choose one
    PortRange ports;
    std::string job_key;
    Time peer_timeout = std::chrono::seconds(30);
    std::string fabric = "default"; // the name under which a model is served
    std::string virtual_fabric;     // empty: go by the traffic class
    VerbsChoice verbs;
    FaultRates faults;
    std::string capture_directory; // empty: no capture
    bool stats = false;
    std::string stats_path; // empty: stderr

    [[nodiscard]] bool uses_shm() const noexcept {
        return wire == WireChoice::automatic || wire == WireChoice::shm ||
               wire == WireChoice::verbs;
    }

    [[nodiscard]] bool uses_udp() const noexcept {
        return wire != WireChoice::shm && wire != WireChoice::fabric;
    }
    // The verbs and fabric wires have room only for an IPv4 address.
    [[nodiscard]] bool takes_ipv6() const noexcept {
        return wire == WireChoice::automatic || wire == WireChoice::shm || wire == WireChoice::udp;
    }

    struct Definition {
        const char *name; // as libfabric knows it: "wire" for FI_SOFTHFI_WIRE
        const char *help;
        void (*parse)(Parameters &into, std::string_view text);
        bool secret = false; // its value is never printed

        [[nodiscard]] std::string variable() const;
    };
    static std::span<const Definition> definitions() noexcept;

    // Gives a parameter's text, or null if it is not set.
    using Lookup = std::function<const char *(const Definition &)>;

    // These throw an Error that names the variable, its value and what it accepts.
    static Parameters read(const Lookup &lookup);
    static Parameters from_environment();

    // The variables of the environment that begin like ours, and that we do not have.
    static std::vector<std::string> unknown_variables();
};

} // namespace softhfi
