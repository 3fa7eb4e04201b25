#pragma once

#include "prov/base/job_key.hpp"
#include "prov/hfi/adapter.hpp"
#include "prov/transport/failures.hpp"
#include "prov/transport/user.hpp"

namespace softhfi::transport {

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
    struct Settings {
        uint64_t seed = 0;                 // of the nonces: secret, except in a simulation
        std::optional<uint32_t> first_psn; // for tests of its wrap
    };

    // Whoever opens and closes the connections.
    class Owner {
    public:
        virtual void established(Connection &connection,
                                 std::unique_ptr<Reliability> state) noexcept = 0;
        virtual void end(Connection &connection, int error, const char *reason) noexcept = 0;

    protected:
        ~Owner() = default;
    };

    Connector(Environment &environment, hfi::Adapter &adapter, const JobKey &key,
              const Settings &settings, Failures &failures, User &user, Owner &owner) noexcept
        : environment_(environment), adapter_(adapter), key_(key), failures_(failures), user_(user),
          owner_(owner), first_psn_(settings.first_psn), nonces_(settings.seed),
          incarnation_(nonces_.next()) {}

    [[nodiscard]] bool has_key() const noexcept { return !key_.empty(); }

    [[nodiscard]] bool busy() const noexcept { return !calling_.empty(); }

    void connect(Connection &connection);
    // Sends what must go with an error check, which may be a greeting or some probes.
    void before_check(Connection &connection) noexcept;
    // Tells a peer that we are closing, until it answers.
    void leave(Connection &connection) noexcept;
    // From now on, leave() says that the process is exiting without a close.
    void note_exit() noexcept { exiting_ = true; }
    void forget(Connection &connection) noexcept;

    [[nodiscard]] static bool belongs(const Connection &connection, const Header &header) noexcept;
    void on_stray(Address from, const hfi::Packet &packet, bool keyed);
    void on_farewell(Connection &connection, const Header &header) noexcept;
    // False if the rejected packet, which began with `quote`, was not of this very connection.
    bool on_rejection(Connection &connection, Bytes quote) noexcept;
    void on_gone(Address to) noexcept;
    void run_timers() noexcept;
    [[nodiscard]] Time next_deadline() const noexcept { return next_retry_; }

private:
    enum class Step : uint32_t { calling, connected, probe, probed };
    struct Greeting;

    uint64_t offered(Connection &connection) noexcept;
    void call(Connection &connection) noexcept;
    void confirm(Connection &connection) noexcept; // repeats the third step
    void probe_port(const Connection &connection) noexcept;
    void
    probe(Connection &connection) noexcept; // tries the wider sizes of a route, a few times in all
    void greet(const Connection &connection, uint64_t nonce, uint64_t echo, uint32_t size,
               Step step) noexcept;
    [[nodiscard]] bool read_greeting(Bytes payload, Greeting &greeting,
                                     Bytes &locator) const noexcept;
    void on_greeting(Address from, const hfi::Packet &packet);
    bool admits(Address from, const Header &header, uint64_t nonce);
    void establish(Connection &connection, const Greeting &greeting, Bytes locator);
    void on_probe(Connection &connection, const Greeting &greeting) noexcept;
    static void widen(Connection &connection, const Greeting &greeting) noexcept;
    void refuse(Address to, const Header &about, Farewell why) noexcept;
    void on_refusal(Address from, const Header &header) noexcept;

    Environment &environment_;
    hfi::Adapter &adapter_;
    const JobKey &key_;
    Failures &failures_;
    User &user_;
    Owner &owner_;
    std::optional<uint32_t> first_psn_;
    bool exiting_ = false;
    Nonces nonces_;
    uint64_t incarnation_;
    std::vector<Connection *> calling_; // connecting or draining
    Time next_retry_ = Time::max();
};

} // namespace softhfi::transport
