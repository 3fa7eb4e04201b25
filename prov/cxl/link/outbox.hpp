#pragma once

#include "prov/cxl/link/fifo.hpp"
#include "prov/cxl/link/protocol.hpp"

#include <atomic>
#include <cstring>

namespace softhfi::cxl {

// For the timed model, the host notes by CQID which requests waited for a snoop of another device.
// It does so before it answers, and the device clears the note before it uses the CQID again.
enum class SnoopNote : uint8_t { none, clean, dirty };
using SnoopNotes = std::array<std::atomic<SnoopNote>, id_count>;

// An agent's outgoing messages, in a queue for each channel. Messages arrive in the order in which
// they leave here, so this is the one place where a channel can overtake another.
class Outbox {
public:
    explicit Outbox(Direction direction, Rules rules = {}) noexcept
        : holds_snoops_(direction == Direction::h2d && rules.snoop_pushes_go) {}

    static constexpr unsigned bit(Channel channel) noexcept {
        return 1U << static_cast<unsigned>(channel);
    }

    void push(Message message) {
        queue(message.channel()).append() = message;
        occupied_ |= bit(message.channel());
    }

    void push(Message message, const std::byte *line) {
        Payload &payload = payloads_[payload_index(message.channel())].append();
        std::memcpy(payload.bytes.data(), line, line_bytes);
        payload.enables = all_bytes;
        push(message);
    }

    void push(Message message, const Payload &payload) {
        payloads_[payload_index(message.channel())].append() = payload;
        if (payload.enables != all_bytes)
            message.head |= Message::partial << 20;
        push(message);
    }

    // The outboxes at both ends of a link have the same notes, if any.
    void share(SnoopNotes &notes) noexcept { notes_ = &notes; }
    void note_snoop(unsigned cqid, bool dirty) noexcept {
        if (notes_ != nullptr)
            (*notes_)[cqid].store(dirty ? SnoopNote::dirty : SnoopNote::clean,
                                  std::memory_order_relaxed);
    }
    SnoopNote take_snoop_note(unsigned cqid) noexcept {
        if (notes_ == nullptr || (*notes_)[cqid].load(std::memory_order_relaxed) == SnoopNote::none)
            [[likely]]
            return SnoopNote::none;
        return (*notes_)[cqid].exchange(SnoopNote::none, std::memory_order_relaxed);
    }

    [[nodiscard]] bool empty() const noexcept { return occupied_ == 0; }

    // A bit for each channel whose first message may leave. Snoops wait for all earlier responses,
    // which also keeps them from coming between a read's data and its GO.
    [[nodiscard]] unsigned ready() const noexcept {
        const bool held = holds_snoops_ && (occupied_ & bit(Channel::response)) != 0;
        return held ? occupied_ & ~bit(Channel::request) : occupied_;
    }

    // Removes a channel's first messages, which have left.
    void drop(Channel channel, uint32_t count) noexcept {
        queue(channel).drop(count);
        if (queue(channel).empty())
            occupied_ &= ~bit(channel);
    }

    // A payload stays after its message has left, until it is popped in turn.
    const Payload &pop_payload(Channel channel) noexcept {
        return payloads_[payload_index(channel)].pop();
    }

    [[nodiscard]] const Fifo<Message> &messages(Channel channel) const noexcept {
        return messages_[static_cast<size_t>(channel)];
    }
    [[nodiscard]] const Fifo<Payload> &payloads(Channel channel) const noexcept {
        return payloads_[payload_index(channel)];
    }

    // Hands a channel's first message straight to the other agent, with no link between.
    void deliver(Channel channel, Receiver &to) {
        const Message message = messages(channel)[0];
        drop(channel, 1);
        if (carries_data(channel))
            to.receive(message, pop_payload(channel).data());
        else
            to.receive(message);
    }

    void add_to(Fingerprint &fingerprint) const {
        for (const Fifo<Message> &messages : messages_)
            for (uint32_t index = 0; index < messages.size(); ++index)
                fingerprint.add(messages[index].head);
        fingerprint.add(0);
        for (const Fifo<Payload> &payloads : payloads_)
            for (uint32_t index = 0; index < payloads.size(); ++index)
                fingerprint.add(payloads[index].bytes);
    }

private:
    static size_t payload_index(Channel channel) noexcept {
        return channel == Channel::data ? 0 : 1;
    }
    Fifo<Message> &queue(Channel channel) noexcept {
        return messages_[static_cast<size_t>(channel)];
    }

    unsigned occupied_ = 0;
    bool holds_snoops_;
    SnoopNotes *notes_ = nullptr;
    std::array<Fifo<Message>, channel_count> messages_;
    std::array<Fifo<Payload>, 2> payloads_;
};

} // namespace softhfi::cxl
