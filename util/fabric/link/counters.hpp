#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace softhfi::fabric {

// A port's counters under Omni-Path's names: traffic, congestion, and from PortXmitDiscards on,
// errors. The last three of the second group are ours. softhfi_fabric(7) explains each.
#define SOFTHFI_PORT_COUNTERS(X)                                                                   \
    X(PortXmitData)                                                                                \
    X(PortXmitPkts)                                                                                \
    X(PortRcvData)                                                                                 \
    X(PortRcvPkts)                                                                                 \
    X(PortMulticastXmitPkts)                                                                       \
    X(PortMulticastRcvPkts)                                                                        \
    X(PortXmitWait)                                                                                \
    X(PortXmitWaitData)                                                                            \
    X(PortMarkFECN)                                                                                \
    X(PortRcvFECN)                                                                                 \
    X(PortRcvBECN)                                                                                 \
    X(SwPortCongestion)                                                                            \
    X(Preemptions)                                                                                 \
    X(AdaptiveReroutes)                                                                            \
    X(ReplayedLTPs)                                                                                \
    X(PortXmitDiscards)                                                                            \
    X(LocalLinkIntegrityErrors)                                                                    \
    X(PortRcvErrors)                                                                               \
    X(PortRcvRemotePhysicalErrors)                                                                 \
    X(PortRcvSwitchRelayErrors)                                                                    \
    X(PortXmitConstraintErrors)                                                                    \
    X(PortRcvConstraintErrors)                                                                     \
    X(ExcessiveBufferOverruns)                                                                     \
    X(LinkErrorRecovery)                                                                           \
    X(LinkDowned)                                                                                  \
    X(UncorrectableErrors)

// NOLINTBEGIN(readability-identifier-naming): the hardware's names
enum class Counter : uint8_t {
#define SOFTHFI_DECLARE(name) name,
    SOFTHFI_PORT_COUNTERS(SOFTHFI_DECLARE)
#undef SOFTHFI_DECLARE
};
// NOLINTEND(readability-identifier-naming)

constexpr std::array counter_names{
#define SOFTHFI_NAME(name) std::string_view(#name),
    SOFTHFI_PORT_COUNTERS(SOFTHFI_NAME)
#undef SOFTHFI_NAME
};

struct PortCounters {
    uint64_t &operator[](Counter which) noexcept { return values[static_cast<size_t>(which)]; }
    uint64_t operator[](Counter which) const noexcept { return values[static_cast<size_t>(which)]; }

    std::array<uint64_t, counter_names.size()> values{};
};

} // namespace softhfi::fabric
