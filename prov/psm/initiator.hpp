#pragma once

#include "prov/psm/active_message.hpp"
#include "prov/psm/rendezvous_receiver.hpp"
#include "prov/psm/sender.hpp"

namespace softhfi::psm {

// The buffers of an atomic operation, each as long as its targets, or empty if it has no use.
struct AtomicBuffers {
    AtomicOp op;
    Datatype type;
    IoList operand;
    IoList compare;
    IoList result;
    bool fetches;
};

// Starts one-sided operations. Each ends only when the target has carried it out or refused it.
// The peer must be connecting or live, and the local and remote lengths must agree.
class Initiator {
public:
    Initiator(Transport &transport, Completions &completions, Sender &sender,
              RendezvousSender &rendezvous_sender, RendezvousReceiver &rendezvous_receiver,
              const Phase &phase) noexcept
        : transport_(transport), counters_(transport.counters()), completions_(completions),
          sender_(sender), rendezvous_sender_(rendezvous_sender),
          rendezvous_receiver_(rendezvous_receiver), phase_(phase) {}

    void write(Peer &peer, const Operation &operation, const IoList &data, Targets targets);
    void read(Peer &peer, const Operation &operation, const IoList &into, Targets targets);
    void atomic(Peer &peer, const Operation &operation, const AtomicBuffers &buffers,
                Targets targets);
    // A few bytes for the peer's Observer.
    void note(Peer &peer, const Operation &operation, Bytes text);

    void on_reply(Peer &peer, const Header &header, Bytes payload);

private:
    struct Call;

    void start(Peer &peer, const Operation &operation, const Call &call);

    Transport &transport_;
    Counters &counters_;
    Completions &completions_;
    Sender &sender_;
    RendezvousSender &rendezvous_sender_;
    RendezvousReceiver &rendezvous_receiver_;
    const Phase &phase_;
    std::array<std::byte, am::most_bytes> payload_;
};

} // namespace softhfi::psm
