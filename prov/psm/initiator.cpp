#include "prov/psm/initiator.hpp"

namespace softhfi::psm {

struct Initiator::Call {
    am::Handler handler;
    Targets targets;
    uint64_t argument = 0;
    std::array<const IoList *, 2> data{}; // copied into the message
    const IoList *buffer = nullptr;       // on offer, or for the answer
};

void Initiator::write(Peer &peer, const Operation &operation, const IoList &data, Targets targets) {
    start(peer, operation,
          data.size() > am::most_data_bytes
              ? Call{.handler = am::Handler::long_write, .targets = targets, .buffer = &data}
              : Call{.handler = am::Handler::write, .targets = targets, .data = {&data}});
    ++counters_.rma_writes;
}

void Initiator::read(Peer &peer, const Operation &operation, const IoList &into, Targets targets) {
    start(peer, operation, {.handler = am::Handler::read, .targets = targets, .buffer = &into});
    ++counters_.rma_reads;
}

void Initiator::atomic(Peer &peer, const Operation &operation, const AtomicBuffers &buffers,
                       Targets targets) {
    start(peer, operation,
          {.handler = buffers.fetches ? am::Handler::fetch : am::Handler::atomic,
           .targets = targets,
           .argument = am::Op::of(static_cast<uint64_t>(buffers.op)) |
                       am::Type::of(static_cast<uint64_t>(buffers.type)),
           .data = {&buffers.operand, &buffers.compare},
           .buffer = &buffers.result});
    ++counters_.atomics;
}

void Initiator::note(Peer &peer, const Operation &operation, Bytes text) {
    const IoList data(text.data(), text.size());
    start(peer, operation, {.handler = am::Handler::note, .data = {&data}});
}

void Initiator::start(Peer &peer, const Operation &operation, const Call &call) {
    Request &request =
        completions_.pool.requests.make(operation.entry, operation.sink, operation.options);
    completions_.pool.prepare(request, [&] {
        request.set_pieces(call.buffer != nullptr ? *call.buffer : IoList{});
        if (call.handler == am::Handler::long_write)
            request.more().offer = rendezvous_sender_.new_id();
    });
    if (request.entry.size <= am::most_data_bytes)
        request.options &= ~option::barrier; // it keeps its place in line anyway

    MutableBytes room = std::span(payload_).subspan(call.targets.size_bytes());
    const std::byte *const data_start = room.data();
    for (const IoList *data : call.data) {
        if (data == nullptr)
            break;
        data->copy_out(0, room.first(data->size()));
        room = room.subspan(data->size());
        counters_.pio_bytes += data->size();
    }
    if (call.handler == am::Handler::long_write)
        room = room.subspan(
            RendezvousSender::describe(peer, request.extra->offer, *call.buffer, room).size());
    const Bytes data(data_start, room.data());

    Header header = peer.header(Opcode::am_request);
    header.set<packet::bth::Context>(operation.context);
    header.set<field::Handler>(static_cast<uint8_t>(call.handler));
    if (data.size() <= tiny_bytes && am::tiny::fits(call.targets) &&
        !request.has(option::has_data)) {
        am::tiny::put_target(header, call.targets.front());
        am::tiny::put_data(header, data);
        header.set<am::tiny::Op>(am::Op::in(call.argument));
        header.set<am::tiny::Type>(am::Type::in(call.argument));
        return sender_.send_active(peer, request, header, {});
    }
    header.set<field::HasData>(request.has(option::has_data));
    header.words[field::subject] = operation.entry.data;
    header.words[field::argument] = call.argument | am::TargetCount::of(call.targets.size());
    std::ranges::copy(std::as_bytes(call.targets), payload_.begin());
    sender_.send_active(peer, request, header,
                        Bytes(payload_).first(payload_.size() - room.size()));
}

void Initiator::on_reply(Peer &peer, const Header &header, Bytes payload) {
    const bool tiny = header.get<am::tiny::Flag>() != 0; // a refusal never is
    const uint64_t error = tiny ? 0 : header.words[field::argument];
    payload = tiny ? am::tiny::data_of(header) : payload;
    if (peer.awaiting.empty() || error > highest_errno)
        return transport_.garbled(peer);
    Request &request = peer.awaiting.front();
    std::optional<RemoteBuffer> offer;
    if (header.get<field::Handler>() == static_cast<uint8_t>(am::Handler::offer))
        offer = RemoteBuffer::parse(payload);
    const size_t expected = request.has(option::await_delivery) ? 0 : request.entry.size;
    if (error == 0 && (offer ? offer->size : payload.size()) != expected)
        return transport_.garbled(peer);

    peer.awaiting.pop_front();
    --peer.awaiting_size;
    if (offer && error == 0)
        return rendezvous_receiver_.start(peer, *offer, request);
    if (error == 0 && phase_ != Phase::exiting)
        request.pieces().scatter(0, payload);
    counters_.eager_bytes += payload.size();
    completions_.conclude(peer, request, static_cast<int>(error));
}

} // namespace softhfi::psm
