#pragma once

#include "prov/packet/header.hpp"
#include "prov/packet/host_costs.hpp"

// What each packet costs the CPU of a modelled host. Between ranks of one host there is no adapter,
// so only the software and the copies count.
namespace softhfi::wire {

class SendCharges {
public:
    struct Charge {
        packet::Ticks cpu;
        packet::Ticks delay; // from then until the adapter can start on the packet
    };

    Charge next(const packet::HostCosts &costs, const packet::Header &header, bool local) noexcept;

private:
    bool by_sdma_ = false; // the eager message that is under way
};

packet::Ticks receive_charge(const packet::HostCosts &costs, const packet::Header &header,
                             bool local) noexcept;

} // namespace softhfi::wire
