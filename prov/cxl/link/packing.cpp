#include "prov/cxl/link/packing.hpp"

#include <bit>

namespace softhfi::cxl {
namespace {

constexpr unsigned credit_bits = 6;
constexpr uint32_t credit_field = (1U << credit_bits) - 1;
constexpr size_t shortest_message = 3;

// The other processor read these flits last, so each has to be taken from its cache.
constexpr size_t write_ahead = 48 * flit_slots;
void prefetch_to_write(const std::byte *at) noexcept {
#ifdef __x86_64__ // without -mprfchw, the built-in asks only for a shared copy
    asm("prefetchw (%0)" : : "r"(at));
#else
    __builtin_prefetch(at, 1);
#endif
}

void put_message(std::byte *at, Message message, size_t size) noexcept {
    if (size == shortest_message) {
        std::memcpy(at, &message.head, shortest_message);
        return;
    }
    std::memcpy(at, &message.head, sizeof message.head);
    if (size == addressed_size)
        std::memcpy(at + sizeof message.head, &message.line, addressed_size - sizeof message.head);
}

__extension__ using SlotBits = unsigned __int128;
constexpr uint64_t address_mask = (uint64_t{1} << 48) - 1;

template <class Word> Word word_at(const std::byte *at) noexcept {
    Word word = 0;
    std::memcpy(&word, at, sizeof word);
    return word;
}

} // namespace

Packing::Packing(Direction sends, uint32_t credits, Outbox &outbox) noexcept
    : sends_(sends), out_sizes_(packed_sizes(sends)), in_sizes_(packed_sizes(opposite(sends))),
      outbox_(outbox), credit_limit_(credits) {
    credits_.fill(credits);
}

inline void Packing::Rollover::expect(Message message) noexcept {
    messages.push(message);
    owed += message.has(Message::partial) ? flit_slots + 1 : flit_slots;
}

inline uint32_t Packing::return_credits() noexcept {
    uint32_t header = 0;
    credits_due_ = false;
    for (unsigned channel = 0; channel < channel_count; ++channel) {
        if (unreturned_[channel] == 0)
            continue;
        const uint32_t count = std::min(unreturned_[channel], credit_field);
        header |= count << (channel * credit_bits);
        unreturned_[channel] -= count;
        credits_due_ |= 2 * unreturned_[channel] >= credit_limit_;
    }
    return header;
}

// Whether the next data is a whole line that will lie in one piece from this slot on, as nearly all
// of a stream does. It does not if it reaches the next flit and that must begin with a header.
inline bool Packing::Rollover::line_fits(size_t slot, size_t end) noexcept {
    return done == 0 && slot + flit_slots <= end && owed >= flit_slots + (0 - slot) % flit_slots &&
           !messages.front().has(Message::partial);
}

inline Message Packing::Rollover::finish_line() noexcept {
    owed -= flit_slots;
    return messages.pop();
}

inline void Packing::spend(Channel channel, uint32_t count) noexcept {
    outbox_.drop(channel, count);
    if ((credits_[static_cast<size_t>(channel)] -= count) == 0) {
        credited_ &= ~Outbox::bit(channel);
        ++credit_stalls;
    }
}

inline void Packing::note(Traffic &traffic, Direction direction, unsigned channel,
                          Message message) const {
    ++traffic.messages[channel][message.opcode()];
    if (observer != nullptr) [[unlikely]]
        observer->observe(direction, message);
}

// Channels take turns to go first, so that a stream on one does not shut the others out.
inline void Packing::pack_messages(std::byte *slot, bool header) {
    const SlotBits blank = header ? return_credits() : 0;
    std::memcpy(slot, &blank, slot_bytes);
    size_t at = header ? flit_header_bytes : 0;
    unsigned wanted = sendable();
    for (bool first = true; wanted != 0 && at + shortest_message <= slot_bytes; first = false) {
        const unsigned later = wanted & later_channels_;
        const unsigned index = std::countr_zero(later != 0 ? later : wanted);
        if (first)
            later_channels_ = ~1U << index;
        wanted &= ~(1U << index);

        const auto channel = static_cast<Channel>(index);
        const Fifo<Message> &queue = outbox_.messages(channel);
        const size_t size = out_sizes_[index];
        const uint32_t most = std::min(credits_[index], queue.size());
        uint32_t count = 0;
        for (; count < most && at + size <= slot_bytes; ++count, at += size) {
            const Message message = queue[count];
            put_message(slot + at, message, size);
            if (carries_data(channel))
                out_.expect(message);
            note(sent, sends_, index, message);
        }
        spend(channel, count);
    }
}

// The same as pack_messages() on each slot of whole flits, when there are only requests to send.
// Returns how many slots it filled.
inline size_t Packing::pack_requests(std::byte *slots, size_t room) {
    constexpr auto index = static_cast<unsigned>(Channel::request);
    const Fifo<Message> &queue = outbox_.messages(Channel::request);
    const auto count = static_cast<uint32_t>(
        std::min<size_t>(room, std::min(credits_[index], queue.size())) / flit_slots * flit_slots);
    for (uint32_t slot = 0; slot < count; slot += flit_slots)
        prefetch_to_write(slots + slot * slot_bytes);
    for (uint32_t slot = 0; slot < count; ++slot) {
        const Message message = queue[slot];
        SlotBits bits = SlotBits{message.line} << 32 | message.head;
        if (slot % flit_slots == 0)
            bits = bits << 8 * flit_header_bytes | return_credits();
        std::memcpy(slots + slot * slot_bytes, &bits, slot_bytes);
        note(sent, sends_, index, message);
    }
    spend(Channel::request, count);
    return count;
}

// With only whole lines to send, flits repeat in a pattern, which is quicker to write in one go:
// sixteen lines, with a header slot for four of them before each of the first four runs of 15
// slots. Returns how many slots it filled.
inline size_t Packing::pack_pattern(std::byte *slots, size_t room) {
    constexpr auto index = static_cast<unsigned>(Channel::data);
    constexpr unsigned lines = 16;
    constexpr unsigned headers = 4;
    constexpr unsigned length = lines * flit_slots + headers;
    const Fifo<Message> &queue = outbox_.messages(Channel::data);
    if (room < length || std::min(credits_[index], queue.size()) < lines)
        return 0;
    std::array<uint32_t, lines> heads{};
    std::array<const std::byte *, lines> from{};
    for (unsigned line = 0; line < lines; ++line) {
        if (queue[line].has(Message::partial))
            return 0;
        heads[line] = queue[line].head;
        from[line] = outbox_.payloads(Channel::data)[line].bytes.data();
    }

    for (unsigned slot = 0; slot < length; slot += flit_slots)
        prefetch_to_write(slots + (length + slot) * slot_bytes);
    for (unsigned header = 0; header < headers; ++header) {
        SlotBits bits = 0;
#pragma GCC unroll 4
        for (unsigned line = 4; line-- > 0;)
            bits = bits << 8 * shortest_message | heads[4 * header + line];
        bits = bits << 8 * flit_header_bytes | return_credits();
        std::memcpy(slots + 16 * header * slot_bytes, &bits, slot_bytes);
    }
#pragma GCC unroll 64
    for (unsigned slot = 0; slot < lines * flit_slots; ++slot)
        std::memcpy(slots + (slot + std::min(1 + slot / 15, headers)) * slot_bytes,
                    from[slot / flit_slots] + slot % flit_slots * slot_bytes, slot_bytes);
    for (const uint32_t head : heads) {
        note(sent, sends_, index, {head});
        outbox_.pop_payload(Channel::data);
    }
    spend(Channel::data, lines);
    return length;
}

inline void Packing::pack_slot_of_data(std::byte *slot) noexcept {
    const Message &message = out_.messages.front();
    const Payload &payload = outbox_.payloads(message.channel())[0];
    if (out_.done < flit_slots) {
        std::memcpy(slot, payload.bytes.data() + out_.done * slot_bytes, slot_bytes);
    } else {
        const SlotBits enables = payload.enables;
        std::memcpy(slot, &enables, slot_bytes);
    }
    --out_.owed;
    if (++out_.done == flit_slots + (message.has(Message::partial) ? 1 : 0)) {
        outbox_.pop_payload(out_.messages.pop().channel());
        out_.done = 0;
    }
}

[[gnu::flatten]] size_t Packing::pack(std::span<Slots> flits) {
    auto *const first = reinterpret_cast<std::byte *>(flits.data());
    const size_t end = flits.size() * flit_slots;
    size_t index = 0;
    if (out_.owed == 0 && sendable() == Outbox::bit(Channel::request))
        index = pack_requests(first, end);
    const size_t streaming = index + flit_slots; // past this, it is not a lone message
    size_t fetched = streaming + flit_slots;
    while (index != end) {
        std::byte *const slot = first + index * slot_bytes;
        if (index > streaming)
            for (; fetched < index + write_ahead; fetched += flit_slots)
                prefetch_to_write(first + fetched * slot_bytes);
        if (out_.line_fits(index, end)) {
            const Payload &payload = outbox_.pop_payload(out_.finish_line().channel());
            std::memcpy(slot, payload.bytes.data(), line_bytes);
            index += flit_slots;
            continue;
        }
        const bool header = index % flit_slots == 0 && out_.owed < flit_slots;
        if (header && !has_flit())
            break;
        if (header && out_.owed == 0 && sendable() == Outbox::bit(Channel::data)) {
            if (const size_t filled = pack_pattern(slot, end - index)) {
                index += filled;
                fetched = std::max(fetched, index + write_ahead);
                continue;
            }
        }
        if (header || out_.owed == 0)
            pack_messages(slot, header);
        else
            pack_slot_of_data(slot);
        // The rest of a line that a header has split, or will.
        while (++index % flit_slots != 0 && out_.done != 0)
            pack_slot_of_data(first + index * slot_bytes);
    }
    return index / flit_slots;
}

inline void Packing::take_credits(uint32_t header) {
    for (unsigned channel = 0; channel < channel_count && header != 0;
         ++channel, header >>= credit_bits) {
        if ((header & credit_field) == 0)
            continue;
        credits_[channel] += header & credit_field;
        credited_ |= 1U << channel;
        if (credits_[channel] > credit_limit_) [[unlikely]]
            protocol_error("it returned credits that it never had");
    }
}

inline void Packing::consumed(Channel channel) noexcept {
    credits_due_ |= 2 * ++unreturned_[static_cast<size_t>(channel)] >= credit_limit_;
}

inline void Packing::unpack_messages(const std::byte *slot, bool header, Receiver &to) {
    auto bits = word_at<SlotBits>(slot); // once, since the other process can still write it
    size_t room = slot_bytes;
    if (header) {
        take_credits(static_cast<uint32_t>(bits));
        bits >>= 8 * flit_header_bytes;
        room -= flit_header_bytes;
    }
    while (static_cast<uint8_t>(bits) != 0) {
        const unsigned index = (static_cast<unsigned>(bits) & 7) - 1;
        if (index >= channel_count || in_sizes_[index] > room) [[unlikely]]
            protocol_error("a slot holds something that is no message");
        const size_t size = in_sizes_[index];
        Message message{static_cast<uint32_t>(bits)};
        if (size == shortest_message) {
            message.head &= 0xFFFFFF;
            bits >>= 8 * shortest_message;
        } else if (size == addressed_size) {
            message.line = static_cast<uint64_t>(bits >> 32) & address_mask;
            bits >>= 8 * addressed_size;
        } else {
            bits >>= 32;
        }
        room -= size;

        note(received, opposite(sends_), index, message);
        if (const auto channel = static_cast<Channel>(index); carries_data(channel)) {
            in_.expect(message);
        } else {
            consumed(channel);
            to.receive(message);
        }
    }
}

inline void Packing::unpack_slot_of_data(const std::byte *slot, Receiver &to) {
    if (in_.done < flit_slots)
        std::memcpy(split_line_.data() + in_.done * slot_bytes, slot, slot_bytes);
    --in_.owed;
    if (++in_.done < flit_slots)
        return;
    const bool partial = in_.messages.front().has(Message::partial);
    if (partial && in_.done == flit_slots)
        return;
    in_.done = 0;
    const Message message = in_.messages.pop();
    consumed(message.channel());
    to.receive(message, {split_line_.data(), partial ? word_at<uint64_t>(slot) : all_bytes});
}

[[gnu::flatten]] void Packing::unpack(std::span<const Slots> flits, Receiver &to) {
    const auto *const first = reinterpret_cast<const std::byte *>(flits.data());
    const size_t end = flits.size() * flit_slots;
    for (size_t index = 0; index != end;) {
        const std::byte *const slot = first + index * slot_bytes;
        if (in_.line_fits(index, end)) {
            const Message message = in_.finish_line();
            consumed(message.channel());
            to.receive(message, {slot, all_bytes});
            index += flit_slots;
            continue;
        }
        const bool header = index++ % flit_slots == 0 && in_.owed < flit_slots;
        if (header || in_.owed == 0)
            unpack_messages(slot, header, to);
        else
            unpack_slot_of_data(slot, to);
        for (; index % flit_slots != 0 && in_.done != 0; ++index)
            unpack_slot_of_data(first + index * slot_bytes, to);
    }
}

} // namespace softhfi::cxl
