#include "prov/psm/connector.hpp"

#include "prov/base/log.hpp"
#include "prov/psm/engine.hpp"

namespace softhfi::psm {
namespace {

using namespace std::chrono_literals;
using packet::software::Connection;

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

uint32_t connection_of(uint64_t nonce) noexcept {
    return nonce & Connection::max;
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

uint64_t Connector::offered(Peer &peer) noexcept {
    uint64_t &nonce = peer.handshake.offered;
    if (nonce != 0)
        return nonce;
    nonce = nonces_.next();
    if (const std::optional<uint32_t> psn = engine_.tuning.first_psn)
        nonce = uint64_t{*psn} << 32 | (nonce & UINT32_MAX);
    return nonce;
}

void Connector::connect(Peer &peer) {
    calling_.push_back(&peer);
    peer.state = Peer::State::connecting;
    peer.handshake.tries = 0;
    peer.handshake.waited = {};
    call(peer);
}

void Connector::leave(Peer &peer) noexcept {
    peer.state = Peer::State::leaving;
    peer.handshake.tries = 0;
    call(peer);
    try {
        calling_.push_back(&peer);
    } catch (const std::bad_alloc &) {
        engine_.lose(peer, 0, "is told only once of the close");
    }
}

void Connector::forget(Peer &peer) noexcept {
    std::erase(calling_, &peer);
    // A peer that is calling may already have our next nonce. One that we called must not use it.
    const uint64_t offered = peer.state == Peer::State::connecting ? 0 : peer.handshake.offered;
    peer.handshake = {.offered = offered};
}

void Connector::call(Peer &peer) noexcept {
    Peer::Handshake &handshake = peer.handshake;
    const Time wait = std::min({longest_retry, engine_.peer_timeout / 8,
                                first_retry * (1 << std::min(handshake.tries++ / 2, 8U))});
    handshake.retry_at = engine_.clock.now() + wait;
    next_retry_ = std::min(next_retry_, handshake.retry_at);
    handshake.waited += wait;
    engine_.waker.wake_soon();

    if (peer.state == Peer::State::leaving) {
        Header farewell =
            Engine::header(peer, Opcode::disconnect, static_cast<uint64_t>(Farewell::closing),
                           engine_.exiting() ? 1 : 0);
        farewell.set<field::AckPsn>(peer.reliability->received.next_psn());
        engine_.adapter.egress().send(*peer.wire, peer.path, farewell, {});
        if (handshake.tries > 1)
            probe_port(peer);
        return;
    }
    handshake.route_mtu = engine_.adapter.wire()->mtu(peer.address());
    if (handshake.route_mtu < least_mtu)
        return; // no route, for now
    const uint32_t largest =
        std::min<uint32_t>(handshake.route_mtu, packet::max_packet_bytes) & ~3U;
    // Twice, since its loss would leave the path narrow for good.
    greet(peer, offered(peer), 0, largest, Step::calling);
    greet(peer, offered(peer), 0, largest, Step::calling);
    for (const uint32_t size : common_mtus)
        if (size < largest && (handshake.route_mtu < trusted_route_mtu || handshake.tries > 8))
            greet(peer, offered(peer), 0, size, Step::calling);
}

void Connector::run_timers(Time now) noexcept {
    if (now < next_retry_)
        return;
    next_retry_ = Time::max();
    for (Peer *peer : calling_) {
        if (peer->ignored)
            continue;
        if (now < peer->handshake.retry_at) {
            next_retry_ = std::min(next_retry_, peer->handshake.retry_at);
            continue;
        }
        if (peer->state == Peer::State::connecting)
            peer->handshake.waited = engine_.keepalive.discount_stop(*peer, peer->handshake.waited);
        if (peer->handshake.waited > engine_.peer_timeout)
            engine_.condemn(*peer, EHOSTUNREACH, "does not answer");
        else if (peer->handshake.route_mtu < least_mtu && peer->handshake.waited > 1s)
            engine_.condemn(*peer, EHOSTUNREACH, "has no route from this endpoint's address");
        else
            call(*peer);
    }
}

void Connector::confirm(Peer &peer) noexcept {
    greet(peer, peer.handshake.ours, peer.handshake.theirs, peer.handshake.probed_mtu,
          Step::connected);
}

void Connector::probe_port(const Peer &peer) noexcept {
    if (peer.path.route != 0)
        engine_.adapter.egress().send(
            *peer.wire, {peer.address(), least_mtu},
            Engine::header(peer, Opcode::error_check, static_cast<uint64_t>(Check::port_probe)),
            {});
}

void Connector::probe(Peer &peer) noexcept {
    Peer::Handshake &handshake = peer.handshake;
    if (peer.path.mtu >= handshake.located_mtu || handshake.probes++ >= most_probes)
        return;
    for (uint32_t size = handshake.located_mtu; size > peer.path.mtu; size = narrower(size))
        greet(peer, handshake.ours, handshake.theirs, size, Step::probe);
}

void Connector::on_probe(Peer &peer, const Greeting &greeting) noexcept {
    const Peer::Handshake &handshake = peer.handshake;
    if (greeting.nonce != handshake.theirs || greeting.echo != handshake.ours ||
        greeting.size > handshake.located_mtu)
        ++engine_.counters.stray_packets;
    else if (greeting.step == Step::probe)
        greet(peer, handshake.ours, handshake.theirs, greeting.size, Step::probed);
    else
        peer.path.mtu = std::max(peer.path.mtu, greeting.size);
}

void Connector::greet(const Peer &peer, uint64_t nonce, uint64_t echo, uint32_t size,
                      Step step) noexcept try {
    wire::PacketWire &wire = *engine_.adapter.wire();
    const Greeting greeting{.version = protocol_version,
                            .step = step,
                            .from = engine_.adapter.address().hash(),
                            .to = peer.address().hash(),
                            .nonce = nonce,
                            .echo = echo,
                            .incarnation = incarnation_,
                            .size = size,
                            .route_mtu = peer.handshake.route_mtu,
                            .window = engine_.recovery.first_window(wire),
                            .locator_bytes = static_cast<uint32_t>(wire.locator().size())};
    std::vector<std::byte> payload;
    append(payload, bytes_of(greeting), wire.locator());
    const JobKey::Proof proof = key_.prove(payload);
    append(payload, bytes_of(proof));
    const bool located = step != Step::calling && peer.path.route != 0;
    // A third step need not be padded, but an answer to a crossed call is also a second.
    if (step == Step::calling || step == Step::probe || !(located || peer.handshake.confirmed))
        payload.resize(size - packet::overhead_bytes);

    Header header = engine_.adapter.blank_for(peer.address());
    header.set_opcode(Opcode::connect);
    header.set<Connection>(connection_of(nonce));
    engine_.adapter.egress().send(
        wire,
        located ? wire::Path{peer.address(), peer.handshake.located_mtu, peer.path.route}
                : wire::Path{peer.address(), size},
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
    const Peer *known = engine_.find(from);
    // A closing endpoint finishes the connections that it has begun, since data may wait for them.
    // It admits others while it waits for a peer itself, or a ring of such endpoints would stall.
    // An exiting one keeps its port open for its process's other endpoints, so it always answers.
    const bool begun = known != nullptr && known->state != Peer::State::idle &&
                       known->state != Peer::State::leaving;
    if (engine_.closing() && !begun && !engine_.exiting() && !engine_.owes()) {
        ++engine_.counters.stray_packets;
        return false;
    }
    if (has_key() || (known != nullptr &&
                      (nonce == known->handshake.vetted || nonce == known->handshake.theirs)))
        return true;
    try {
        if (engine_.adapter.wire()->is_own_user(from)) {
            engine_.peer(from).handshake.vetted = nonce;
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
    if (greeting.from != from.hash() || greeting.to != engine_.adapter.address().hash() ||
        greeting.nonce == 0 || greeting.size < least_mtu ||
        greeting.size > packet::max_packet_bytes) {
        ++engine_.counters.stray_packets;
        return;
    }
    if (!admits(from, packet.header, greeting.nonce))
        return;

    Peer &peer = engine_.peer(from);
    Peer::Handshake &handshake = peer.handshake;
    if (handshake.route_mtu == 0)
        handshake.route_mtu = engine_.adapter.wire()->mtu(from);
    const bool probing = greeting.step == Step::probe || greeting.step == Step::probed;
    if ((greeting.size > handshake.route_mtu && !probing) || peer.ignored)
        return;
    if (greeting.echo != 0 && greeting.echo == handshake.offered)
        establish(peer, greeting, locator);
    if (probing)
        return on_probe(peer, greeting);

    if (handshake.ours != 0 && greeting.nonce == handshake.theirs) {
        if (greeting.echo == handshake.ours)
            widen(peer, greeting);
        handshake.confirmed |= greeting.step == Step::connected;
        if (greeting.step == Step::calling)
            confirm(peer);
    } else if (greeting.echo == 0) {
        greet(peer, offered(peer), greeting.nonce, greeting.size, Step::calling);
    } else {
        ++engine_.counters.stray_packets;
    }
}

void Connector::establish(Peer &peer, const Greeting &greeting, Bytes locator) {
    wire::Path path;
    try {
        path = engine_.adapter.wire()->locate(peer.address(), locator);
    } catch (const Error &error) {
        // The next greeting tries again what has only timed out, such as finding a neighbour.
        const bool ours = peer.state == Peer::State::connecting && error.code() != ETIMEDOUT;
        (ours ? complain : warn)("cannot reach %s: %s", peer.address().chars().data(),
                                 error.what());
        if (ours)
            engine_.condemn(peer, EHOSTUNREACH, "has no path on this wire");
        return;
    }
    const Peer::Handshake before = peer.handshake;
    auto reliability = std::make_unique<Reliability>(first_psn_of(before.offered),
                                                     first_psn_of(greeting.nonce), greeting.window);
    const bool successor = greeting.incarnation != peer.incarnation;
    if (peer.reliability) // it is live, or we are leaving it
        engine_.lose(peer, ECONNRESET,
                     successor ? "has died, and a new endpoint has its address"
                               : "has given up the connection");
    peer.incarnation = greeting.incarnation;
    peer.failure.reported &= !successor;
    std::erase(calling_, &peer);
    peer.handshake = {
        .ours = before.offered, .theirs = greeting.nonce, .route_mtu = before.route_mtu};
    peer.wire = engine_.adapter.wire();
    peer.path = path;
    peer.handshake.located_mtu = path.mtu;
    while (peer.path.mtu > wire::least_route_mtu)
        peer.path.mtu = narrower(peer.path.mtu);
    widen(peer, greeting);
    engine_.recovery.start(peer, std::move(reliability));
    engine_.open(peer);
    peer.blank.set<Connection>(connection_of(greeting.nonce));
    if (std::exchange(peer.failure.interrupted, 0) == greeting.incarnation &&
        greeting.incarnation != 0)
        engine_.sender.post(
            peer, Engine::header(peer, Opcode::notice, static_cast<uint64_t>(Notice::gap)));
    ++engine_.counters.peers_connected;
    probe(peer);
}

void Connector::widen(Peer &peer, const Greeting &greeting) noexcept {
    Peer::Handshake &handshake = peer.handshake;
    const uint32_t route = std::min(handshake.route_mtu, greeting.route_mtu);
    handshake.probed_mtu = std::max(handshake.probed_mtu, greeting.size);
    if (peer.path.route != 0)
        return;
    peer.path.mtu = handshake.probed_mtu == packet::max_packet_bytes && route >= trusted_route_mtu
                        ? route
                        : handshake.probed_mtu;
}

bool Connector::belongs(const Peer &peer, const Header &header) noexcept {
    const Opcode opcode = header.opcode();
    return peer.handshake.ours != 0 &&
           header.get<Connection>() == connection_of(peer.handshake.ours) &&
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

    const Peer *peer = engine_.find(from);
    // To hear a port probe as a sign of life would hide a path that has failed.
    if (is_port_probe(header) && peer != nullptr && peer->handshake.ours != 0 &&
        header.get<Connection>() == connection_of(peer->handshake.ours))
        return;
    ++engine_.counters.stray_packets;
    const bool overtook_greeting =
        peer != nullptr && peer->handshake.offered != 0 &&
        header.get<Connection>() == connection_of(peer->handshake.offered);
    // Whoever awaits an answer sends one of these two before long.
    if (farewell || (header.opcode() == Opcode::error_check && !overtook_greeting))
        refuse(from, header, Farewell::no_such_connection);
}

// The answer is no larger than what it answers, and has its keys and connection number.
void Connector::refuse(Address to, const Header &about, Farewell why) noexcept {
    if (why == Farewell::wrong_key && engine_.counters.peers_refused++ == 0)
        warn("refused %s: it has another job key, partition or version, or is another user or host "
             "and has no key",
             to.chars().data());
    Header header = engine_.adapter.blank_for(to);
    header.set_opcode(Opcode::disconnect);
    header.set<packet::bth::PKey>(about.get<packet::bth::PKey>());
    header.set<packet::kdeth::JKey>(about.get<packet::kdeth::JKey>());
    header.set<Connection>(about.get<Connection>());
    header.words[field::subject] = static_cast<uint64_t>(why);
    engine_.adapter.egress().send(*engine_.adapter.wire(), {to, least_mtu}, header, {});
}

void Connector::on_refusal(Address from, const Header &header) noexcept {
    Peer *peer = engine_.find(from);
    const bool wrong_key =
        header.words[field::subject] == static_cast<uint64_t>(Farewell::wrong_key);
    const uint64_t nonce = peer == nullptr ? 0
                           : wrong_key     ? peer->handshake.offered
                                           : peer->handshake.theirs;
    if (nonce == 0 || header.get<Connection>() != connection_of(nonce) ||
        (wrong_key && peer->state != Peer::State::connecting))
        ++engine_.counters.stray_packets;
    else if (wrong_key)
        engine_.condemn(*peer, EACCES, "has another job key, partition or version");
    else
        engine_.condemn(*peer, ECONNRESET, "no longer knows this connection");
}

void Connector::on_farewell(Peer &peer, const hfi::Packet &packet) noexcept {
    if (peer.link)
        return;
    engine_.recovery.on_ack(peer, packet);
    peer.reliability->may_have_more = false;
    refuse(peer.address(), packet.header, Farewell::no_such_connection);
    engine_.condemn(peer, packet.header.words[field::argument] != 0 ? ECONNRESET : 0,
                    "has exited without closing");
}

void Connector::on_unreachable(Address to, Bytes quote) noexcept {
    Peer *peer = engine_.find(to);
    if (peer == nullptr || peer->link || peer->state == Peer::State::idle)
        return;
    const bool connecting = peer->state == Peer::State::connecting;
    // Only news of a packet of this very connection counts.
    if (Header header{};
        take(quote, header) &&
        header.get<Connection>() !=
            connection_of(connecting ? peer->handshake.offered : peer->handshake.theirs))
        return;
    Peer::Handshake &handshake = peer->handshake;
    const Time now = engine_.clock.now();
    // If the peer's endpoint is still there, it is a firewall that rejects, and the count restarts.
    if (!std::exchange(handshake.rejected, true) ||
        (now - handshake.rejected_at >= longest_rejection && peer->rejection_probe &&
         peer->rejection_probe->found_endpoint())) {
        handshake.rejected_at = now;
        if (peer->state == Peer::State::live)
            peer->rejection_probe = peer->wire->probe_for_stop(to, engine_.peer_timeout);
    }
    if (peer->reliability)
        engine_.keepalive.watch(*peer);
    // An address whose endpoint is known to have gone gets no second chance.
    const bool patient = connecting ? peer->connections == 0 : peer->state == Peer::State::live;
    if (!patient || now - handshake.rejected_at >= longest_rejection)
        on_gone(to);
}

void Connector::on_gone(Address to) noexcept {
    Peer *peer = engine_.find(to);
    if (peer != nullptr && !peer->link && peer->state != Peer::State::idle)
        engine_.condemn(*peer, peer->state == Peer::State::connecting ? EHOSTUNREACH : ECONNRESET,
                        "has no endpoint");
}

} // namespace softhfi::psm
