// The engine's life: starting operations, progress and rest.
#include "prov/psm/engine.hpp"

namespace softhfi::psm {

Engine::Engine(hfi::AdapterSetup hardware, RequestPool &domain_pool, const MemoryRegions &regions,
               const Tuning &tuning)
    : counters(hardware.counters), pool(domain_pool), waker(hardware.waker),
      transport(hardware, tuning.connecting, *this),
      receiver(transport, outbox, completions, rendezvous_receiver, peers, tuning.limits),
      responder(transport, outbox, completions, rendezvous_sender, rendezvous_receiver, phase_,
                regions, hardware.key) {}

Engine::~Engine() {
    phase_ = Phase::exiting;
    peers.for_each([this](Peer &peer) { // first, so that nothing more is sent
        sender.fail_all(peer, transport.abandon(peer), ECANCELED);
    });
    peers.for_each([this](Peer &peer) {
        rendezvous_receiver.fail_all(peer, ECANCELED);
        rendezvous_sender.fail_all(peer, ECANCELED);
        receiver.fail_all(peer, 0, false);
    });
    rendezvous_receiver.abandon_all();
}

// Gets a peer ready for an operation. Returns 0; a negative errno value for the call to return; or
// a positive one with which the operation is to end.
int Engine::admit(Peer &peer, uint32_t options) {
    transport.resume();
    // A caller that only ever sends must still hear of credits, pressure and deaths.
    if (!peer.clear() || peer.pressure == Pressure::envelopes ||
        (peer.lossless() && peer.pio.credits() < 4))
        poll_while_sending();
    const bool silent = (options & option::mute) != 0;
    if (const int error = peer.failure.unreported) [[unlikely]] {
        pool.requests.restock(); // so that the error cannot be lost for want of memory
        peer.mark_reported();
        peer.update_express();
        return silent ? -error : error;
    }
    if (peer.closed()) {
        if (silent && peer.inject_error != 0)
            return -std::exchange(peer.inject_error, 0);
        if (const int error = transport.connect(peer))
            return silent ? -error : error;
    }
    if (!peer.sent_to) [[unlikely]] {
        peer.sent_to = true;
        peer.update_express();
    }
    return peer.backlog_size < Sender::most_backlog ? 0 : -EAGAIN;
}

int Engine::start(Peer &peer, const Operation &operation, auto &&step) {
    const int refusal = admit(peer, operation.options);
    if (refusal == 0) [[likely]]
        return step();
    if (refusal < 0)
        return refusal;
    completions.conclude(
        peer, pool.requests.make(operation.entry, operation.sink, operation.options), refusal);
    return 0;
}

int Engine::send(Peer &peer, const Operation &operation, const IoList &data) {
    const int status = start(peer, operation, [&] { return sender.send(peer, operation, data); });
    if (status == -EAGAIN && peer.inject_waits)
        poll_while_sending();
    return status;
}

int Engine::write(Peer &peer, const Operation &operation, const IoList &data, Targets targets) {
    return start(peer, operation,
                 [&] { return initiator.write(peer, operation, data, targets), 0; });
}

int Engine::read(Peer &peer, const Operation &operation, const IoList &into, Targets targets) {
    return start(peer, operation,
                 [&] { return initiator.read(peer, operation, into, targets), 0; });
}

int Engine::atomic(Peer &peer, const Operation &operation, const AtomicBuffers &buffers,
                   Targets targets) {
    return start(peer, operation,
                 [&] { return initiator.atomic(peer, operation, buffers, targets), 0; });
}

int Engine::note(Peer &peer, const Operation &operation, Bytes text) {
    return start(peer, operation, [&] { return initiator.note(peer, operation, text), 0; });
}

bool Engine::works_for(const Sink *sink) noexcept {
    const auto among = [&](List<Request> &requests) {
        bool found = false;
        for (const Request &request : requests)
            found |= request.sink == sink;
        return found;
    };
    return rendezvous_receiver.works_for(sink) || rendezvous_sender.works_for(sink) ||
           peers.any_of([&](Peer &peer) {
               return among(peer.backlog) || among(peer.awaiting) ||
                      (peer.assembly.request != nullptr && peer.assembly.request->sink == sink);
           });
}

bool Engine::poll_the_rest() noexcept {
    bool moved = transport.poll_wire();
    if (outbox.busy())
        moved |= sender.flush();
    if (rendezvous_receiver.busy())
        rendezvous_receiver.run_timers(transport.now());
    moved |= transport.finish_poll();
    if (transport.cut_off()) [[unlikely]]
        receiver.cut_off(ENETDOWN);
    return moved;
}

void Engine::poll_while_sending() noexcept {
    poll_fastboxes();
    if (transport.has_work() || outbox.busy())
        poll_the_rest();
}

bool Engine::full_progress() noexcept {
    bool moved = transport.poll_sockets();
    moved |= poll_fastboxes();
    moved |= poll_the_rest();
    if (!transport.polls_wire())
        transport.watch_wire();
    return moved;
}

void Engine::arm_wakeups(bool wholly) noexcept {
    transport.watch_wire();
    const bool asleep = !wholly || transport.watch_fastboxes();
    // Credits that came back just before we slept woke nobody.
    const bool moved = wholly && (transport.has_work() || outbox.busy()) && poll_the_rest();
    if (!asleep || moved || transport.soon_due() ||
        (rendezvous_receiver.busy() && transport.polls_wire()))
        waker.wake_soon();
}

Time Engine::next_deadline() noexcept {
    return phase_ != Phase::open || outbox.busy() || rendezvous_receiver.busy()
               ? Time::min()
               : transport.next_deadline();
}

Timers Engine::timers() noexcept {
    constexpr Time transfer_check = std::chrono::milliseconds(10);
    Timers next = transport.timers();
    if (rendezvous_receiver.busy()) // at fixed times, so that other wakings do not put it off
        next.include({(transport.clock().now() / transfer_check + 1) * transfer_check});
    return next;
}

bool Engine::rest(transport::Poller &poller) noexcept {
    constexpr Time shortest_rest = std::chrono::microseconds(200);
    if (const wire::PacketWire *wire = transport.adapter().wire();
        wire != nullptr && wire->has_credits())
        return false; // it has no descriptor
    if (next_deadline() < transport.clock().now() + shortest_rest || !transport.watch_fastboxes())
        return false;
    // The link to ourselves has no socket to wake us, so the next send on it must resume the polls.
    if (Peer *self = peers.find(transport.adapter().address()))
        self->express = self->sent_to = false;
    transport.watch_wire();
    transport.rest(poller);
    return true;
}

} // namespace softhfi::psm
