#pragma once

#include "hfi/egress.hpp"
#include "hfi/rsm.hpp"
#include "hfi/tid_array.hpp"

namespace softhfi::hfi {

// The software above the adapter.
class Client {
public:
    // Finds or makes the channel to a peer.
    virtual Channel &channel(Address peer) = 0;
    // The channel whose connection a packet from a wire belongs to, or null.
    virtual Channel *sender_of(Address from, const packet::Header &header) noexcept = 0;

    // An entry of a receive context's header queue.
    virtual void receive(Channel &from, unsigned context, const Packet &packet) noexcept = 0;
    // A sound packet from a wire that belongs to no connection. `keyed` if it has our keys.
    virtual void receive_stray(Address from, const Packet &packet, bool keyed) noexcept = 0;

    // A peer on this host has called anew: whatever the channel had with it is over.
    virtual void link_replaced(Channel &channel) noexcept = 0;
    virtual void link_up(Channel &channel) noexcept = 0;
    // The peer has gone; `error` is 0 after an orderly close. Call Lanes::disconnect() now.
    virtual void link_down(Channel &channel, int error) noexcept = 0;
    // Its lane holds nonsense. Ignore the channel, and disconnect it after this poll.
    virtual void garbled(Channel &channel) noexcept = 0;

    virtual void unreachable(Address peer, Bytes quote) noexcept = 0;
    virtual void wire_failed() noexcept = 0;

protected:
    ~Client() = default;
};

// The receive pipeline, the same for every wire: key checks, TID placement, and the choice of a
// receive context.
class Ingress final : public wire::PacketWire::Listener {
public:
    Ingress(const packet::Header &blank, const Config &config, Client &client, Egress &egress,
            Counters &counters)
        : tids(config.tid_entries, counters), blank_(blank), client_(client), egress_(egress),
          counters_(counters) {}

    // An entry from a lane. False if no honest sender could have written it.
    [[nodiscard]] bool entry(Channel &from, Packet &packet) noexcept {
        using namespace packet;
        if (!packet.header.same<bth::PKey, kdeth::Version, kdeth::TidControl, kdeth::JKey>(
                blank_) ||
            rhf::Type::in(packet.rhf) != rhf::eager || !full_member()) [[unlikely]]
            return unusual_entry(from, packet);
        dispatch(from, packet);
        return true;
    }

    void datagram(Address from, Bytes bytes) noexcept override { unpack(from, nullptr, bytes); }
    void unreachable(Address to, Bytes quote) noexcept override { client_.unreachable(to, quote); }
    void wire_failed() noexcept override { client_.wire_failed(); }

    TidArray tids;
    Rsm rsm;

private:
    static constexpr uint32_t membership_bit = 0x8000;

    [[nodiscard]] bool full_member() const noexcept {
        return (blank_.get<packet::bth::PKey>() & membership_bit) != 0;
    }

    void dispatch(Channel &from, const Packet &packet) noexcept {
        unsigned context = packet.header.get<packet::bth::Context>();
        if (rsm.concerns(packet.header.opcode()))
            context = map(packet, context);
        ++counters_.header_entries;
        client_.receive(from, context, packet);
    }

    unsigned map(const Packet &packet, unsigned context) noexcept;
    bool has_our_keys(const packet::Header &header) noexcept;
    bool unusual_entry(Channel &from, Packet &packet) noexcept;
    void accept(Channel &from, Packet &packet) noexcept;
    void unpack(Address from, Channel *known, Bytes datagram) noexcept;

    packet::Header blank_;
    Client &client_;
    Egress &egress_;
    Counters &counters_;
};

} // namespace softhfi::hfi
