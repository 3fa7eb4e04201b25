#pragma once

#include "prov/transport/recovery.hpp"

namespace softhfi::transport {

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
    Keepalive(Environment &environment, Recovery &recovery, Failures &failures, User &user) noexcept
        : environment_(environment), recovery_(recovery), failures_(failures), user_(user) {}

    // Something may now depend on this connection, which must be lossy().
    void watch(Connection &connection) noexcept {
        if (!connection.reliability->watched && !connection.local()) [[unlikely]]
            begin_watching(connection);
    }
    static void forget(Connection &connection) noexcept;

    static void on_data(const Connection &from) noexcept {
        from.reliability->may_have_more = true;
        from.reliability->asked_for_more = 0;
    }
    static void on_ack(const Connection &from, const Header &ack) noexcept;

    void run_timers() noexcept {
        if (environment_.now >= next_round_)
            send_keepalives();
    }
    [[nodiscard]] Time next_deadline() const noexcept { return next_round_; }

private:
    [[nodiscard]] Time interval() const noexcept;
    [[nodiscard]] bool is_needed(const Connection &connection) const noexcept;
    void begin_watching(Connection &connection) noexcept;
    void review_awaits() noexcept;
    void send_keepalives() noexcept;
    void ask(Connection &connection) noexcept;

    Environment &environment_;
    Recovery &recovery_;
    Failures &failures_;
    User &user_;
    List<Connection, Watched> watched_;
    Time next_round_ = Time::max();
    size_t receives_to_search_ = 0; // what is left of the last review's cost
};

} // namespace softhfi::transport
