#include "prov/psm/receiver.hpp"

#include "prov/psm/active_message.hpp"

namespace softhfi::psm {
namespace {

constexpr size_t most_eager_bytes = 65536;

// A peer that holds less than this fraction of a cap is never pressed.
constexpr size_t share_spared = 1024;

Envelope envelope_of(const Peer &peer, const Header &header, uint64_t size,
                     uint64_t data_high) noexcept {
    return {header.words[field::tag], peer.key, size,
            data_high << 32 | header.get<field::DataLow>(), header.get<field::HasData>() != 0};
}

// Settles how much of a message its receive takes.
void settle(Request &request, const Envelope &envelope) noexcept {
    const size_t room = request.entry.size;
    describe(request, envelope);
    if (envelope.size > room) [[unlikely]] {
        request.entry.size = room;
        request.excess = envelope.size - room;
        request.error = error_truncated;
    }
}

// Bytes past the end of the receive are left out.
void store(Request &request, size_t offset, Bytes bytes) noexcept {
    if (request.scattered()) [[unlikely]]
        request.extra->pieces.scatter(offset, bytes);
    else if (offset < request.entry.size && !bytes.empty())
        std::memcpy(static_cast<std::byte *>(request.entry.buffer) + offset, bytes.data(),
                    std::min(bytes.size(), request.entry.size - offset));
}

} // namespace

Receiver::~Receiver() {
    for (const Context &context : contexts_)
        if (context.matcher != nullptr && context.matcher->gap_holder == this)
            context.matcher->gap_holder = nullptr;
    for (const Context &context : contexts_)
        if (context.matcher != nullptr)
            context.matcher->purge([&](const Message &message) { return keeps(message); },
                                   [&](Message &message) { pool_.messages.destroy(message); });
}

Matcher &Receiver::matcher(unsigned context) {
    Matcher *&matcher = contexts_[context].matcher;
    if (matcher == nullptr) [[unlikely]]
        matcher = own_.emplace_back(std::make_unique<Matcher>(pool_)).get();
    return *matcher;
}

inline Request *Receiver::match(unsigned context, bool tagged, const Envelope &envelope) {
    ++counters_.messages_received;
    Request *request = matcher(context).match(tagged, envelope.tag, envelope.source, envelope.size);
    if (request != nullptr && request->has(option::shared)) [[unlikely]]
        request->sink = &contexts_[context].sink;
    return request;
}

void Receiver::receive(Peer &peer, unsigned context, const hfi::Packet &packet) {
    const Header &header = packet.header;
    if (header.opcode() == Opcode::eager_data)
        return receive_more(peer, packet);
    if (header.get<field::MessageSequence>() != peer.receive_sequence++ || peer.assembly.size != 0)
        [[unlikely]]
        return transport_.garbled(peer);
    if (header.opcode() != Opcode::tiny)
        return receive_first(peer, context, header, packet.payload);
    // It is a short message whose payload lies where the lengths would.
    const size_t size = std::min<size_t>(header.get<field::TinyLength>(), tiny_bytes);
    Header as_short = header;
    as_short.set_opcode(Opcode::short_message);
    as_short.words[field::tiny_data] = 0;
    as_short.set<field::Length>(size);
    receive_first(peer, context, as_short, bytes_of(header.words[field::tiny_data]).first(size));
}

void Receiver::receive_first(Peer &peer, unsigned context, const Header &header, Bytes payload) {
    const bool tagged = header.get<field::Tagged>() != 0;
    Envelope envelope =
        envelope_of(peer, header, header.get<field::Length>(), header.get<field::DataHigh>());
    if (peer.gap) [[unlikely]]
        if (Request *request = matcher(context).match(tagged, envelope.tag, peer.key, 0))
            fail_at_gap(peer, context, *request);
    if (header.opcode() == Opcode::rts) {
        const std::optional<RemoteBuffer> offer = RemoteBuffer::parse(payload);
        if (!offer)
            return transport_.garbled(peer);
        envelope.size = offer->size;
        if (Request *request = match(context, tagged, envelope)) {
            settle(*request, envelope);
            rendezvous_receiver_.start(peer, *offer, *request);
        } else {
            keep(peer, context, tagged, envelope, payload.size(), payload).offered = true;
        }
        return;
    }

    const bool whole = header.opcode() == Opcode::short_message;
    if (whole ? envelope.size != payload.size()
              : header.opcode() != Opcode::eager || envelope.size <= payload.size() ||
                    envelope.size > most_eager_bytes)
        return transport_.garbled(peer);
    counters_.eager_bytes += envelope.size;
    Peer::Assembly assembly{
        .request = match(context, tagged, envelope), .done = payload.size(), .size = envelope.size};
    if (assembly.request != nullptr)
        fill(*assembly.request, envelope, payload);
    else
        assembly.message = &keep(peer, context, tagged, envelope, envelope.size, payload);
    if (whole)
        complete(peer, header, assembly.request);
    else
        peer.assembly = assembly;
}

void Receiver::receive_more(Peer &peer, const hfi::Packet &packet) {
    Peer::Assembly &assembly = peer.assembly;
    const Bytes payload = packet.payload;
    if (payload.empty() || packet.header.get<field::Length>() != assembly.done ||
        payload.size() > assembly.size - assembly.done)
        return transport_.garbled(peer);
    if (assembly.request != nullptr)
        store(*assembly.request, assembly.done, payload);
    else if (assembly.message != nullptr)
        std::memcpy(assembly.message->bytes().data() + assembly.done, payload.data(),
                    payload.size());
    assembly.done += payload.size();
    if (assembly.done == assembly.size)
        complete(peer, packet.header, std::exchange(assembly, {}).request);
}

// Ends a message whose last packet has come. `request` is null if the message is unexpected.
inline void Receiver::complete(Peer &peer, const Header &last, Request *request) {
    if (last.get<field::Confirm>() != 0) [[unlikely]] {
        Header reply = peer.header(Opcode::am_reply);
        reply.set<field::Handler>(static_cast<uint8_t>(am::Handler::done));
        outbox_.post(peer, reply);
    }
    if (request != nullptr)
        pool_.finish(*request);
}

void Receiver::fill(Request &request, const Envelope &envelope, Bytes start) noexcept {
    settle(request, envelope);
    store(request, 0, start);
}

Message &Receiver::keep(Peer &peer, unsigned context, bool tagged, const Envelope &envelope,
                        size_t room, Bytes start) {
    SpareBuffers::Buffer large = room > sizeof Message::small ? pool_.payloads.take(room) : nullptr;
    Matcher &into = matcher(context);
    Message &message = pool_.messages.make(envelope, peer, static_cast<Keeper &>(*this),
                                           static_cast<uint8_t>(context));
    message.connection = peer.endings;
    message.after_gap = peer.gap;
    message.held = static_cast<uint32_t>(room);
    message.large = std::move(large);
    if (!start.empty())
        std::memcpy(message.bytes().data(), start.data(), start.size());
    into.keep(tagged, message);

    ++counters_.messages_unexpected;
    ++peer.held_messages;
    peer.held_bytes += room;
    ++held_messages_;
    held_bytes_ += room;
    if (held_messages_ >= limits_.most_unexpected)
        level_ = Pressure::envelopes;
    else if (held_bytes_ >= limits_.most_unexpected_bytes)
        level_ = std::max(level_, Pressure::payload);
    if (level_ != Pressure::none) [[unlikely]]
        press(peer);
    return message;
}

void Receiver::accept(Message &message, Request &request) {
    Peer &peer = *message.peer;
    if (request.has(option::shared))
        request.sink = &contexts_[message.context].sink;
    if (message.offered) {
        settle(request, message.envelope);
        // The copy may differ from what was checked, since its source was the peer's to change.
        const std::optional<RemoteBuffer> offer = RemoteBuffer::parse(message.bytes());
        if (offer && offer->size == message.envelope.size && message.connection == peer.endings)
            rendezvous_receiver_.start(peer, *offer, request);
        else
            completions_.conclude(peer, request, ECONNRESET);
    } else if (peer.assembly.message == &message) {
        fill(request, message.envelope, message.bytes().first(peer.assembly.done));
        peer.assembly.message = nullptr;
        peer.assembly.request = &request;
    } else {
        fill(request, message.envelope, message.error == 0 ? message.bytes() : Bytes{});
        completions_.conclude(peer, request, message.error);
    }
    release(message);
}

void Receiver::discard(Message &message) {
    Peer &peer = *message.peer;
    if (peer.assembly.message == &message)
        peer.assembly.message = nullptr;
    if (message.offered && message.connection == peer.endings)
        if (const std::optional<RemoteBuffer> offer = RemoteBuffer::parse(message.bytes()))
            rendezvous_receiver_.release(peer, offer->id, 0);
    release(message);
}

void Receiver::release(Message &message) {
    Peer &peer = *message.peer;
    --peer.held_messages;
    peer.held_bytes -= message.held;
    --held_messages_;
    held_bytes_ -= message.held;
    pool_.payloads.give_back(std::move(message.large), message.held);
    pool_.messages.destroy(message);
    if (level_ != Pressure::none) [[unlikely]] {
        // Pressure lifts a little below each cap, so that it does not flicker.
        const auto near = [](size_t held, size_t cap) { return held > cap - cap / 8 - 1; };
        const Pressure level =
            level_ == Pressure::envelopes && near(held_messages_, limits_.most_unexpected)
                ? Pressure::envelopes
            : near(held_bytes_, limits_.most_unexpected_bytes) ? Pressure::payload
                                                               : Pressure::none;
        if (std::exchange(level_, level) != level)
            for (size_t i = pressed_.size(); i-- > 0;) // press() may remove this one
                press(*pressed_[i]);
        press(peer);
    }
    transport_.batcher().launch();
}

Pressure Receiver::pressure_on(const Peer &peer) const noexcept {
    if (level_ == Pressure::envelopes &&
        peer.held_messages > limits_.most_unexpected / share_spared)
        return Pressure::envelopes;
    if (level_ != Pressure::none && peer.held_bytes > limits_.most_unexpected_bytes / share_spared)
        return Pressure::payload;
    return Pressure::none;
}

void Receiver::press(Peer &peer) noexcept try {
    const Pressure pressure = peer.live() ? pressure_on(peer) : Pressure::none;
    if (pressure == peer.told)
        return;
    if (peer.told == Pressure::none)
        pressed_.push_back(&peer);
    else if (pressure == Pressure::none)
        std::erase(pressed_, &peer);
    peer.told = pressure;
    ++counters_.pressure_notices;
    outbox_.notify(peer, Notice::pressure, static_cast<uint64_t>(pressure));
} catch (const std::bad_alloc &) {
    transport_.out_of_memory(peer);
}

void Receiver::report_gap(Peer &peer) noexcept {
    if (peer.failure.reported)
        return;
    bool failed = false;
    for (const Context &context : contexts_)
        failed |= context.matcher != nullptr && context.matcher->fail_from(peer.key, ECONNRESET);
    for (const Context &context : contexts_)
        failed = failed || (context.matcher != nullptr &&
                            context.matcher->fail_one_wildcard(peer.key, ECONNRESET));
    if (failed)
        return peer.mark_reported();
    peer.gap = true;
    for (const Context &context : contexts_)
        if (context.matcher != nullptr)
            context.matcher->gap_holder = this;
}

bool Receiver::fail_for_any_gap(const Matcher &matcher, Request &request) noexcept {
    Peer *found = nullptr;
    if (request.peer != 0)
        found = peers_.find(Address::of_key(request.peer));
    else
        peers_.for_each([&](Peer &peer) { found = peer.gap ? &peer : found; });
    if (found == nullptr || !found->gap)
        return false;
    const auto *context = std::ranges::find(contexts_, &matcher, &Context::matcher);
    fail_at_gap(*found, static_cast<unsigned>(context - contexts_.begin()), request);
    return true;
}

void Receiver::fail_at_gap(Peer &peer, unsigned context, Request &request) noexcept {
    if (request.has(option::shared))
        request.sink = &contexts_[context].sink;
    peer.mark_reported();
    completions_.conclude(peer, request, ECONNRESET);
}

void Receiver::discard_posted() noexcept {
    for (const Context &context : contexts_)
        if (context.matcher != nullptr)
            context.matcher->discard_posted();
}

bool Receiver::fail_all(Peer &peer, int error, bool collectives_too) noexcept {
    bool failed = false;
    const Peer::Assembly assembly = std::exchange(peer.assembly, {});
    if (assembly.request != nullptr)
        completions_.conclude(peer, *assembly.request, error != 0 ? error : ECONNRESET);
    if (assembly.message != nullptr)
        assembly.message->error = error != 0 ? error : ECONNRESET;
    for (const Context &context : contexts_)
        if (context.matcher != nullptr && error != 0)
            failed |= context.matcher->fail_from(peer.key, error);
    if (Matcher *matcher = contexts_[collective_context].matcher;
        matcher != nullptr && collectives_too)
        failed |= matcher->fail_from(peer.key, ECONNRESET);
    std::erase(pressed_, &peer);
    peer.told = Pressure::none;
    peer.receive_sequence = 0;
    return failed;
}

void Receiver::cut_off(int error) noexcept {
    for (const Context &context : contexts_) {
        if (context.matcher != nullptr) {
            context.matcher->fail_from(0, error);
            context.matcher->no_match = error;
        }
    }
}

size_t Receiver::for_each_source(const std::function<void(uint64_t)> &visit) {
    size_t count = 0;
    for (const Context &context : contexts_)
        if (context.matcher != nullptr)
            count += context.matcher->for_each_source(visit);
    return count;
}

} // namespace softhfi::psm
