#pragma once

#include "prov/hfi/ingress.hpp"
#include "prov/wire/shm_wire.hpp"

namespace softhfi::hfi {

// The adapter's side of the shm wire: it gives channels their fastboxes, and reads the header
// queues.
//
// The recently active ("hot") queues are polled directly. The other senders ring a doorbell, so
// idle peers cost nothing. A sender that looks just as its queue stops being hot may fail to ring,
// and the slow sweep finds what it wrote.
class Fastboxes final : wire::ShmWire::Listener {
public:
    Fastboxes(Address name, wire::ShmSetup setup, const JobKey &key, const Clock &clock,
              Client &client, Ingress &ingress, Counters &counters);

    [[nodiscard]] const wire::ShmWire &wire() const noexcept { return wire_; }
    // True until a sweep has made sure that every sender will ring.
    [[nodiscard]] bool needs_sweep() const noexcept {
        return hot_count_ > 0 || !just_cooled_.empty();
    }

    // False if the peer is not on this host. Throws on other failures.
    bool connect(Channel &channel);
    void disconnect(Channel &channel) noexcept;
    [[nodiscard]] Channel *find(Address peer) const noexcept;

    // Calls drain(channel, budget) for each hot queue that has an entry; that should come back to
    // drain() below.
    [[gnu::always_inline]] bool poll(auto &&drain) noexcept {
        bool moved = false;
        for (Hot &hot : std::span(hot_).first(hot_count_)) {
            if (hot.channel->queue.peek() != 0) {
                // Looking past a lone packet would wait for a cache line that the sender holds.
                drain(*hot.channel, std::exchange(hot.budget, poll_budget));
                moved = true;
            } else if (hot.budget != 1) {
                hot.budget = 1;
            }
        }
        if (port_.rung.load(std::memory_order_relaxed) != 0) [[unlikely]]
            moved |= answer_doorbells();
        return moved;
    }

    [[gnu::always_inline]] bool drain(Channel &channel, unsigned budget, auto &client) noexcept {
        Packet packet; // NOLINT: pop() fills it
        unsigned count = 0;
        for (uint64_t rhf = 0;
             count < budget && !channel.ignored && (rhf = channel.queue.peek()) != 0; ++count) {
            // The poll after a lone packet must find the next block here already.
            channel.queue.prefetch(budget == 1 ? 2 : 1);
            if (!channel.queue.pop(rhf, packet, scratch_.data()) ||
                !ingress_.entry(channel, packet, client)) [[unlikely]]
                reject(channel);
            if (channel.queue.credits_due(rhf)) [[unlikely]]
                return_credits(channel);
        }
        return count > 0;
    }

    bool full_progress() noexcept; // handles the peers that connect and disconnect
    // Cools the queues that have been idle since the last sweep, and looks at some of the others.
    bool sweep(size_t queues) noexcept;
    // From now on any sender makes the wire's descriptor readable. False if a packet has come
    // already.
    bool prepare_to_sleep() noexcept;

private:
    static constexpr unsigned most_hot = 64;
    static constexpr unsigned poll_budget = 64; // packets from one queue in one poll

    struct Hot {
        Channel *channel;
        uint32_t position; // of its queue at the last sweep
        unsigned budget = 1;
    };
    // Eager buffers that a peer we gave up may still be reading.
    struct HeldBuffers {
        wire::ShmWire::Link link;
        BufferSet buffers;
    };

    void greeted(const wire::ShmWire::Link &link) override;
    void ended(wire::ShmLink &link, int error) override;

    void attach(Channel &channel, const wire::ShmWire::Link &link);
    void return_credits(Channel &channel) noexcept;
    bool answer_doorbells() noexcept;
    bool look_at(Channel &channel) noexcept;
    void cool(unsigned index) noexcept;
    void ring_own_bell(const Channel &channel) noexcept;
    void reject(Channel &channel) noexcept;

    unsigned hot_count_ = 0;
    std::array<Hot, most_hot> hot_{};
    wire::ShmWire wire_;
    wire::Port &port_;
    Client &client_;
    Ingress &ingress_;
    Counters &counters_;
    EagerPool pool_;
    std::vector<Channel *> channels_; // by bell
    std::vector<HeldBuffers> held_;
    std::vector<unsigned> just_cooled_; // bells
    size_t swept_ = 0;
    // Inline payloads are copied in whole blocks.
    std::array<std::byte, packet::max_payload_bytes + inline_block_bytes> scratch_;
};

} // namespace softhfi::hfi
