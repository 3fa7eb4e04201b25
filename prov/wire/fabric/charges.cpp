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

} // namespace

SendCharges::Charge SendCharges::next(const packet::HostCosts &costs, const packet::Header &header,
                                      bool local) noexcept {
    const Opcode opcode = header.opcode();
    const size_t size = header.payload_size();
    if (header.expected()) {
        const bool first = header.get<packet::software::RunningOffset>() == 0;
        return first && !local ? Charge{costs.sdma_call, costs.sdma_start} : Charge{};
    }
    if (opcode == Opcode::cts || opcode == Opcode::tid_grant)
        return {costs.control + (local ? Ticks{} : costs.tid_call)};
    if (opcode == Opcode::eager)
        by_sdma_ = header.get<MessageLength>() > costs.sdma_above;

    const Ticks software = begins_operation(opcode)       ? costs.send
                           : opcode == Opcode::eager_data ? Ticks{}
                                                          : costs.control;
    if (local)
        return {software + time_for(size, costs.local_rate)};
    if (by_sdma_ && opcode == Opcode::eager)
        return {software + costs.sdma_call, costs.sdma_start};
    if (size == 0 || (by_sdma_ && opcode == Opcode::eager_data))
        return {software};
    return {software + costs.pio_packet + time_for(size, costs.pio_rate)};
}

Ticks receive_charge(const packet::HostCosts &costs, const packet::Header &header,
                     bool local) noexcept {
    const Opcode opcode = header.opcode();
    const Ticks software = begins_operation(opcode)                                ? costs.receive
                           : opcode == Opcode::eager_data || !header.makes_entry() ? Ticks{}
                                                                                   : costs.control;
    if (header.expected() && !local) // the adapter has placed it
        return software;
    return software + time_for(header.payload_size(), local ? costs.local_rate : costs.copy_rate);
}

} // namespace softhfi::wire
