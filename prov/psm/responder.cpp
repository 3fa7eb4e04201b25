#include "prov/psm/responder.hpp"

namespace softhfi::psm {
namespace {

unsigned context_of(const Header &header) noexcept {
    return header.get<packet::bth::Context>() % hfi::message_contexts;
}

} // namespace

IoList Responder::Access::memory() const noexcept {
    IoList list;
    for (const MutableBytes range : std::span(ranges).first(count))
        list.append(range.data(), range.size());
    return list;
}

void Responder::on_request(Peer &peer, const Header &header, Bytes payload) {
    if (header.get<am::tiny::Flag>() != 0) {
        const Target target = am::tiny::target_of(header);
        Header plain = header;
        plain.words[field::subject] = 0;
        plain.words[field::argument] =
            am::Op::of(header.get<am::tiny::Op>()) | am::Type::of(header.get<am::tiny::Type>());
        return carry_out(peer, plain, {&target, 1}, am::tiny::data_of(header));
    }
    std::array<Target, max_targets> all{};
    const size_t count = am::TargetCount::in(header.words[field::argument]);
    for (size_t i = 0; i < count; ++i)
        if (i == max_targets || !take(payload, all[i]))
            return transport_.garbled(peer);
    carry_out(peer, header, std::span(all).first(count), payload);
}

void Responder::carry_out(Peer &peer, const Header &header, Targets targets, Bytes payload) {
    const auto handler = static_cast<am::Handler>(header.get<field::Handler>());
    counters_.eager_bytes += handler == am::Handler::long_write ? 0 : payload.size();
    switch (handler) {
    case am::Handler::write:
        return write(peer, header, targets, payload);
    case am::Handler::long_write:
        return long_write(peer, header, targets, payload);
    case am::Handler::read:
        return read(peer, header, targets);
    case am::Handler::atomic:
        return atomic(peer, header, targets, payload, false);
    case am::Handler::fetch:
        return atomic(peer, header, targets, payload, true);
    case am::Handler::note:
        reply(peer, observer != nullptr ? 0 : ECONNREFUSED);
        if (observer != nullptr)
            observer->on_note(peer, payload);
        return;
    default:
        return transport_.garbled(peer);
    }
}

// Returns 0, or why the access is refused.
int Responder::resolve(Targets targets, bool reads, bool writes, Access &access) const noexcept {
    for (const Target &target : targets) {
        if (target.size == 0)
            continue; // it touches nothing, so it needs no key
        const auto found = regions_.find(target.key);
        const MemoryRegion *region = found == regions_.end() ? nullptr : found->second.get();
        const uint64_t offset = region == nullptr ? 0 : target.address - region->origin;
        if (region == nullptr || (reads && !region->readable) || (writes && !region->writable) ||
            (region->auth_key && *region->auth_key != key_) || offset > region->size ||
            target.size > region->size - offset || target.size > PTRDIFF_MAX / max_targets ||
            phase_ != Phase::open) {
            ++counters_.access_errors;
            return EACCES;
        }
        access.regions[access.count] = &found->second;
        access.ranges[access.count++] = {reinterpret_cast<std::byte *>(region->base + offset),
                                         target.size};
        access.size += target.size;
    }
    ++counters_.remote_accesses;
    return 0;
}

void Responder::reply(Peer &peer, int error, Bytes data, am::Handler handler) {
    Header header = peer.header(Opcode::am_reply, 0, static_cast<uint64_t>(error));
    header.set<field::Handler>(static_cast<uint8_t>(handler));
    counters_.pio_bytes += handler == am::Handler::done ? data.size() : 0;
    if (!data.empty() && data.size() <= tiny_bytes)
        am::tiny::put_data(header, std::exchange(data, {}));
    outbox_.post_active(peer, header, data);
}

void Responder::write(Peer &peer, const Header &header, Targets targets, Bytes data) {
    Access access;
    const int error =
        am::total_size(targets) != data.size() ? EINVAL : resolve(targets, false, true, access);
    if (error == 0) {
        access.memory().scatter(0, data);
        report(peer, header, access, flag::rma | flag::remote_write);
    }
    reply(peer, error);
}

void Responder::long_write(Peer &peer, const Header &header, Targets targets, Bytes offer) {
    const std::optional<RemoteBuffer> source = RemoteBuffer::parse(offer);
    if (!source)
        return transport_.garbled(peer);
    Access access;
    if (const int error = am::total_size(targets) != source->size
                              ? EINVAL
                              : resolve(targets, false, true, access))
        return rendezvous_receiver_.release(peer, source->id, error);
    rendezvous_receiver_.start(peer, *source,
                               event(peer, header, access, flag::rma | flag::remote_write));
}

void Responder::read(Peer &peer, const Header &header, Targets targets) {
    Access access;
    if (const int error = resolve(targets, true, false, access))
        return reply(peer, error);
    if (access.size <= am::most_data_bytes) {
        reply(peer, 0, access.memory().gather(0, access.size, scratch_.data()));
        return report(peer, header, access, flag::rma | flag::remote_read);
    }
    const uint64_t id = rendezvous_sender_.new_id();
    Request &request = event(peer, header, access, flag::rma | flag::remote_read);
    if (!rendezvous_sender_.offer(peer, id, request))
        return completions_.conclude(peer, request, ENOMEM);
    reply(peer, 0, RendezvousSender::describe(peer, id, access.memory(), scratch_),
          am::Handler::offer);
}

void Responder::atomic(Peer &peer, const Header &header, Targets targets, Bytes operands,
                       bool fetches) {
    const auto op = static_cast<AtomicOp>(am::Op::in(header.words[field::argument]));
    const auto type = static_cast<Datatype>(am::Type::in(header.words[field::argument]));
    const size_t size = am::total_size(targets);
    const size_t element = size_of(type);
    const bool writes = op != AtomicOp::read;
    const auto ragged = [&](const Target &target) {
        return target.size % element != 0 || target.size > max_atomic_bytes;
    };
    if (!is_defined(op, type) || size > max_atomic_bytes || std::ranges::any_of(targets, ragged) ||
        operands.size() != (compares(op) ? 2 * size
                            : writes     ? size
                                         : 0))
        return reply(peer, EINVAL);
    Access access;
    if (const int error = resolve(targets, fetches, writes, access))
        return reply(peer, error);

    size_t done = 0;
    for (const MutableBytes range : std::span(access.ranges).first(access.count)) {
        apply(op, type, range.size() / element, range.data(),
              writes ? operands.data() + done : nullptr,
              compares(op) ? operands.data() + size + done : nullptr, scratch_.data() + done);
        done += range.size();
    }
    report(peer, header, access,
           flag::atomic | (writes ? flag::remote_write : 0) | (fetches ? flag::remote_read : 0));
    reply(peer, 0, Bytes(scratch_).first(fetches ? size : 0));
}

// The request whose end tells the application of an access. It holds the regions open.
Request &Responder::event(const Peer &peer, const Header &header, const Access &access,
                          uint64_t flags) {
    const unsigned context = context_of(header);
    const bool has_data = header.get<field::HasData>() != 0;
    sinks_[context].handler = this;
    const Completion entry{.flags = flags | (has_data ? flag::remote_data : 0),
                           .data = header.words[field::subject]};
    Request &request = completions_.pool.requests.make(
        entry, &sinks_[context], option::mute | (has_data ? option::report : 0));
    request.peer = peer.key;
    completions_.pool.prepare(request, [&] {
        request.set_pieces(access.memory());
        for (const std::shared_ptr<MemoryRegion> *region :
             std::span(access.regions).first(access.count))
            if (std::ranges::count(request.more().regions, *region) == 0)
                request.extra->regions.push_back(*region);
    });
    return request;
}

void Responder::report(const Peer &peer, const Header &header, const Access &access,
                       uint64_t flags) {
    const Events &listeners = events[context_of(header)];
    const auto counted = [](const std::shared_ptr<MemoryRegion> *region) {
        return (*region)->writes != nullptr;
    };
    if (header.get<field::HasData>() != 0 || listeners.writes != nullptr ||
        listeners.reads != nullptr ||
        std::ranges::any_of(std::span(access.regions).first(access.count), counted))
        completions_.pool.finish(event(peer, header, access, flags));
}

void Responder::count(Request &ended) noexcept {
    const auto context = static_cast<size_t>(ended.sink - sinks_.data());
    const Events &listeners = events[context];
    sinks_[context].queue = listeners.queue; // the context may have closed meanwhile
    const bool wrote = (ended.entry.flags & flag::remote_write) != 0;
    // An atomic that fetches is counted as a read, as at its initiator.
    if (CompletionHandler *handler =
            (ended.entry.flags & flag::remote_read) != 0 ? listeners.reads : listeners.writes)
        handler->count(ended);
    if (ended.extra)
        for (const std::shared_ptr<MemoryRegion> &region : std::exchange(ended.extra->regions, {}))
            if (wrote && region->writes != nullptr)
                region->writes->count(ended);
    if (listeners.locator != nullptr)
        listeners.locator->count(ended);
    if (ended.error != 0)
        ended.options &= ~option::report; // the initiator hears of it
    ended.entry.buffer = nullptr;
}

} // namespace softhfi::psm
