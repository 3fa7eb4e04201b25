#include "prov/transport/keepalive.hpp"

namespace softhfi::transport {
namespace {

constexpr Time longest_keepalive_interval = std::chrono::milliseconds(250);
constexpr size_t receives_worth_a_keepalive = 64; // it costs as much as looking at this many

} // namespace

Time Keepalive::interval() const noexcept {
    return std::min(longest_keepalive_interval, environment_.peer_timeout / 8);
}

bool Keepalive::is_needed(const Connection &connection) const noexcept {
    const Reliability &state = *connection.reliability;
    return connection.awaited || connection.handshake.rejected || state.may_have_more ||
           !state.sent.empty() || state.received.has_gap() || user_.depends_on(connection);
}

void Keepalive::begin_watching(Connection &connection) noexcept {
    connection.reliability->watched = connection.reliability->heard = true;
    watched_.push_back(connection);
    if (next_round_ == Time::max())
        next_round_ = environment_.clock.now() + interval();
    environment_.resume();
}

void Keepalive::forget(Connection &connection) noexcept {
    connection.stop_probe = nullptr;
    connection.handshake.rejection_probe = nullptr;
    if (connection.lossy() && std::exchange(connection.reliability->watched, false))
        List<Connection, Watched>::remove(connection);
}

void Keepalive::on_ack(const Connection &from, const Header &ack) noexcept {
    Reliability &state = *from.reliability;
    if (state.asked_for_more != 0 && ack.words[field::argument] >= state.asked_for_more &&
        ack.get<field::HasMore>() == 0)
        state.may_have_more = false;
}

void Keepalive::ask(Connection &connection) noexcept {
    const uint64_t check = recovery_.send_check(connection);
    if (connection.reliability->asked_for_more == 0)
        connection.reliability->asked_for_more = check;
}

// Only this clears Connection::awaited, which keeps matching short. It has the user search its
// receives once that costs no more than the keepalives that it may save, and before a peer is given
// up for their sake.
void Keepalive::review_awaits() noexcept {
    size_t saving = 0;
    bool failing = false;
    for (const Connection &connection : watched_) {
        const Reliability &state = *connection.reliability;
        saving += connection.awaited && !state.heard ? receives_worth_a_keepalive : 0;
        failing |= connection.awaited && state.silence + interval() > environment_.peer_timeout;
    }
    if (saving <= receives_to_search_ && !failing) {
        receives_to_search_ -= saving;
        return;
    }
    for (Connection &connection : watched_)
        connection.awaited = false;
    receives_to_search_ = user_.renew_awaits();
}

// Silence is counted in rounds, so that time in which we ourselves were stopped does not count.
void Keepalive::send_keepalives() noexcept {
    review_awaits();
    for (Connection &connection : watched_) {
        Reliability &state = *connection.reliability;
        if (!connection.live() || !is_needed(connection)) {
            forget(connection);
            continue;
        }
        state.silence = connection.discount_stop(
            *connection.wire,
            std::exchange(state.heard, false) ? Time{} : state.silence + interval(),
            environment_.peer_timeout);
        if (state.silence > environment_.peer_timeout)
            failures_.add(connection, ETIMEDOUT,
                          "has been silent for longer than FI_SOFTHFI_PEER_TIMEOUT");
        else if (state.silence > Time{})
            ask(connection);
    }
    next_round_ = watched_.empty() ? Time::max() : environment_.now + interval();
}

} // namespace softhfi::transport
