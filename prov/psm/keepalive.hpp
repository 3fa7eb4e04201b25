#pragma once

#include "prov/psm/peer.hpp"

namespace softhfi::psm {

// Finds out whether peers on other hosts still live. A local peer's socket says when it dies.
//
// Only the peers that something may depend on are watched, so idle ones cost nothing. One that
// falls silent gets error checks. It has failed when its port stays closed, or when the peer
// timeout passes and its wire cannot show that it is merely stopped.
//
// A sender may hold sends that it has reported as complete, and they die with it. So a peer that
// has sent is watched until it answers a check by saying that it has nothing more. If it dies
// before that, even a receive from any source may be waiting in vain.
class Keepalive {
public:
    explicit Keepalive(Engine &engine) noexcept : engine_(engine) {}

    // Something may now depend on this peer. It needs a Reliability.
    void watch(Peer &peer) noexcept {
        if (!peer.reliability->watched && !peer.link) [[unlikely]]
            begin_watching(peer);
    }
    static void forget(Peer &peer) noexcept;

    void on_data(Peer &peer) noexcept {
        peer.reliability->may_have_more = true;
        peer.reliability->asked_for_more = 0;
        watch(peer);
    }
    static void on_answer(Peer &peer, uint64_t check, bool has_more) noexcept;

    // Gives the time for which a peer has been silent, less the time that it has spent stopped.
    Time discount_stop(Peer &peer, Time silence) noexcept;

    void run_timers(Time now) noexcept {
        if (now >= next_round_)
            send_keepalives(now);
    }
    [[nodiscard]] Time next_deadline() const noexcept { return next_round_; }

private:
    [[nodiscard]] Time interval() const noexcept;
    void begin_watching(Peer &peer) noexcept;
    void send_keepalives(Time now) noexcept;
    void ask(Peer &peer) noexcept;
    void find_expected_peers() noexcept;

    Engine &engine_;
    List<Peer, Watched> watched_;
    Time next_round_ = Time::max();
    size_t receives_to_search_ = 0; // what is left of the last search's cost
};

} // namespace softhfi::psm
