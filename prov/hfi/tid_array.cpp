#include "prov/hfi/tid_array.hpp"

#include "prov/base/prefetch.hpp"

namespace softhfi::hfi {

using namespace packet;

IoList TidChunk::memory_in(const wire::TidTable &table) const noexcept {
    IoList memory;
    for (const uint16_t index : entries) {
        if (memory.size() >= size || index >= table.size())
            break;
        const wire::TidEntry entry = table[index]; // a copy, since the table may be a peer's
        if (entry.size == 0 || entry.flow != flow || entry.chunk_offset != memory.size())
            break;
        memory.append(reinterpret_cast<void *>(entry.address), entry.size);
    }
    return memory.size() == size ? memory : IoList{};
}

TidArray::TidArray(unsigned entries, Counters &counters) : counters_(counters) {
    while (entries-- > 0)
        free_entries_.push_back(static_cast<uint16_t>(entries));
    for (uint16_t flow = 0; flow < uint16_t{tid_flows}; ++flow)
        free_flows_.push(flow);
}

TidChunk TidArray::open(const Channel &sender, MutableBytes range) noexcept {
    TidChunk chunk{.flow = free_flows_.pop()};
    Flow &flow = flows_[chunk.flow];
    // The highest generation is never used: the hardware parks idle flows there.
    flow = {.sender = &sender, .generation = (flow.generation + 1) % bth::Generation::max};
    chunk.generation = flow.generation;
    for (uint16_t &index : chunk.entries) {
        if (range.empty() || free_entries_.empty())
            break;
        index = free_entries_.back();
        free_entries_.pop_back();
        const size_t size = std::min(range.size(), tid_entry_bytes);
        (*entries_)[index] = {reinterpret_cast<uintptr_t>(range.data()),
                              static_cast<uint32_t>(size), chunk.size & 0xFFFFFF,
                              static_cast<uint8_t>(chunk.flow)};
        chunk.size += static_cast<uint32_t>(size);
        range = range.subspan(size);
        ++counters_.tid_entries;
    }
    ++counters_.tid_windows;
    return chunk;
}

void TidArray::close(const TidChunk &chunk) noexcept {
    for (size_t i = 0; i * tid_entry_bytes < chunk.size; ++i) {
        (*entries_)[chunk.entries[i]] = {};
        free_entries_.push_back(chunk.entries[i]);
    }
    park(chunk);
    free_flows_.push(chunk.flow);
}

TidArray::Outcome TidArray::place(const Channel &sender, const Header &header,
                                  Bytes payload) noexcept {
    const uint32_t flow_index = header.get<bth::Flow>();
    Flow &flow = flows_[flow_index];
    if (flow.sender != &sender || flow.generation != header.get<bth::Generation>()) {
        ++counters_.generation_errors;
        return Outcome::dropped;
    }

    // A TID names a pair of entries, and its control bits choose one.
    const uint32_t control = header.get<kdeth::TidControl>();
    const size_t index = size_t{header.get<kdeth::Tid>()} * 2 + control - 1;
    const size_t offset = size_t{header.get<kdeth::Offset>()} * 4;
    const wire::TidEntry entry =
        control <= 2 && index < entries_->size() ? (*entries_)[index] : wire::TidEntry{};
    if (entry.size == 0 || entry.flow != flow_index || offset + payload.size() > entry.size ||
        entry.chunk_offset + offset != header.get<software::RunningOffset>()) {
        ++counters_.tid_errors;
        return Outcome::dropped;
    }
    const MutableBytes room =
        MutableBytes(reinterpret_cast<std::byte *>(entry.address), entry.size).subspan(offset);
    const Bytes after = room.subspan(payload.size());
    prefetch_pages(after.first(std::min(after.size(), payload.size()))); // for the next packet
    if (!payload.empty())
        std::memcpy(room.data(), payload.data(), payload.size());
    counters_.tid_bytes += payload.size();

    if (header.get<bth::Sequence>() != flow.sequence ||
        header.get<software::RunningOffset>() != flow.reached) {
        ++counters_.sequence_errors;
        return Outcome::out_of_sequence;
    }
    resume(header);
    if (header.get<kdeth::SuppressHeader>() == 0 || header.get<bth::Fecn>() != 0)
        return Outcome::delivered;
    ++counters_.headers_suppressed;
    return Outcome::suppressed;
}

void TidArray::resume(const Header &header) noexcept {
    Flow &flow = flows_[header.get<bth::Flow>()];
    flow.sequence = (header.get<bth::Sequence>() + 1) & bth::Sequence::max;
    flow.reached =
        header.get<software::RunningOffset>() + static_cast<uint32_t>(header.payload_size());
}

} // namespace softhfi::hfi
