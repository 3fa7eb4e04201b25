#include "prov/psm/keepalive.hpp"

#include "prov/psm/engine.hpp"

namespace softhfi::psm {
namespace {

constexpr Time longest_keepalive_interval = std::chrono::milliseconds(250);
constexpr size_t receives_worth_a_keepalive = 64; // it costs as much as looking at this many

bool is_needed(const Peer &peer) noexcept {
    const Reliability &state = *peer.reliability;
    return peer.expected || peer.bound || state.may_have_more || !state.sent.empty() ||
           state.received.has_gap() || peer.transfers > 0 || peer.awaiting_size > 0 ||
           peer.assembly.size > 0 || peer.pressure == Pressure::envelopes ||
           peer.handshake.rejected;
}

} // namespace

Time Keepalive::interval() const noexcept {
    return std::min(longest_keepalive_interval, engine_.peer_timeout / 8);
}

void Keepalive::begin_watching(Peer &peer) noexcept {
    peer.reliability->watched = peer.reliability->heard = true;
    watched_.push_back(peer);
    if (next_round_ == Time::max())
        next_round_ = engine_.clock.now() + interval();
    engine_.resume();
}

void Keepalive::forget(Peer &peer) noexcept {
    peer.stop_probe = nullptr;
    peer.rejection_probe = nullptr;
    if (peer.reliability && std::exchange(peer.reliability->watched, false))
        List<Peer, Watched>::remove(peer);
}

void Keepalive::on_answer(Peer &peer, uint64_t check, bool has_more) noexcept {
    Reliability &state = *peer.reliability;
    if (state.asked_for_more != 0 && check >= state.asked_for_more && !has_more)
        state.may_have_more = false;
}

// The probe has the second half of the timeout, so a host that falls silent under a stopped peer
// also fails after one timeout.
Time Keepalive::discount_stop(Peer &peer, Time silence) noexcept {
    const Time half = engine_.peer_timeout / 2;
    if (silence < half)
        peer.stop_probe = nullptr;
    else if (!peer.stop_probe)
        peer.stop_probe = engine_.adapter.wire()->probe_for_stop(peer.address(), half);
    else if (peer.stop_probe->is_stopped())
        return half;
    return silence;
}

// Posting a receive sets Peer::expected, and only this clears it, which keeps matching short.
void Keepalive::find_expected_peers() noexcept {
    for (Peer &peer : watched_)
        peer.expected = false;
    receives_to_search_ = engine_.receiver.for_each_source([&](uint64_t source) {
        if (Peer *peer = engine_.find(Address::of_key(source));
            peer != nullptr && peer->state == Peer::State::live)
            engine_.expect(*peer);
    });
}

void Keepalive::ask(Peer &peer) noexcept {
    const uint64_t check = engine_.recovery.send_check(peer);
    if (peer.reliability->asked_for_more == 0)
        peer.reliability->asked_for_more = check;
}

// Silence is counted in rounds, so that time in which we ourselves were stopped does not count.
void Keepalive::send_keepalives(Time now) noexcept {
    // The receives are searched once that costs no more than the keepalives that it may save, and
    // before a peer is given up for their sake.
    size_t saving = 0;
    bool failing = false;
    for (const Peer &peer : watched_) {
        saving += peer.expected && !peer.reliability->heard ? receives_worth_a_keepalive : 0;
        failing |= peer.expected && peer.reliability->silence + interval() > engine_.peer_timeout;
    }
    if (saving > receives_to_search_ || failing)
        find_expected_peers();
    else
        receives_to_search_ -= saving;

    for (Peer &peer : watched_) {
        Reliability &state = *peer.reliability;
        if (peer.state != Peer::State::live || !is_needed(peer)) {
            forget(peer);
            continue;
        }
        state.silence = discount_stop(
            peer, std::exchange(state.heard, false) ? Time{} : state.silence + interval());
        if (state.silence > engine_.peer_timeout)
            engine_.condemn(peer, ETIMEDOUT,
                            "has been silent for longer than FI_SOFTHFI_PEER_TIMEOUT");
        else if (state.silence > Time{})
            ask(peer);
    }
    next_round_ = watched_.empty() ? Time::max() : now + interval();
}

} // namespace softhfi::psm
