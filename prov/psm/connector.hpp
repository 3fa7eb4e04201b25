#pragma once

#include "prov/base/job_key.hpp"
#include "prov/psm/peer.hpp"

namespace softhfi::psm {

// Makes and ends connections over a packet wire. Each greeting carries a proof of the job key.
//
//   A                                            B
//   nonce a                      ------------>   keeps nothing but its own next nonce
//   connected                    <------------   nonce b, echo a
//   nonce a, echo b; data        ------------>   connected
//
// A side connects only when its own fresh nonce comes back, so an old or replayed greeting changes
// nothing, and crossed calls meet in one connection. The nonces give the first PSNs and the
// connection numbers that each later packet carries; that is how a new endpoint on an old address
// is told from the old one. Greetings are repeated until answered. Each also carries its endpoint's
// incarnation, a random number that tells a peer that has lost its connection from a successor.
//
// With no job key, a greeting is accepted only from a port that this user holds on this host.
//
// The first two are padded and sent in several sizes. The largest that makes the round trip is the
// path's MTU, even where a router drops larger ones in silence.
//
// A wire that needs locators gets them from the greetings, and gives a route. The third step is the
// first to take it. It starts narrow, and each side widens its direction by padded probes. Nobody
// there says that a peer has gone, so each error check comes with a probe of the peer's address,
// which only a stranger to the connection answers.
class Connector {
public:
    Connector(Engine &engine, const JobKey &key, uint64_t seed) noexcept
        : engine_(engine), key_(key), nonces_(seed), incarnation_(nonces_.next()) {}

    [[nodiscard]] bool has_key() const noexcept { return !key_.empty(); }

    [[nodiscard]] bool busy() const noexcept { return !calling_.empty(); }

    void connect(Peer &peer);
    void confirm(Peer &peer) noexcept; // repeats the third step
    void probe_port(const Peer &peer) noexcept;
    void probe(Peer &peer) noexcept; // tries the wider sizes of a route, a few times in all
    // Tells a peer that we are closing, until it answers.
    void leave(Peer &peer) noexcept;
    void forget(Peer &peer) noexcept;

    [[nodiscard]] static bool belongs(const Peer &peer, const Header &header) noexcept;
    void on_stray(Address from, const hfi::Packet &packet, bool keyed);
    void on_farewell(Peer &peer, const hfi::Packet &packet) noexcept;
    void on_unreachable(Address to, Bytes quote) noexcept;
    void on_gone(Address to) noexcept;
    void run_timers(Time now) noexcept;
    [[nodiscard]] Time next_deadline() const noexcept { return next_retry_; }

private:
    enum class Step : uint32_t { calling, connected, probe, probed };
    struct Greeting;

    uint64_t offered(Peer &peer) noexcept;
    void call(Peer &peer) noexcept;
    void greet(const Peer &peer, uint64_t nonce, uint64_t echo, uint32_t size, Step step) noexcept;
    [[nodiscard]] bool read_greeting(Bytes payload, Greeting &greeting,
                                     Bytes &locator) const noexcept;
    void on_greeting(Address from, const hfi::Packet &packet);
    bool admits(Address from, const Header &header, uint64_t nonce);
    void establish(Peer &peer, const Greeting &greeting, Bytes locator);
    void on_probe(Peer &peer, const Greeting &greeting) noexcept;
    static void widen(Peer &peer, const Greeting &greeting) noexcept;
    void refuse(Address to, const Header &about, Farewell why) noexcept;
    void on_refusal(Address from, const Header &header) noexcept;

    Engine &engine_;
    const JobKey &key_;
    Nonces nonces_;
    uint64_t incarnation_;
    std::vector<Peer *> calling_; // connecting or leaving
    Time next_retry_ = Time::max();
};

} // namespace softhfi::psm
