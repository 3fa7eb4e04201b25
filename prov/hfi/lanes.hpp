#pragma once

#include "hfi/ingress.hpp"
#include "wire/shm_wire.hpp"

namespace softhfi::hfi {

// The adapter's side of the shm wire: it gives channels their lanes, and reads the header queues.
//
// A few recently active queues are polled directly. The other senders ring a doorbell, so idle
// peers cost nothing. A sender that looks just as its queue cools may fail to ring, and the slow
// sweep finds what it wrote.
class Lanes final : wire::ShmWire::Listener {
public:
    Lanes(Address name, Descriptor listener, const JobKey &key, const Topology &topology,
          Client &client, Ingress &ingress, Counters &counters);

    [[nodiscard]] const wire::ShmWire &wire() const noexcept { return wire_; }
    [[nodiscard]] bool any_hot() const noexcept { return hot_count_ > 0; }

    // False if the peer is not on this host. Throws on other failures.
    bool connect(Channel &channel);
    void disconnect(Channel &channel) noexcept;
    [[nodiscard]] Channel *find(Address peer) const noexcept;

    bool poll() noexcept {
        bool moved = false;
        for (unsigned i = 0; i < hot_count_; ++i)
            if (hot_[i].channel->queue.peek() != 0)
                moved |= drain(*hot_[i].channel, poll_budget);
        if (port_.rung.load(std::memory_order_relaxed) != 0) [[unlikely]]
            moved |= answer_doorbells();
        return moved;
    }

    bool tend() noexcept; // sockets: arrivals and departures
    // Cools the queues that have been idle since the last sweep, and looks at some of the others.
    bool sweep(size_t queues) noexcept;
    // From now on any sender makes the wire's descriptor readable. False if one already has news.
    bool fall_asleep() noexcept;

private:
    static constexpr unsigned most_hot = 8;
    static constexpr unsigned poll_budget = 64; // packets from one queue in one poll

    struct Hot {
        Channel *channel;
        uint32_t position; // of its queue at the last sweep
    };
    // Eager buffers that a peer we gave up may still be reading.
    struct Debt {
        wire::ShmWire::Link link;
        std::vector<uint8_t> buffers;
    };

    void greeted(const wire::ShmWire::Link &link) override;
    void ended(wire::ShmLink &link, int error) override;

    void attach(Channel &channel, const wire::ShmWire::Link &link);
    bool drain(Channel &channel, unsigned budget) noexcept;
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
    std::vector<Debt> debts_;
    std::vector<unsigned> just_cooled_; // bells
    size_t swept_ = 0;
    // Inline payloads are copied in whole blocks.
    std::array<std::byte, packet::max_payload_bytes + inline_block_bytes> scratch_;
};

} // namespace softhfi::hfi
