#pragma once

#include "prov/hfi/send_context.hpp"

namespace softhfi::hfi {

// A packet as a receive context hands it to software. The header is a private copy; the payload
// may lie where its sender can still change it, and is valid until the handler returns.
struct Packet {
    packet::Header header;
    uint64_t rhf;
    Bytes payload;
};

// The receiving end of a fastbox: one sender's header queue. We never write an entry.
class HeaderQueue {
public:
    void attach(wire::Fastbox &fastbox, const wire::Port &port) noexcept {
        *this = HeaderQueue(fastbox, port);
    }
    void detach() noexcept { *this = {}; }
    HeaderQueue() noexcept = default;

    [[nodiscard]] bool attached() const noexcept { return fastbox_ != nullptr; }

    // The RHF at the head, if an entry is there; else 0.
    [[nodiscard]] uint64_t peek() const noexcept {
        // Acquire pairs with SendContext::publish(): whoever sees the RHF sees the whole packet.
        const uint64_t rhf = block(head_).rhf.load(std::memory_order_acquire);
        return packet::rhf::Sequence::in(rhf) == sequence_ ? rhf : 0;
    }

    void prefetch(unsigned ahead) const noexcept { __builtin_prefetch(&block(head_ + ahead)); }

    // Takes the entry that peek() found. An inline payload is gathered in `scratch`.
    // False if the entry makes no sense.
    [[nodiscard, gnu::always_inline]] bool pop(uint64_t rhf, Packet &into,
                                               std::byte *scratch) noexcept {
        into.header.words = block(head_).words;
        std::atomic_signal_fence(std::memory_order_seq_cst); // from here on, only the copy is read
        into.rhf = rhf;
        into.payload = {};
        advance();
        if (packet::rhf::Length::in(rhf) != into.header.get<packet::lrh::Length>()) [[unlikely]]
            return false;
        return packet::rhf::Length::in(rhf) == packet::Header::length_dw(0) ||
               find_payload(into, scratch);
    }

    // Call this only once the packet has been handled, since credits free its buffer.
    [[nodiscard]] bool credits_due(uint64_t rhf) const noexcept {
        return head_ - returned_ >= wire::fastbox_blocks / 3 ||
               packet::rhf::ReturnCredit::in(rhf) != 0;
    }
    void return_credits() noexcept {
        returned_ = head_;
        fastbox_->credit.store(head_ % credit_modulus, std::memory_order_release); // see refresh()
    }

    void set_watched(bool watched) noexcept { fastbox_->watched.store(watched ? 1 : 0); }
    [[nodiscard]] uint32_t position() const noexcept { return head_; }

    // Whether the blocks ahead hold only what a sender could have left there.
    [[nodiscard]] bool sane() const noexcept;

private:
    HeaderQueue(wire::Fastbox &fastbox, const wire::Port &port) noexcept
        : fastbox_(&fastbox), port_(&port) {}

    [[nodiscard]] const wire::Block &block(uint32_t position) const noexcept {
        return fastbox_->blocks[position % wire::fastbox_blocks];
    }
    void advance() noexcept {
        ++head_;
        sequence_ = packet::rhf::next_sequence(sequence_);
    }
    bool find_payload(Packet &into, std::byte *scratch) noexcept;

    wire::Fastbox *fastbox_ = nullptr;
    uint32_t head_ = 0;
    uint32_t returned_ = 0;
    uint8_t sequence_ = 1;
    const wire::Port *port_ = nullptr;
};

} // namespace softhfi::hfi
