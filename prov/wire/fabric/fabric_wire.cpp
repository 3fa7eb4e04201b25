#include "prov/wire/fabric/fabric_wire.hpp"

namespace softhfi::wire {

using packet::Record;

FabricWire::FabricWire(const Parameters &parameters, Address address,
                       packet::TrafficClass traffic_class)
    : link_(keeper_.join(parameters)) {
    Record request = Record::of(Record::Kind::open, keeper_.stamp(), number_, address);
    request.value = static_cast<uint32_t>(traffic_class);
    pkeys_ = link_.open(request, parameters.virtual_fabric);
}

FabricWire::~FabricWire() {
    link_.close(number_, keeper_.stamp());
}

size_t FabricWire::send(const Path &path, Frames frames) noexcept {
    const bool local = neighbours_.contains(path.to);
    for (const packet::Frame &frame : frames) {
        packet::Header header{};
        std::memcpy(&header, frame.parts[0].data(), std::min(sizeof header, frame.parts[0].size()));
        const bool whole = header.payload_size() <= packet::max_payload_bytes;
        const auto [cpu, delay] =
            whole ? charges_.next(link_.welcome().costs, header, local) : SendCharges::Charge{};
        keeper_.charge_packet(cpu, header.opcode());
        Record record = Record::of(Record::Kind::packet, keeper_.stamp(), number_, path.to);
        record.value = static_cast<uint32_t>(std::chrono::floor<Time>(delay).count());
        link_.post(record, frame);
    }
    return frames.size();
}

void FabricWire::hand_over(const DriverLink::Arrival &arrival, Listener &listener) noexcept {
    const Address from = arrival.record.address();
    packet::Header header{};
    if (Bytes bytes = arrival.packet; !take(bytes, header)) {
        keeper_.charge_packet({}, packet::Opcode::disconnect);
        neighbours_.erase(from);
        return listener.gone(from);
    }
    try {
        if (arrival.record.local)
            neighbours_.insert(from);
    } catch (const std::bad_alloc &) {
        return; // it is lost
    }
    keeper_.charge_packet(receive_charge(link_.welcome().costs, header, arrival.record.local),
                          header.opcode());
    listener.datagram(from, arrival.packet);
}

bool FabricWire::receive(Listener &listener) noexcept {
    constexpr size_t most_entries = 16;
    keeper_.polled(false);
    DriverLink::Inbox &inbox = link_.inbox(number_);
    const size_t held = inbox.arrivals.size();
    const size_t entries = inbox.wakings.size();
    // If the model has ended, all that it had sent is handed over before that news.
    const Ticks due = link_.ended() ? never : keeper_.looked_at();
    while (!inbox.arrivals.empty() && inbox.arrivals.front().record.time <= due &&
           entries - inbox.wakings.size() < most_entries) {
        hand_over(inbox.arrivals.front(), listener);
        inbox.pop();
    }
    if (held == 0 && link_.ended() && !std::exchange(failed_, true)) {
        listener.wire_failed();
        return true;
    }
    return inbox.arrivals.size() < held;
}

} // namespace softhfi::wire
