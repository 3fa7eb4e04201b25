// How a transport's connections begin and end.
#include "prov/base/error.hpp"
#include "prov/base/log.hpp"
#include "prov/transport/transport.hpp"

namespace softhfi::transport {
namespace {

constexpr int not_on_this_host = -1; // from connect_locally()

// Says what may be lost if the connection ends now.
Ending assess(Connection &connection, int error) noexcept {
    Ending ending{.error = error, .was = connection.state, .local = connection.local()};
    const bool failed = error != 0 && connection.live();
    if (const wire::ShmLink *link = connection.link.get()) {
        ending.broken = failed && link->greeted() &&
                        (connection.failed() ||
                         link->incoming().close_state.load() == wire::CloseState::broken);
        ending.unread = connection.pio.used() && (ending.broken || !link->greeted());
    }
    if (const Reliability *state = connection.reliability.get())
        ending.missing =
            failed && (state->received.has_gap() || (state->may_have_more && !ending.local));
    ending.missing |= failed && error == ENOMEM;
    return ending;
}

} // namespace

Transport::Transport(hfi::AdapterSetup &hardware, const Connector::Settings &settings, User &user)
    : environment_{.clock = hardware.clock,
                   .waker = hardware.waker,
                   .counters = hardware.counters,
                   .peer_timeout = hardware.parameters.peer_timeout},
      user_(user), adapter_(hardware, *this),
      connector_(environment_, adapter_, hardware.key, settings, failures_, user, *this) {
    route_protocol_packets();
}

int Transport::connect(Connection &connection) noexcept try {
    resume();
    if (adapter_.fastboxes() != nullptr)
        if (const int error = connect_locally(connection); error != not_on_this_host)
            return error;
    if (adapter_.wire() == nullptr || wire_failed_) {
        warn("cannot reach %s: no wire leads to such an endpoint",
             connection.address().chars().data());
        return EHOSTUNREACH;
    }
    connector_.connect(connection);
    environment_.busy = true;
    return 0;
} catch (const std::bad_alloc &) {
    return ENOMEM;
}

// The peer's own call comes first, whether from before ours or from while ours was refused. It may
// have written and gone, and what it wrote must come before the news of that.
int Transport::connect_locally(Connection &connection) {
    hfi::Fastboxes &fastboxes = *adapter_.fastboxes();
    const uint32_t endings = connection.endings;
    fastboxes.full_progress();
    try {
        if (!connection.closed() || fastboxes.connect(connection))
            return 0;
    } catch (const Error &error) {
        warn("cannot reach %s: %s", connection.address().chars().data(), error.what());
        if (error.code() == EACCES)
            explain_refusal(connection);
        return error.code();
    }
    fastboxes.full_progress();
    return !connection.closed() ? 0 : connection.endings != endings ? ECONNRESET : not_on_this_host;
}

void Transport::open(Connection &connection) noexcept {
    connection.state = Connection::State::live;
    connection.opened_at = clock().now();
    connection.stop_probe = nullptr;
    user_.on_open(connection);
}

void Transport::established(Connection &connection, std::unique_ptr<Reliability> state) noexcept {
    recovery_.start(connection, std::move(state));
    open(connection);
}

void Transport::link_replaced(hfi::Channel &channel) noexcept {
    auto &connection = static_cast<Connection &>(channel);
    if (connection.state == Connection::State::connecting && !connection.failed())
        connector_.forget(connection); // what waited for that call can go by the fastbox
    else if (!connection.closed())
        end(connection, 0, "has been replaced by a new endpoint");
}

void Transport::link_up(hfi::Channel &channel) noexcept {
    auto &connection = static_cast<Connection &>(channel);
    if ((connection.wire = adapter_.tapped_wire()) != nullptr) {
        connection.path.mtu = connection.wire->mtu(connection.address());
        try {
            recovery_.start_on_fastbox(connection);
        } catch (const std::bad_alloc &) {
            out_of_memory(connection);
        }
    }
    open(connection);
}

void Transport::link_accepted(hfi::Channel &channel) noexcept {
    user_.on_accepted(static_cast<Connection &>(channel));
}

void Transport::link_down(hfi::Channel &channel, int error) noexcept {
    auto &connection = static_cast<Connection &>(channel);
    end(connection, connection.failed() ? connection.error : error,
        error == EACCES   ? "has another job key or version"
        : error == EMFILE ? "cannot be connected, since one side is out of descriptors (ulimit -n)"
        : error == EHOSTUNREACH ? "went without answering"
                                : "has gone");
}

void Transport::unreachable(Address to, Bytes quote) noexcept {
    Connection *connection = user_.find_connection(to);
    if (connection != nullptr && connector_.on_rejection(*connection, quote) && connection->lossy())
        keepalive_.watch(*connection);
}

void Transport::garbled(hfi::Channel &channel) noexcept {
    fail(static_cast<Connection &>(channel), EIO, "sent what makes no sense");
}

void Transport::out_of_memory(Connection &connection) noexcept {
    fail(connection, ENOMEM, "is given up, since this process is out of memory");
}

void Transport::wire_failed() noexcept {
    wire_failed_ = true;
    user_.for_each_connection([this](Connection &connection) {
        if (!connection.local() && !connection.closed())
            fail(connection, ENETDOWN, "is beyond a wire that has failed");
    });
}

void Transport::explain_refusal(const Connection &connection) noexcept {
    if (!connector_.has_key() && !std::exchange(refusal_explained_, true))
        complain("%s refused this endpoint. With no job key, only one user on one host can "
                 "connect: give all processes the same FI_SOFTHFI_JOB_KEY, as softhfi run does. "
                 "Two users on one host also need FI_SOFTHFI_WIRE=udp.",
                 connection.address().chars().data());
}

void Transport::end(Connection &connection, int error, const char *reason) noexcept {
    if (connection.state == Connection::State::draining)
        error = 0;
    if (error != 0) {
        warn("%s %s", connection.address().chars().data(), reason);
        ++counters().peers_failed;
    }
    if (error == EACCES)
        explain_refusal(connection);
    Ending ending = assess(connection, error);
    if (connection.local())
        adapter_.fastboxes()->disconnect(connection);
    ending.reliability = reset(connection);
    user_.on_end(connection, ending);
}

Ending Transport::abandon(Connection &connection) noexcept {
    if (connection.local())
        connection.link->outgoing().close_state.store(wire::CloseState::closed);
    const Connection::State was = connection.state;
    return {.was = was, .local = connection.local(), .reliability = reset(connection)};
}

std::unique_ptr<Reliability> Transport::reset(Connection &connection) noexcept {
    connector_.forget(connection);
    batcher_.forget(connection);
    Keepalive::forget(connection);
    Failures::remove(connection);
    connection.state = Connection::State::closed;
    connection.blank = adapter_.blank_for(connection.address());
    connection.wire = nullptr;
    connection.path.route = 0;
    connection.express = connection.awaited = false;
    ++connection.endings;
    return recovery_.stop(connection);
}

bool Transport::drained() noexcept {
    bool drained = !adapter_.egress().holding() &&
                   (adapter_.fastboxes() == nullptr || !adapter_.fastboxes()->wire().handshaking());
    user_.for_each_connection(
        [&](Connection &connection) { drained &= connection.unacknowledged().size() == 0; });
    return drained;
}

void Transport::announce_exit() noexcept {
    connector_.note_exit();
    user_.for_each_connection([](Connection &connection) {
        if (connection.local())
            connection.link->outgoing().close_state.store(wire::CloseState::exiting);
    });
}

void Transport::say_farewell() noexcept {
    user_.for_each_connection([this](Connection &connection) {
        recovery_.acknowledge_early(connection);
        if (connection.state == Connection::State::connecting)
            end(connection, 0, "is no longer wanted");
        else if (connection.live() && !connection.local())
            connector_.leave(connection);
    });
    batcher_.launch();
    environment_.busy = true;
}

} // namespace softhfi::transport
