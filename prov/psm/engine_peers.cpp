// What the application learns when a peer's connection ends.
//
// A connection that fails may take messages with it. No later message passes until each side has
// had an error:
// - The sender's unfinished operations fail. If there are none, and completed sends were lost, its
//   next send to that peer fails, or else its close (Failure::unreported).
// - The next connection to the same endpoint starts with a notice of the gap. Unless the
//   receiver has had an error already, one of its receives fails ahead of any later message
//   (Peer::gap). Within a host, a receiver that had accepted the link also sees it break.
#include "prov/psm/engine.hpp"

namespace softhfi::psm {

Peer &Engine::peer(Address address) {
    Peer *known = peers.find(address);
    return known != nullptr ? *known : peers.add(address, transport.adapter().blank_for(address));
}

void Engine::expect(Peer &peer) noexcept {
    if (peer.live())
        transport.await(peer);
    if (!peer.closed() || peer.departed)
        return;
    if (const int error = transport.connect(peer);
        error != 0 && !peer.departed && receiver.fail_all(peer, error, phase_ == Phase::open))
        peer.mark_reported();
}

size_t Engine::renew_awaits() noexcept {
    return receiver.for_each_source([this](uint64_t source) {
        if (Peer *peer = peers.find(Address::of_key(source)); peer != nullptr && peer->live())
            transport.await(*peer);
    });
}

bool Engine::has_output(const Connection &connection) const noexcept {
    return static_cast<const Peer &>(connection).has_output;
}

bool Engine::depends_on(const Connection &connection) const noexcept {
    const auto &peer = static_cast<const Peer &>(connection);
    return peer.bound || peer.transfers > 0 || peer.awaiting_size > 0 || peer.assembly.size > 0 ||
           peer.pressure == Pressure::envelopes;
}

void Engine::on_open(Connection &connection) noexcept {
    auto &peer = static_cast<Peer &>(connection);
    peer.departed = peer.inject_waits = false;
    peer.inject_error = 0;
    transport.await(peer); // receives may have been posted before it connected
    outbox.update(peer);
    Peer::Failure &failure = peer.failure;
    if (peer.local()) { // this link may go unread too, so the notice is owed until it is accepted
        if (failure.interrupted)
            outbox.notify(peer, Notice::gap, static_cast<uint64_t>(failure.link_opened_at.count()));
        return;
    }
    if (std::exchange(failure.incarnation, peer.incarnation) != peer.incarnation)
        failure.reported = failure.interrupted = false; // those concerned its predecessor
    if (std::exchange(failure.interrupted, false))
        outbox.notify(peer, Notice::gap);
}

void Engine::on_accepted(Connection &connection) noexcept {
    auto &peer = static_cast<Peer &>(connection);
    peer.failure.interrupted = false;
    peer.update_express();
}

void Engine::on_end(Connection &connection, const transport::Ending &ending) noexcept {
    auto &peer = static_cast<Peer &>(connection);
    const int error = ending.error;
    const bool was_live = ending.was == Connection::State::live;
    const bool failed = was_live && error != 0;
    const bool sends_lost = error != 0 && ((ending.unread && peer.sent_to) ||
                                           Sender::owes(peer, ending.unacknowledged()));
    if (ending.local ? sends_lost
                     : failed && Sender::has_undelivered(peer, ending.unacknowledged())) {
        peer.failure.interrupted = true;
        peer.failure.link_opened_at = peer.opened_at;
    }
    if (was_live)
        peer.failure.reported = false;
    if (sends_lost)
        peer.failure.unreported = error;
    peer.failure.at = transport.clock().now();
    peer.gap |= ending.broken;
    peer.failures += failed || sends_lost ? 1 : 0;
    peer.sent_to = false;
    peer.departed = error == 0;

    fail_operations(peer, ending, error != 0 ? error : ECONNRESET);
    if (ending.missing && phase_ == Phase::open)
        receiver.report_gap(peer);
    if (responder.observer != nullptr)
        responder.observer->on_loss(peer, error);
}

void Engine::fail_operations(Peer &peer, const transport::Ending &ending, int error) noexcept {
    const uint64_t reported_before = completions.errors_reported();
    const bool open = phase_ == Phase::open;
    sender.fail_all(peer, ending, error);
    rendezvous_sender.fail_all(peer, error);
    rendezvous_receiver.fail_all(peer, error);
    peer.active_message = {};
    if (receiver.fail_all(peer, open ? ending.error : 0, open) ||
        completions.errors_reported() != reported_before)
        peer.mark_reported();
}

} // namespace softhfi::psm
