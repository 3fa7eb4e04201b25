#pragma once

#include "prov/hfi/egress.hpp"
#include "prov/hfi/rsm.hpp"
#include "prov/hfi/tid_array.hpp"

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

    // A peer on this host has made a new link, so the channel's old connection is over.
    virtual void link_replaced(Channel &channel) noexcept = 0;
    virtual void link_up(Channel &channel) noexcept = 0;
    virtual void link_accepted(Channel &channel) noexcept = 0; // the peer has answered
    // The peer has gone; `error` is 0 after an orderly close. Call Fastboxes::disconnect() now.
    virtual void link_down(Channel &channel, int error) noexcept = 0;
    // Its fastbox holds nonsense. Ignore the channel, and disconnect it after this poll.
    virtual void garbled(Channel &channel) noexcept = 0;

    virtual void unreachable(Address peer, Bytes quote) noexcept = 0;
    virtual void gone(Address peer) noexcept = 0;
    virtual void wire_failed() noexcept = 0;

protected:
    ~Client() = default;
};

// The receive pipeline, the same for every wire: key checks, TID placement, and the choice of a
// receive context.
class Ingress final : public wire::PacketWire::Listener {
public:
    Ingress(const packet::Header &blank, const Config &config, Client &client, Egress &egress,
            Counters &counters);

    // Takes an entry from a fastbox. False if no honest sender could have written it. `client` is
    // the one that we were made with; naming its type here saves most packets a virtual call.
    [[nodiscard, gnu::always_inline]] bool entry(Channel &from, Packet &packet,
                                                 auto &client) noexcept {
        using namespace packet;
        const Header &header = packet.header;
        if (!header.same<bth::PKey, kdeth::Version, kdeth::TidControl, kdeth::JKey>(full_member_) ||
            rhf::Type::in(packet.rhf) != rhf::eager || rsm.concerns(header.opcode())) [[unlikely]]
            return unusual_entry(from, packet);
        client.receive(from, header.get<bth::Context>(), packet);
        ++counters_.header_entries;
        return true;
    }

    void datagram(Address from, Bytes bytes) noexcept override { unpack(from, nullptr, bytes); }
    void unreachable(Address to, Bytes quote) noexcept override { client_.unreachable(to, quote); }
    void gone(Address to) noexcept override { client_.gone(to); }
    void wire_failed() noexcept override { client_.wire_failed(); }

    TidArray tids;
    Rsm rsm;

private:
    bool check_keys(const packet::Header &header) noexcept;
    bool unusual_entry(Channel &from, Packet &packet) noexcept;
    void accept(Channel &from, Packet &packet) noexcept;
    void unpack(Address from, Channel *known, Bytes datagram) noexcept;

    packet::Header blank_;
    packet::Header full_member_;  // a header with the keys of a full member of our partition
    std::vector<uint16_t> pkeys_; // the port's table
    Client &client_;
    Egress &egress_;
    Counters &counters_;
};

} // namespace softhfi::hfi
