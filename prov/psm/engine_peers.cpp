// The engine's peers: how their connections begin and end.
//
// A connection that fails may take messages with it. No later message passes until each side has
// had an error:
// - The sender's unfinished operations fail. If there are none, and completed sends were lost, its
// next send to that peer fails, or else its close (Failure::unreported).
// - The next connection to the same incarnation starts with a notice of the gap. Unless the
// receiver has had an error already, one of its receives fails ahead of any later message
// (Peer::gap). Within a host the receiver sees the broken link for itself.
#include "prov/base/error.hpp"
#include "prov/base/log.hpp"
#include "prov/psm/engine.hpp"

namespace softhfi::psm {

Peer &Engine::peer(Address address) {
    const auto [found, is_new] = peers_.try_emplace(address, *this, address);
    if (is_new)
        found->second.blank = adapter.blank_for(address);
    return found->second;
}

Peer *Engine::find(Address address) noexcept {
    if (last_found_ == nullptr || last_found_->address() != address) {
        const auto found = peers_.find(address);
        if (found == peers_.end())
            return nullptr;
        last_found_ = &found->second;
    }
    return last_found_;
}

void Engine::for_each_peer(const std::function<void(Peer &)> &visit) {
    for (auto &[key, peer] : peers_)
        visit(peer);
}

void Engine::sweep_peers(const std::function<bool(Address)> &named) noexcept {
    constexpr size_t slack = 32;
    last_found_ = nullptr;
    std::erase_if(peers_, [&](const auto &entry) {
        const Peer &peer = entry.second;
        return peer.state == Peer::State::idle && !peer.ignored && !peer.bound &&
               peer.handshake.offered == 0 && peer.held_messages == 0 && peer.transfers == 0 &&
               !peer.gap && peer.failure.unreported == 0 && peer.failure.interrupted == 0 &&
               &peer != last_sent_ && !named(peer.address());
    });
    forget_at_ = 2 * peers_.size() + slack;
}

int Engine::connect(Peer &peer) noexcept try {
    resume();
    if (hfi::Fastboxes *fastboxes = adapter.fastboxes()) {
        // Its own call comes first, whether from before ours or from while ours was refused: it may
        // have written and gone, and what it wrote must come before the news of that.
        const uint32_t connections = peer.connections;
        fastboxes->full_progress();
        try {
            if (peer.state != Peer::State::idle || fastboxes->connect(peer))
                return 0;
        } catch (const Error &error) {
            warn("cannot reach %s: %s", peer.address().chars().data(), error.what());
            if (error.code() == EACCES)
                explain_refusal(peer);
            return error.code();
        }
        fastboxes->full_progress();
        if (peer.state != Peer::State::idle)
            return 0;
        if (peer.connections != connections)
            return ECONNRESET;
    }
    if (adapter.wire() == nullptr || wire_failed_) {
        warn("cannot reach %s: no wire leads to such an endpoint", peer.address().chars().data());
        return EHOSTUNREACH;
    }
    connector.connect(peer);
    busy_ = true;
    return 0;
} catch (const std::bad_alloc &) {
    return ENOMEM;
}

void Engine::expect(Peer &peer) noexcept {
    if (peer.state == Peer::State::live) {
        peer.expected = true;
        if (peer.reliability)
            keepalive.watch(peer);
    }
    if (peer.state != Peer::State::idle || peer.departed)
        return;
    if (const int error = connect(peer);
        error != 0 && !peer.departed && receiver.fail_all(peer, error))
        peer.mark_reported();
}

void Engine::open(Peer &peer) noexcept {
    peer.state = Peer::State::live;
    peer.departed = peer.inject_waits = false;
    peer.inject_error = 0;
    peer.stop_probe = nullptr;
    expect(peer); // receives may have been posted before it connected
    sender.wake(peer);
}

void Engine::link_replaced(hfi::Channel &channel) noexcept {
    auto &peer = static_cast<Peer &>(channel);
    if (peer.state == Peer::State::connecting && !peer.ignored)
        connector.forget(peer); // what waited for that call can go by the fastbox
    else if (peer.state != Peer::State::idle)
        lose(peer, 0, "has been replaced by a new endpoint");
}

void Engine::link_up(hfi::Channel &channel) noexcept {
    auto &peer = static_cast<Peer &>(channel);
    if ((peer.wire = adapter.tapped_wire()) != nullptr) {
        peer.path.mtu = peer.wire->mtu(peer.address());
        try {
            recovery.start_on_fastbox(peer);
        } catch (const std::bad_alloc &) {
            out_of_memory(peer);
        }
    }
    open(peer);
}

void Engine::link_down(hfi::Channel &channel, int error) noexcept {
    auto &peer = static_cast<Peer &>(channel);
    lose(peer, peer.ignored ? peer.verdict : error,
         error == EACCES   ? "has another job key or version"
         : error == EMFILE ? "cannot be connected, since one side is out of descriptors (ulimit -n)"
         : error == EHOSTUNREACH ? "went without answering"
                                 : "has gone");
}

void Engine::garbled(hfi::Channel &channel) noexcept {
    condemn(static_cast<Peer &>(channel), EIO, "sent what makes no sense");
}

void Engine::out_of_memory(Peer &peer) noexcept {
    condemn(peer, ENOMEM, "is given up, since this process is out of memory");
}

void Engine::wire_failed() noexcept {
    wire_failed_ = true;
    for (auto &[key, peer] : peers_)
        if (!peer.link && peer.state != Peer::State::idle)
            condemn(peer, ENETDOWN, "is beyond a wire that has failed");
}

void Engine::condemn(Peer &peer, int error, const char *why) noexcept {
    if (std::exchange(peer.ignored, true))
        return;
    peer.verdict = error;
    peer.express = false;
    peer.reason = why;
    condemned_.push_back(peer);
    resume();
    busy_ = true;
}

void Engine::reap_failed_peers() noexcept {
    while (!condemned_.empty()) {
        Peer &peer = condemned_.back();
        lose(peer, peer.verdict, peer.reason);
    }
}

void Engine::explain_refusal(const Peer &peer) noexcept {
    if (!connector.has_key() && !std::exchange(refusal_explained_, true))
        complain("%s refused this endpoint. With no job key, only one user on one host can "
                 "connect: give all processes the same FI_SOFTHFI_JOB_KEY, as softhfi run does. "
                 "Two users on one host also need FI_SOFTHFI_WIRE=udp.",
                 peer.address().chars().data());
}

void Engine::lose(Peer &peer, int error, const char *why) noexcept {
    if (peer.state == Peer::State::leaving)
        error = 0;
    if (error != 0) {
        warn("%s %s", peer.address().chars().data(), why);
        ++counters.peers_failed;
    }
    if (error == EACCES)
        explain_refusal(peer);

    // What was written to a fastbox is lost if the peer never accepted the link, or if either side
    // gave the link up while both lived.
    const bool failed = error != 0 && peer.state == Peer::State::live;
    const bool accepted = peer.link && peer.link->greeted();
    const bool link_broken =
        failed && accepted &&
        (peer.ignored || peer.link->incoming().close_state.load() == wire::CloseState::broken);
    const bool fastbox_lost =
        peer.link && peer.sent_to && peer.pio.used() && (link_broken || !accepted);
    const bool sends_lost = error != 0 && (fastbox_lost || Sender::owes(peer));
    const Reliability *state = peer.reliability.get();
    const bool receives_lost =
        failed && (error == ENOMEM || (state != nullptr && (state->received.has_gap() ||
                                                            (state->may_have_more && !peer.link))));
    if (failed && !peer.link && Sender::has_undelivered(peer))
        peer.failure.interrupted = peer.incarnation;
    if (peer.state == Peer::State::live)
        peer.failure.reported = false;
    if (sends_lost)
        peer.failure.unreported = error;
    peer.gap |= link_broken;
    peer.failures += failed || sends_lost ? 1 : 0;

    const uint64_t reported_before = errors_reported_;
    tear_down(peer, error);
    if (errors_reported_ != reported_before)
        peer.mark_reported();
    if (receives_lost && !closing_)
        receiver.report_gap(peer);
    if (observer != nullptr)
        observer->on_loss(peer, error);
}

void Engine::tear_down(Peer &peer, int error) noexcept {
    const int failure = error != 0 ? error : ECONNRESET;
    connector.forget(peer);
    sender.fail_all(peer, failure);
    peer.state = Peer::State::idle;
    if (peer.link)
        adapter.fastboxes()->disconnect(peer);
    exporter.fail_all(peer, failure);
    importer.fail_all(peer, failure);
    Keepalive::forget(peer);
    recovery.stop(peer, failure);
    errors_reported_ += receiver.fail_all(peer, closing_ ? 0 : error) ? 1 : 0;

    peer.active_message = {};
    peer.blank = adapter.blank_for(peer.address());
    peer.wire = nullptr;
    peer.path.route = 0;
    if (std::exchange(peer.reason, nullptr) != nullptr)
        List<Peer, Condemned>::remove(peer);
    peer.ignored = peer.express = peer.sent_to = peer.expected = false;
    peer.departed = error == 0;
    ++peer.connections;
}

} // namespace softhfi::psm
