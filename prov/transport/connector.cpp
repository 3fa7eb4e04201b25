#include "prov/transport/connector.hpp"

#include "prov/base/log.hpp"

namespace softhfi::transport {
namespace {

using namespace std::chrono_literals;
using ConnectionNumber = packet::software::Connection;

constexpr Time first_retry = 4ms;
constexpr Time longest_retry = 250ms;

// A firewall that reloads rejects packets just as a dead peer's host does, but not for this long.
constexpr Time longest_rejection = 1s;

// Routes this wide have no routers, so they need no probe.
constexpr uint32_t trusted_route_mtu = 16384;

constexpr unsigned most_probes = 8;

// The links of a located route have MTUs that are powers of two, less what the wire keeps.
constexpr uint32_t narrower(uint32_t mtu) noexcept {
    return mtu - std::bit_ceil(mtu) / 2;
}

uint32_t number_of(uint64_t nonce) noexcept {
    return nonce & ConnectionNumber::max;
}

uint32_t first_psn_of(uint64_t nonce) noexcept {
    return static_cast<uint32_t>(nonce >> 32) & packet::bth::Psn::max;
}

bool is_port_probe(const Header &header) noexcept {
    return header.opcode() == Opcode::error_check &&
           header.words[field::subject] == static_cast<uint64_t>(Check::port_probe);
}

} // namespace

struct Connector::Greeting {
    uint32_t version;
    Step step;
    uint64_t from; // Address::hash()
    uint64_t to;
    uint64_t nonce;
    uint64_t echo;
    uint64_t incarnation;
    uint32_t size; // of the packets that this exchange tries
    uint32_t route_mtu;
    uint32_t window;
    uint32_t locator_bytes; // they follow, and the proof covers them too
};

uint64_t Connector::offered(Connection &connection) noexcept {
    uint64_t &nonce = connection.handshake.offered;
    if (nonce != 0)
        return nonce;
    nonce = nonces_.next();
    if (const std::optional<uint32_t> psn = first_psn_)
        nonce = uint64_t{*psn} << 32 | (nonce & UINT32_MAX);
    return nonce;
}

void Connector::connect(Connection &connection) {
    calling_.push_back(&connection);
    connection.state = Connection::State::connecting;
    connection.handshake.tries = 0;
    connection.handshake.waited = {};
    call(connection);
}

void Connector::leave(Connection &connection) noexcept {
    connection.state = Connection::State::draining;
    connection.handshake.tries = 0;
    call(connection);
    try {
        calling_.push_back(&connection);
    } catch (const std::bad_alloc &) {
        owner_.end(connection, 0, "is told only once of the close");
    }
}

void Connector::forget(Connection &connection) noexcept {
    std::erase(calling_, &connection);
    // A peer that is calling may already have our next nonce. One that we called must not use it.
    const uint64_t offered =
        connection.state == Connection::State::connecting ? 0 : connection.handshake.offered;
    connection.handshake = {.offered = offered};
}

void Connector::call(Connection &connection) noexcept {
    Connection::Handshake &handshake = connection.handshake;
    const Time wait = std::min({longest_retry, environment_.peer_timeout / 8,
                                first_retry * (1 << std::min(handshake.tries++ / 2, 8U))});
    handshake.asked_at = environment_.clock.now();
    handshake.retry_at = handshake.asked_at + wait;
    next_retry_ = std::min(next_retry_, handshake.retry_at);
    handshake.waited += wait;
    environment_.waker.wake_soon();

    if (connection.state == Connection::State::draining) {
        Header farewell = connection.header(
            Opcode::disconnect, static_cast<uint64_t>(Farewell::closing), exiting_ ? 1 : 0);
        farewell.set<field::AckPsn>(connection.reliability->received.next_psn());
        adapter_.egress().send(*connection.wire, connection.path, farewell, {});
        if (handshake.tries > 1)
            probe_port(connection);
        return;
    }
    handshake.route_mtu = adapter_.wire()->mtu(connection.address());
    if (handshake.route_mtu < least_mtu)
        return; // no route, for now
    const uint32_t largest =
        std::min<uint32_t>(handshake.route_mtu, packet::max_packet_bytes) & ~3U;
    greet(connection, offered(connection), 0, largest, Step::calling);
    if (adapter_.wire()->has_credits())
        return;
    // Twice, since its loss would leave the path narrow for good.
    greet(connection, offered(connection), 0, largest, Step::calling);
    for (const uint32_t size : common_mtus)
        if (size < largest && (handshake.route_mtu < trusted_route_mtu || handshake.tries > 8))
            greet(connection, offered(connection), 0, size, Step::calling);
}

void Connector::run_timers() noexcept {
    const Time now = environment_.now;
    if (now < next_retry_)
        return;
    next_retry_ = Time::max();
    for (Connection *connection : calling_) {
        if (connection->failed())
            continue;
        if (now < connection->handshake.retry_at) {
            next_retry_ = std::min(next_retry_, connection->handshake.retry_at);
            continue;
        }
        if (connection->state == Connection::State::connecting)
            connection->handshake.waited = connection->discount_stop(
                *adapter_.wire(), connection->handshake.waited, environment_.peer_timeout);
        if (connection->handshake.waited > environment_.peer_timeout)
            failures_.add(*connection, EHOSTUNREACH, "does not answer");
        else if (connection->handshake.route_mtu < least_mtu && connection->handshake.waited > 1s)
            failures_.add(*connection, EHOSTUNREACH, "has no route from this endpoint's address");
        else
            call(*connection);
    }
}

void Connector::before_check(Connection &connection) noexcept {
    connection.handshake.asked_at = environment_.now;
    if (!connection.local() && !connection.handshake.confirmed)
        confirm(connection);
    probe_port(connection);
    probe(connection);
}

void Connector::confirm(Connection &connection) noexcept {
    greet(connection, connection.handshake.ours, connection.handshake.theirs,
          connection.handshake.probed_mtu, Step::connected);
}

void Connector::probe_port(const Connection &connection) noexcept {
    if (connection.path.route != 0)
        adapter_.egress().send(
            *connection.wire, {connection.address(), least_mtu},
            connection.header(Opcode::error_check, static_cast<uint64_t>(Check::port_probe)), {});
}

void Connector::probe(Connection &connection) noexcept {
    Connection::Handshake &handshake = connection.handshake;
    if (connection.path.mtu >= handshake.located_mtu || handshake.probes++ >= most_probes)
        return;
    for (uint32_t size = handshake.located_mtu; size > connection.path.mtu; size = narrower(size))
        greet(connection, handshake.ours, handshake.theirs, size, Step::probe);
}

void Connector::on_probe(Connection &connection, const Greeting &greeting) noexcept {
    const Connection::Handshake &handshake = connection.handshake;
    if (greeting.nonce != handshake.theirs || greeting.echo != handshake.ours ||
        greeting.size > handshake.located_mtu)
        ++environment_.counters.stray_packets;
    else if (greeting.step == Step::probe)
        greet(connection, handshake.ours, handshake.theirs, greeting.size, Step::probed);
    else
        connection.path.mtu = std::max(connection.path.mtu, greeting.size);
}

void Connector::greet(const Connection &connection, uint64_t nonce, uint64_t echo, uint32_t size,
                      Step step) noexcept try {
    wire::PacketWire &wire = *adapter_.wire();
    const Greeting greeting{.version = protocol_version,
                            .step = step,
                            .from = adapter_.address().hash(),
                            .to = connection.address().hash(),
                            .nonce = nonce,
                            .echo = echo,
                            .incarnation = incarnation_,
                            .size = size,
                            .route_mtu = connection.handshake.route_mtu,
                            .window = first_window(wire),
                            .locator_bytes = static_cast<uint32_t>(wire.locator().size())};
    std::vector<std::byte> payload;
    append(payload, bytes_of(greeting), wire.locator());
    const JobKey::Proof proof = key_.prove(payload);
    append(payload, bytes_of(proof));
    const bool located = step != Step::calling && connection.path.route != 0;
    // A third step need not be padded, but an answer to a crossed call is also a second.
    if (!wire.has_credits() && (step == Step::calling || step == Step::probe ||
                                !(located || connection.handshake.confirmed)))
        payload.resize(size - packet::overhead_bytes);

    Header header = adapter_.blank_for(connection.address());
    header.set_opcode(Opcode::connect);
    header.set<ConnectionNumber>(number_of(nonce));
    adapter_.egress().send(wire,
                           located
                               ? wire::Path{connection.address(), connection.handshake.located_mtu,
                                            connection.path.route}
                               : wire::Path{connection.address(), size},
                           header, payload);
} catch (const std::bad_alloc &) {
    return; // it counts as lost, and will be repeated
}

bool Connector::read_greeting(Bytes payload, Greeting &greeting, Bytes &locator) const noexcept {
    Bytes rest = payload;
    if (!take(rest, greeting) ||
        greeting.locator_bytes > std::min(rest.size(), wire::max_locator_bytes))
        return false;
    locator = rest.first(greeting.locator_bytes);
    rest = rest.subspan(locator.size());
    JobKey::Proof proof{};
    return take(rest, proof) &&
           key_.verify(payload.first(sizeof greeting + locator.size()), proof) &&
           greeting.version == protocol_version;
}

bool Connector::admits(Address from, const Header &header, uint64_t nonce) {
    const Connection *known = user_.find_connection(from);
    // A closing endpoint finishes the connections that it has begun, since data may wait for them.
    const bool begun =
        known != nullptr && !known->closed() && known->state != Connection::State::draining;
    if (!begun && !user_.admits_callers()) {
        ++environment_.counters.stray_packets;
        return false;
    }
    if (has_key() || (known != nullptr &&
                      (nonce == known->handshake.vetted || nonce == known->handshake.theirs)))
        return true;
    try {
        if (adapter_.wire()->is_own_user(from)) {
            user_.connection(from).handshake.vetted = nonce;
            return true;
        }
        refuse(from, header, Farewell::wrong_key);
    } catch (const Error &error) { // the greeting will be repeated
        warn("cannot tell whose endpoint %s is: %s", from.chars().data(), error.what());
    }
    return false;
}

void Connector::on_greeting(Address from, const hfi::Packet &packet) {
    Greeting greeting{};
    Bytes locator;
    if (!read_greeting(packet.payload, greeting, locator))
        return refuse(from, packet.header, Farewell::wrong_key);
    if (greeting.from != from.hash() || greeting.to != adapter_.address().hash() ||
        greeting.nonce == 0 || greeting.size < least_mtu ||
        greeting.size > packet::max_packet_bytes) {
        ++environment_.counters.stray_packets;
        return;
    }
    if (!admits(from, packet.header, greeting.nonce))
        return;

    Connection &connection = user_.connection(from);
    Connection::Handshake &handshake = connection.handshake;
    if (handshake.route_mtu == 0)
        handshake.route_mtu = adapter_.wire()->mtu(from);
    const bool probing = greeting.step == Step::probe || greeting.step == Step::probed;
    if ((greeting.size > handshake.route_mtu && !probing) || connection.failed())
        return;
    if (greeting.echo != 0 && greeting.echo == handshake.offered)
        establish(connection, greeting, locator);
    if (probing)
        return on_probe(connection, greeting);

    if (handshake.ours != 0 && greeting.nonce == handshake.theirs) {
        if (greeting.echo == handshake.ours)
            widen(connection, greeting);
        handshake.confirmed |= greeting.step == Step::connected;
        if (greeting.step == Step::calling)
            confirm(connection);
    } else if (greeting.echo == 0) {
        greet(connection, offered(connection), greeting.nonce, greeting.size, Step::calling);
    } else {
        ++environment_.counters.stray_packets;
    }
}

void Connector::establish(Connection &connection, const Greeting &greeting, Bytes locator) {
    wire::Path path;
    try {
        path = adapter_.wire()->locate(connection.address(), locator);
    } catch (const Error &error) {
        // The next greeting tries again what has only timed out, such as finding a neighbour.
        const bool ours =
            connection.state == Connection::State::connecting && error.code() != ETIMEDOUT;
        (ours ? complain : warn)("cannot reach %s: %s", connection.address().chars().data(),
                                 error.what());
        if (ours)
            failures_.add(connection, EHOSTUNREACH, "has no path on this wire");
        return;
    }
    const uint64_t ours = connection.handshake.offered;
    const uint32_t route_mtu = connection.handshake.route_mtu;
    auto reliability = std::make_unique<Reliability>(first_psn_of(ours),
                                                     first_psn_of(greeting.nonce), greeting.window);
    const bool successor = greeting.incarnation != connection.incarnation;
    if (connection.lossy()) // it is live, or we are leaving it
        owner_.end(connection, ECONNRESET,
                   successor ? "has died, and a new endpoint has its address"
                             : "has given up the connection");
    connection.incarnation = greeting.incarnation;
    std::erase(calling_, &connection);
    connection.handshake = {.ours = ours, .theirs = greeting.nonce, .route_mtu = route_mtu};
    connection.wire = adapter_.wire();
    connection.path = path;
    connection.handshake.located_mtu = path.mtu;
    while (connection.path.mtu > wire::least_route_mtu)
        connection.path.mtu = narrower(connection.path.mtu);
    widen(connection, greeting);
    connection.blank.set<ConnectionNumber>(number_of(greeting.nonce));
    owner_.established(connection, std::move(reliability));
    ++environment_.counters.peers_connected;
    probe(connection);
}

void Connector::widen(Connection &connection, const Greeting &greeting) noexcept {
    Connection::Handshake &handshake = connection.handshake;
    const uint32_t route = std::min(handshake.route_mtu, greeting.route_mtu);
    handshake.probed_mtu = std::max(handshake.probed_mtu, greeting.size);
    if (connection.path.route != 0)
        return;
    connection.path.mtu =
        handshake.probed_mtu == packet::max_packet_bytes && route >= trusted_route_mtu
            ? route
            : handshake.probed_mtu;
}

bool Connector::belongs(const Connection &connection, const Header &header) noexcept {
    const Opcode opcode = header.opcode();
    return connection.handshake.ours != 0 &&
           header.get<ConnectionNumber>() == number_of(connection.handshake.ours) &&
           opcode != Opcode::connect && !is_port_probe(header) &&
           (opcode != Opcode::disconnect ||
            header.words[field::subject] == static_cast<uint64_t>(Farewell::closing));
}

void Connector::on_stray(Address from, const hfi::Packet &packet, bool keyed) {
    const Header &header = packet.header;
    if (header.opcode() == Opcode::connect)
        return keyed ? on_greeting(from, packet) : refuse(from, header, Farewell::wrong_key);
    if (!keyed)
        return;
    const bool farewell = header.opcode() == Opcode::disconnect;
    if (farewell && header.words[field::subject] != static_cast<uint64_t>(Farewell::closing))
        return on_refusal(from, header);

    const Connection *connection = user_.find_connection(from);
    // To hear a port probe as a sign of life would hide a path that has failed.
    if (is_port_probe(header) && connection != nullptr && connection->handshake.ours != 0 &&
        header.get<ConnectionNumber>() == number_of(connection->handshake.ours))
        return;
    ++environment_.counters.stray_packets;
    const bool overtook_greeting =
        connection != nullptr && connection->handshake.offered != 0 &&
        header.get<ConnectionNumber>() == number_of(connection->handshake.offered);
    // Whoever awaits an answer sends one of these two before long.
    if (farewell || (header.opcode() == Opcode::error_check && !overtook_greeting))
        refuse(from, header, Farewell::no_such_connection);
}

// The answer is no larger than what it answers, and has its keys and connection number.
void Connector::refuse(Address to, const Header &about, Farewell why) noexcept {
    if (why == Farewell::wrong_key && environment_.counters.peers_refused++ == 0)
        warn("refused %s: it has another job key, partition or version, or is another user or host "
             "and has no key",
             to.chars().data());
    Header header = adapter_.blank_for(to);
    header.set_opcode(Opcode::disconnect);
    header.set<packet::bth::PKey>(about.get<packet::bth::PKey>());
    header.set<packet::kdeth::JKey>(about.get<packet::kdeth::JKey>());
    header.set<ConnectionNumber>(about.get<ConnectionNumber>());
    header.words[field::subject] = static_cast<uint64_t>(why);
    adapter_.egress().send(*adapter_.wire(), {to, least_mtu}, header, {});
}

void Connector::on_refusal(Address from, const Header &header) noexcept {
    Connection *connection = user_.find_connection(from);
    const bool wrong_key =
        header.words[field::subject] == static_cast<uint64_t>(Farewell::wrong_key);
    const uint64_t nonce = connection == nullptr ? 0
                           : wrong_key           ? connection->handshake.offered
                                                 : connection->handshake.theirs;
    if (nonce == 0 || header.get<ConnectionNumber>() != number_of(nonce) ||
        (wrong_key && connection->state != Connection::State::connecting))
        ++environment_.counters.stray_packets;
    else if (wrong_key)
        failures_.add(*connection, EACCES, "has another job key, partition or version");
    else
        failures_.add(*connection, ECONNRESET, "no longer knows this connection");
}

void Connector::on_farewell(Connection &connection, const Header &header) noexcept {
    connection.reliability->may_have_more = false;
    refuse(connection.address(), header, Farewell::no_such_connection);
    failures_.add(connection, header.words[field::argument] != 0 ? ECONNRESET : 0,
                  "has exited without closing");
}

bool Connector::on_rejection(Connection &connection, Bytes quote) noexcept {
    if (connection.local() || connection.closed())
        return false;
    Connection::Handshake &handshake = connection.handshake;
    const bool connecting = connection.state == Connection::State::connecting;
    if (Header header{};
        take(quote, header) && header.get<ConnectionNumber>() !=
                                   number_of(connecting ? handshake.offered : handshake.theirs))
        return false;
    // A process that was stopped reads old rejections late, so this goes by when we sent.
    const auto has_lasted = [&] {
        return handshake.asked_at - handshake.rejected_at >= longest_rejection;
    };
    // If the peer's endpoint is still there, it is a firewall that rejects, and the count restarts.
    if (!std::exchange(handshake.rejected, true) || (has_lasted() && handshake.rejection_probe &&
                                                     handshake.rejection_probe->found_endpoint())) {
        handshake.rejected_at = environment_.clock.now();
        if (connection.live())
            handshake.rejection_probe =
                connection.wire->probe_for_stop(connection.address(), environment_.peer_timeout);
    }
    // An address whose endpoint is known to have gone gets no second chance.
    const bool patient = connecting ? connection.endings == 0 : connection.live();
    if (!patient || has_lasted())
        on_gone(connection.address());
    return true;
}

void Connector::on_gone(Address to) noexcept {
    Connection *connection = user_.find_connection(to);
    if (connection != nullptr && !connection->local() && !connection->closed())
        failures_.add(*connection,
                      connection->state == Connection::State::connecting ? EHOSTUNREACH
                                                                         : ECONNRESET,
                      "has no endpoint");
}

} // namespace softhfi::transport
