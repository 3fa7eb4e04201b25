#include "prov/cxl/link/work.hpp"

#include "prov/cxl/link/outbox.hpp"

#include <bit>
#include <cmath>

namespace softhfi::cxl {
namespace {

// A PCIe packet's payload stays within an aligned block. Its header, sequence number, CRC and
// framing come on top.
constexpr uint64_t dma_payload_bytes = 256;
constexpr double dma_overhead_bytes = 24;

// An exchange's messages go to and fro in legs. Each leg has a bit for each channel that it uses.
struct Script {
    Direction first;
    std::array<unsigned, 4> legs;
    bool waits_for_memory = true;
    bool pcie_packets = false;
};

constexpr Script script_of(Exchange exchange) noexcept {
    using enum Direction;
    constexpr unsigned request = Outbox::bit(Channel::request);
    constexpr unsigned response = Outbox::bit(Channel::response);
    constexpr unsigned data = Outbox::bit(Channel::data);
    constexpr unsigned memory = Outbox::bit(Channel::memory);
    constexpr unsigned memory_data = Outbox::bit(Channel::memory_data);
    switch (exchange) {
    case Exchange::snapshot:
        return {d2h, {request, data}};
    case Exchange::fill:
        return {d2h, {request, response | data}};
    case Exchange::grant:
    case Exchange::clean_evict:
        return {d2h, {request, response}};
    case Exchange::write:
    case Exchange::dirty_evict:
        return {d2h, {request, response, data}};
    case Exchange::confirmed_write:
        return {d2h, {request, response, data, response}};
    case Exchange::bias_check:
        return {d2h, {request, memory}, false};
    case Exchange::memory_read:
        return {h2d, {memory, memory | memory_data}};
    case Exchange::memory_write:
        return {h2d, {memory_data, memory}};
    case Exchange::snoop:
        return {h2d, {request, response}, false};
    case Exchange::dirty_snoop:
        return {h2d, {request, response | data}, false};
    case Exchange::dma_read:
        return {d2h, {request, data}, true, true};
    case Exchange::dma_write:
        return {d2h, {data}, true, true};
    case Exchange::doorbell:
        break;
    }
    return {d2h, {request}, false, true};
}

// Each message takes its share of a flit's first slot, and a line of data takes four more slots.
double slots_for(Direction direction, unsigned channels) noexcept {
    double slots = 0;
    for (; channels != 0; channels &= channels - 1) {
        const auto channel = static_cast<size_t>(std::countr_zero(channels));
        const size_t in_a_slot =
            (slot_bytes - flit_header_bytes) / packed_sizes(direction)[channel];
        slots += 1.0 / static_cast<double>(in_a_slot);
        slots += carries_data(static_cast<Channel>(channel)) ? flit_slots : 0;
    }
    return slots;
}

} // namespace

void Work::add_descriptor(Direction direction, uint64_t offset, uint64_t length) noexcept {
    ++descriptors;
    payload_bytes[static_cast<size_t>(direction)] += length;
    add(direction == Direction::h2d ? Exchange::dma_read : Exchange::dma_write,
        (offset % dma_payload_bytes + length + dma_payload_bytes - 1) / dma_payload_bytes);
}

ExchangeCost cost_of(Exchange exchange, const LinkSettings &link) noexcept {
    const Script script = script_of(exchange);
    ExchangeCost cost{script.waits_for_memory ? link.latencies.memory_ns : 0};
    Direction direction = script.first;
    for (const unsigned channels : script.legs) {
        if (channels == 0)
            break;
        const double share = script.pcie_packets ? dma_overhead_bytes / wire_bytes
                                                 : slots_for(direction, channels) / flit_slots;
        const double alone = script.pcie_packets ? share : std::ceil(share);
        const auto way = static_cast<size_t>(direction);
        cost.latency_ns += link.latencies.crossing_ns() + alone * link.flit_ns();
        cost.wire_ns[way] += share * link.flit_ns();
        cost.padding_ns[way] += (alone - share) * link.flit_ns();
        for (unsigned channel = 0; channel < channel_count; ++channel)
            cost.messages[way][channel] += channels >> channel & 1;
        direction = opposite(direction);
    }
    return cost;
}

} // namespace softhfi::cxl
