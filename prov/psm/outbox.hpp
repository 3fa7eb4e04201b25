#pragma once

#include "prov/psm/peer.hpp"
#include "prov/transport/transport.hpp"

namespace softhfi::psm {

using transport::Transport;

// Sends the protocols' own packets, which are never refused. Those that find no room wait in their
// peer's outbox. That goes ahead of the peer's backlog, so no message can hold up an answer.
class Outbox {
public:
    explicit Outbox(Transport &transport) noexcept : transport_(transport) {}

    // These drop the packet if the peer has no live connection.
    void post(Peer &peer, Header header, Bytes payload = {}) noexcept;
    void post_active(Peer &peer, Header header, Bytes payload) noexcept; // in several if need be
    void notify(Peer &peer, Notice notice, uint64_t argument = 0) noexcept {
        post(peer, peer.header(Opcode::notice, static_cast<uint64_t>(notice), argument));
    }

    // The peers that have an outbox or a backlog.
    List<Peer, HasOutput> &waiting() noexcept { return waiting_; }
    [[nodiscard]] bool busy() const noexcept { return !waiting_.empty(); }
    // Puts the peer in that list, or takes it out, as its queues now require.
    void update(Peer &peer) noexcept;
    // Sends the first packet of a peer's outbox. False if there is no room for it.
    bool send_next(Peer &peer);

private:
    Transport &transport_;
    List<Peer, HasOutput> waiting_;
};

} // namespace softhfi::psm
