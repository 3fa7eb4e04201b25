#pragma once

#include "prov/psm/active_message.hpp"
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
// All return as Sender::send() does; the local and remote lengths must agree.
class Initiator {
public:
    explicit Initiator(Engine &engine) noexcept : engine_(engine) {}

    int write(Peer &peer, const Operation &operation, const IoList &data, Targets targets);
    int read(Peer &peer, const Operation &operation, const IoList &into, Targets targets);
    int atomic(Peer &peer, const Operation &operation, const AtomicBuffers &buffers,
               Targets targets);
    // A few bytes for the peer's Observer.
    int note(Peer &peer, const Operation &operation, Bytes text);

    void on_reply(Peer &peer, const Header &header, Bytes payload);

private:
    struct Call;

    int start(Peer &peer, const Operation &operation, const Call &call);

    Engine &engine_;
    std::array<std::byte, am::most_bytes> payload_;
};

} // namespace softhfi::psm
