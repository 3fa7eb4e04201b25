#include "cxl/link/packing.hpp"

#include <bit>

namespace softhfi::cxl {
namespace {

constexpr size_t header_bytes = 4;
constexpr unsigned credit_bits = 6;
constexpr uint32_t credit_field = (1U << credit_bits) - 1;
constexpr size_t shortest_message = 3;
constexpr size_t address_bytes = 6;

// The other processor read these flits last, so each has to be taken from its cache.
constexpr size_t write_ahead_bytes = 16 * sizeof(Slots);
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
    if (size > sizeof message.head)
        std::memcpy(at + sizeof message.head, &message.line, address_bytes);
}

template <class Word> Word word_at(const std::byte *at) noexcept {
    Word word = 0;
    std::memcpy(&word, at, sizeof word);
    return word;
}

// Reads up to a byte past the message's end.
Message get_message(const std::byte *at, size_t size) noexcept {
    const auto head = word_at<uint32_t>(at);
    if (size == shortest_message)
        return {head & 0xFFFFFF};
    return {head, size == sizeof head ? 0 : word_at<uint64_t>(at + 2) >> 16};
}

} // namespace

Packing::Packing(Direction sends, uint32_t credits, Outbox &outbox) noexcept
    : sends_(sends), outbox_(outbox), credit_limit_(credits) {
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

// Returns where the next message would go.
inline size_t Packing::pack_channel(unsigned index, std::byte *slot, size_t at) {
    const auto channel = static_cast<Channel>(index);
    const size_t size = packed_bytes(sends_, channel);
    const uint32_t most = std::min(credits_[index], outbox_.messages(channel).size());
    uint32_t count = 0;
    for (; count < most && at + size <= slot_bytes; ++count, at += size) {
        const Message message = outbox_.messages(channel)[count];
        put_message(slot + at, message, size);
        if (carries_data(channel))
            out_.expect(message);
        ++sent.messages[index][message.opcode()];
        if (observer != nullptr) [[unlikely]]
            observer->observe(sends_, message);
    }
    outbox_.drop(channel, count);
    if ((credits_[index] -= count) == 0) {
        credited_ &= ~Outbox::bit(channel);
        ++credit_stalls;
    }
    return at;
}

// Channels take turns to go first, so that a stream on one does not shut the others out.
inline void Packing::pack_messages(std::byte *slot, size_t at) {
    unsigned wanted = sendable();
    for (bool first = true; wanted != 0 && at + shortest_message <= slot_bytes; first = false) {
        const unsigned later = wanted & later_channels_;
        const unsigned index = std::countr_zero(later != 0 ? later : wanted);
        if (first)
            later_channels_ = ~1U << index;
        wanted &= ~(1U << index);
        at = pack_channel(index, slot, at);
    }
}

void Packing::pack_slot_of_data(std::byte *slot) noexcept {
    const Message message = out_.messages.front();
    if (out_.done == 0)
        out_.payload = outbox_.pop_payload(message.channel());
    if (out_.done < flit_slots) {
        std::memcpy(slot, out_.payload.bytes.data() + out_.done * slot_bytes, slot_bytes);
    } else {
        std::memset(slot, 0, slot_bytes);
        std::memcpy(slot, &out_.payload.enables, sizeof out_.payload.enables);
    }
    --out_.owed;
    if (++out_.done == flit_slots + (message.has(Message::partial) ? 1 : 0)) {
        out_.messages.pop();
        out_.done = 0;
    }
}

size_t Packing::pack(std::span<Slots> flits) {
    auto *const first = reinterpret_cast<std::byte *>(flits.data());
    const size_t end = flits.size() * flit_slots;
    size_t index = 0;
    while (index != end) {
        std::byte *const slot = first + index * slot_bytes;
        prefetch_to_write(slot + write_ahead_bytes);
        if (out_.line_fits(index, end)) {
            const Payload &payload = outbox_.pop_payload(out_.finish_line().channel());
            std::memcpy(slot, payload.bytes.data(), line_bytes);
            index += flit_slots;
            continue;
        }
        const bool header = index % flit_slots == 0 && out_.owed < flit_slots;
        if (header && !has_flit())
            break;
        if (header || out_.owed == 0) {
            const std::array<uint32_t, 4> blank{header ? return_credits() : 0};
            std::memcpy(slot, blank.data(), slot_bytes);
            pack_messages(slot, header ? header_bytes : 0);
        } else {
            pack_slot_of_data(slot);
        }
        ++index;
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

inline void Packing::unpack_messages(const std::byte *slot, size_t at, Receiver &to) {
    // The other process can still write the slot, so it is read once.
    std::array<std::byte, slot_bytes + 1> copy{};
    std::memcpy(copy.data(), slot, slot_bytes);
    while (at + shortest_message <= slot_bytes && copy[at] != std::byte{0}) {
        const unsigned index = (std::to_integer<unsigned>(copy[at]) & 7) - 1;
        if (index >= channel_count) [[unlikely]]
            protocol_error("a message is on no channel");
        const auto channel = static_cast<Channel>(index);
        const size_t size = packed_bytes(opposite(sends_), channel);
        if (at + size > slot_bytes) [[unlikely]]
            protocol_error("a message runs past its slot");
        const Message message = get_message(copy.data() + at, size);
        at += size;

        ++received.messages[index][message.opcode()];
        if (observer != nullptr) [[unlikely]]
            observer->observe(opposite(sends_), message);
        if (carries_data(channel)) {
            in_.expect(message);
        } else {
            consumed(channel);
            to.receive(message);
        }
    }
}

void Packing::unpack_slot_of_data(const std::byte *slot, Receiver &to) {
    if (in_.done < flit_slots)
        std::memcpy(in_.payload.bytes.data() + in_.done * slot_bytes, slot, slot_bytes);
    --in_.owed;
    if (++in_.done < flit_slots)
        return;
    const bool partial = in_.messages.front().has(Message::partial);
    if (partial && in_.done == flit_slots)
        return;
    in_.payload.enables = partial ? word_at<uint64_t>(slot) : all_bytes;
    in_.done = 0;
    const Message message = in_.messages.pop();
    consumed(message.channel());
    to.receive(message, in_.payload.data());
}

void Packing::unpack(std::span<const Slots> flits, Receiver &to) {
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
        if (header)
            take_credits(word_at<uint32_t>(slot));
        if (header || in_.owed == 0)
            unpack_messages(slot, header ? header_bytes : 0, to);
        else
            unpack_slot_of_data(slot, to);
    }
}

} // namespace softhfi::cxl
