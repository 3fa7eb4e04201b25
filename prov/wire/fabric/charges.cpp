#include "prov/wire/fabric/charges.hpp"

namespace softhfi::wire {
namespace {

using packet::Opcode;
using packet::Ticks;
using packet::time_for;
using MessageLength = packet::LittleField<48>; // of an eager message, in its first packet

bool begins_operation(Opcode opcode) noexcept {
    return opcode == Opcode::tiny || opcode == Opcode::short_message || opcode == Opcode::eager ||
           opcode == Opcode::rts || opcode == Opcode::am_request;
}

// A message's cost falls on its first packet. It includes the ACKs, as the times that a profile is
// fitted to do.
Ticks software_cost(Opcode opcode, Ticks of_message, const packet::HostCosts &costs) noexcept {
    if (begins_operation(opcode))
        return of_message;
    return opcode == Opcode::eager_data || opcode == Opcode::ack ? Ticks{} : costs.control;
}

} // namespace

SendCharges::Charge SendCharges::next(const packet::HostCosts &costs, const packet::Header &header,
                                      bool local) noexcept {
    const Opcode opcode = header.opcode();
    const size_t size = header.payload_size();
    const auto by_engine = [&](Ticks software, bool first) {
        return Charge{software + (first ? costs.sdma_call : Ticks{}) +
                          time_for(size, costs.pin_rate),
                      costs.sdma_start};
    };
    if (header.expected())
        return local ? Charge{time_for(size, costs.local_rate)}
                     : by_engine({}, header.get<packet::software::RunningOffset>() == 0);
    if (opcode == Opcode::cts || opcode == Opcode::tid_grant)
        return {costs.control + (local ? Ticks{} : costs.tid_call)};
    if (opcode == Opcode::eager)
        by_sdma_ = header.get<MessageLength>() > costs.sdma_above;

    const Ticks software = software_cost(opcode, costs.send, costs);
    if (local)
        return {software + time_for(size, costs.local_rate)};
    if (by_sdma_ && (opcode == Opcode::eager || opcode == Opcode::eager_data))
        return by_engine(software, opcode == Opcode::eager);
    if (size == 0)
        return {software};
    return {software + costs.pio_packet + time_for(size, costs.pio_rate)};
}

Ticks receive_charge(const packet::HostCosts &costs, const packet::Header &header,
                     bool local) noexcept {
    const Ticks software =
        header.makes_entry() ? software_cost(header.opcode(), costs.receive, costs) : Ticks{};
    if (header.expected() && !local) // the adapter has placed it
        return software;
    return software + time_for(header.payload_size(), local ? costs.local_rate : costs.copy_rate);
}

} // namespace softhfi::wire
