// What an access puts on a link, and what each part of that costs when nothing is in its way.
#pragma once

#include "prov/cxl/link/flit.hpp"

namespace softhfi::cxl {

// The messages that pass for one line, or for one packet of DMA.
enum class Exchange : uint8_t {
    snapshot,        // request; data
    fill,            // request; GO and data
    grant,           // request; GO
    write,           // request; pull; data
    confirmed_write, // request; pull; data; GO or ExtCmp
    bias_check,      // request; MemRdFwd or MemWrFwd
    memory_read,     // MemRd; data and Cmp
    memory_write,    // MemWr; Cmp
    snoop,           // snoop; response
    dirty_snoop,     // snoop; response and data
    dma_read,        // request; completion with its payload
    dma_write,       // request with its payload
    doorbell,        // to the host
    clean_evict,     // as a grant
    dirty_evict,     // as a write
};
constexpr size_t exchange_count = 15;

constexpr Exchange exchange_for(Request request) noexcept {
    if (returns_data(request))
        return request == Request::rd_curr ? Exchange::snapshot : Exchange::fill;
    if (is_evict(request))
        return request == Request::dirty_evict ? Exchange::dirty_evict : Exchange::clean_evict;
    if (request == Request::itom_wr || request == Request::mem_wr)
        return Exchange::write;
    return is_write(request) ? Exchange::confirmed_write : Exchange::grant;
}

// A tally of the exchanges of one access. It does not depend on the order in which they ended.
struct Work {
    uint32_t kinds = 0;                          // a bit for each Exchange that occurs
    bool device_memory = false;                  // it also waits for the device's own memory
    uint64_t descriptors = 0;                    // of DMA
    std::array<uint64_t, 2> payload_bytes{};     // by Direction: of DMA, and byte enables
    std::array<uint64_t, exchange_count> counts; // only those in `kinds` are set

    Work() noexcept {} // NOLINT: a hit must not pay for clearing the counts

    void add(Exchange exchange, uint64_t count = 1) noexcept {
        const auto index = static_cast<size_t>(exchange);
        if (count == 0)
            return;
        counts[index] = ((kinds >> index & 1) != 0 ? counts[index] : 0) + count;
        kinds |= 1U << index;
    }
    void add(Request request, Piece piece) noexcept {
        add(exchange_for(request));
        if (is_write(request) && !piece.whole())
            payload_bytes[static_cast<size_t>(Direction::d2h)] += slot_bytes;
    }
    void add_descriptor(Direction direction, uint64_t offset, uint64_t length) noexcept;

    [[nodiscard]] bool empty() const noexcept { return kinds == 0 && !device_memory; }
};

// A count of snoops, such as those that the requests of an access waited for.
struct Snooped {
    uint64_t lines = 0;
    uint64_t dirty = 0; // of those, the ones that were answered with data

    void add(bool with_data) noexcept {
        ++lines;
        dirty += with_data ? 1 : 0;
    }
};

struct ExchangeCost {
    double latency_ns = 0;              // from its first message to its last, on an idle link
    std::array<double, 2> wire_ns{};    // by Direction: its share of the wire, among many
    std::array<double, 2> padding_ns{}; // by Direction: the rest of its flits, when it is alone
    std::array<std::array<uint8_t, channel_count>, 2> messages{}; // by Direction and Channel
};
ExchangeCost cost_of(Exchange exchange, const LinkSettings &link) noexcept;

} // namespace softhfi::cxl
